//! Key patterns: literal text, one `*` for the id, and at most one `{}` for any hash tag.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};

use crate::syntax::{SyntaxError, Value};

/// Of a pattern, and of a filter's name.
pub const MAX_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: Box<[u8]>,
    star: usize,
    tag: Option<usize>,
}

impl Pattern {
    pub fn fallback() -> Self {
        Self {
            text: (*b"*").into(),
            star: 0,
            tag: None,
        }
    }

    pub fn parse(text: &[u8]) -> Result<Self, SyntaxError> {
        let value = Value::new("the pattern", text);
        let tag = placeholder(value)?;
        let mut stars = memchr_iter(b'*', text);
        let (Some(star), None) = (stars.next(), stars.next()) else {
            return Err(value.must_be("text with exactly one * for the id, as in product:*"));
        };
        let text = text.into();
        Ok(Self { text, star, tag })
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn prefix(&self) -> &[u8] {
        &self.text[..self.star]
    }

    pub fn suffix(&self) -> &[u8] {
        &self.text[self.star + 1..]
    }

    /// Where in the text its `{}` stands.
    pub fn tag(&self) -> Option<usize> {
        self.tag
    }
}

/// Finds the `{}` in a pattern or a filter's name, and checks the text's length.
pub fn placeholder(value: Value<'_>) -> Result<Option<usize>, SyntaxError> {
    let text = value.bytes;
    if text.len() > MAX_BYTES {
        return Err(value.must_be(format_args!("at most {MAX_BYTES} bytes long")));
    }
    let mut found = memmem::find_iter(text, b"{}");
    match (found.next(), found.next()) {
        (None, _) => Ok(None),
        (Some(at), None) if memchr(b'{', text) == Some(at) => Ok(Some(at)),
        _ => Err(value.must_be("text with at most one {}, and no { before it")),
    }
}

/// What stands between the braces of a key's hash tag, by Redis Cluster's rule.
pub fn hash_tag(key: &[u8]) -> Option<Range<usize>> {
    let start = memchr(b'{', key)? + 1;
    let length = memchr(b'}', &key[start..]).filter(|&length| length > 0)?;
    Some(start..start + length)
}

/// The bytes that decide a key's cluster slot.
pub fn hashed_part(key: &[u8]) -> &[u8] {
    hash_tag(key).map_or(key, |tag| &key[tag])
}
