//! The text of `BF.ADDLINES`. What its lines mean is in `cacheguard_ids`, which the tool shares.

use std::borrow::Cow;

use cacheguard_ids::{BadLine, IdRule, Reader, lines};
use encoding_rs::{Encoding, UTF_8};

use super::Error;
use super::bounds::MAX_TEXT_BYTES;

/// UTF-8, in which each line is an id just as it stands.
///
/// Replicas and the AOF are read that way, now as in 0.2.0, so that no guard bears on a replay.
pub struct Lines<'a>(Cow<'a, [u8]>);

impl<'a> Lines<'a> {
    pub fn from_client(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(Error::TextTooLong);
        }
        Self::decode(bytes)
    }

    /// Has no limit, since a cleaned text can be longer than the UTF-16 that it came from.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Error> {
        let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        let text = text.ok_or(Error::Undecodable)?;
        // UTF-16 without its mark decodes as UTF-8, into ids that would match no row.
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err(Error::NulInText);
        }
        Ok(Self(match text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }))
    }

    /// Takes away quotes and headings, and checks each id. Returns the new text, if it differs.
    pub fn clean(&mut self, rule: IdRule) -> Result<Option<&[u8]>, BadLine> {
        let Cow::Owned(cleaned) = Reader::new(rule).read_all(&self.0)? else {
            return Ok(None);
        };
        self.0 = cleaned.into();
        Ok(Some(&self.0))
    }

    pub fn ids(&self) -> impl Iterator<Item = &[u8]> {
        lines(&self.0)
    }
}
