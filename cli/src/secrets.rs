//! Keeps passwords out of messages.

use anyhow::{Context, Result, ensure};
use url::{Position, Url};

/// A URL that was typed in the wrong place comes back in the error, as an argument or a file name.
pub fn hide_in(message: String) -> String {
    let arguments = std::env::args_os().filter_map(|argument| argument.into_string().ok());
    let secrets = arguments.filter_map(|argument| {
        let (_, rest) = argument.split_once("://")?;
        (rest.contains('@') || rest.contains("pass")).then(|| rest.to_owned())
    });
    secrets.fold(message, |message, secret| message.replace(&secret, "..."))
}

/// No error repeats the URL.
pub fn parse_url(option: &str, text: &str) -> Result<Url> {
    let advice = || format!("{option} is no valid URL (in a password, write / ? # as %2F %3F %23)");
    let url = Url::parse(text).with_context(advice)?;
    // Such a character ends the host early, and a part of the password would pass for one.
    ensure!(!url[Position::BeforePath..].contains('@'), advice());
    Ok(url)
}
