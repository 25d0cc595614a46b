//! The ids in a text file, one per line, as people and their tools save them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::Error;

pub const MAX_TEXT_BYTES: usize = 128 << 20;

pub struct Lines<'a>(Cow<'a, str>);

impl<'a> Lines<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Error::TextTooLong);
        }
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        let text = text.ok_or(Error::Undecodable)?;
        // UTF-16 without its mark decodes as UTF-8, into ids that would match no row.
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(Error::NulInText);
        }
        Ok(Self(text))
    }

    /// Each line that is not blank, without the space around it.
    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        let text = &*self.0;
        let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
        let mut start = 0;
        ends.filter_map(move |end| {
            let line = &text[std::mem::replace(&mut start, end + 1)..end];
            Some(trim(line)).filter(|id| !id.is_empty())
        })
    }
}

#[inline]
fn trim(line: &str) -> &[u8] {
    let bytes = line.as_bytes();
    if bytes.first().is_some_and(u8::is_ascii_graphic)
        && bytes.last().is_some_and(u8::is_ascii_graphic)
    {
        return bytes;
    }
    // Files that were joined keep their byte-order marks at the starts of lines.
    line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .as_bytes()
}
