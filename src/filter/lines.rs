//! The ids in a text file, one per line, as people and their tools save them.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::Error;
use super::batch::{BATCH, Set};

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
        Ids {
            text: &self.0,
            start: 0,
            window: 0,
            breaks: line_breaks(self.0.as_bytes()),
        }
    }
}

/// Finds the line breaks of 64 bytes at once: ids are short, and a search for each would cost as
/// much as adding it.
struct Ids<'a> {
    text: &'a str,
    /// Of the next line.
    start: usize,
    /// Where the bytes that `breaks` describes begin.
    window: usize,
    breaks: Set,
}

impl<'a> Iterator for Ids<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let bytes = self.text.as_bytes();
        loop {
            let Some(position) = self.breaks.next() else {
                self.window += BATCH;
                self.breaks = line_breaks(bytes.get(self.window..)?);
                continue;
            };
            let end = self.window + position;
            let line = std::mem::replace(&mut self.start, end + 1)..end;
            let id = &bytes[line.clone()];
            let (Some(first), Some(last)) = (id.first(), id.last()) else {
                continue;
            };
            if first.is_ascii_graphic() && last.is_ascii_graphic() {
                return Some(id);
            } else if let id @ [_, ..] = trim(&self.text[line]) {
                return Some(id);
            }
        }
    }
}

/// Where the lines end in the first 64 bytes. The end of the text is such a place.
#[inline]
fn line_breaks(bytes: &[u8]) -> Set {
    let is_break = |byte| u8::from(byte == b'\n') | u8::from(byte == b'\r');
    if let Some(window) = bytes.first_chunk() {
        return Set::from_flags(&window.map(is_break));
    }
    let flag = |at| {
        bytes
            .get(at)
            .map_or((at == bytes.len()).into(), |&byte| is_break(byte))
    };
    Set::from_flags(&std::array::from_fn(flag))
}

fn trim(line: &str) -> &[u8] {
    // Files that were joined keep their byte-order marks at the starts of lines.
    line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .as_bytes()
}
