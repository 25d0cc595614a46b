//! Key patterns: literal text, one `*` for the id, and at most one `{}` for any hash tag.

use std::ops::Range;
use std::rc::Rc;

use cacheguard_ids::cluster::hash_tag;
use cacheguard_ids::pattern::fixed_hash_tag;
use memchr::{memchr, memchr_iter, memmem};
use smallvec::SmallVec;

use crate::syntax::{SyntaxError, Value};

/// Of a pattern, and of a filter's name.
pub const MAX_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: Rc<[u8]>,
    star: usize,
    hash_tag: Option<usize>,
}

impl Pattern {
    pub fn fallback() -> Self {
        Self {
            text: (*b"*").into(),
            star: 0,
            hash_tag: None,
        }
    }

    pub fn parse(text: &[u8]) -> Result<Self, SyntaxError> {
        let value = Value::new("the pattern", text);
        let hash_tag = placeholder(value)?;
        let mut stars = memchr_iter(b'*', text);
        let (Some(star), None) = (stars.next(), stars.next()) else {
            return Err(value.must_be("text with exactly one * for the id, as in product:*"));
        };
        let text = text.into();
        Ok(Self {
            text,
            star,
            hash_tag,
        })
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
    pub fn hash_tag(&self) -> Option<usize> {
        self.hash_tag
    }

    /// The hash tag that all its keys have, if it spells one out before the id.
    pub fn fixed_hash_tag(&self) -> Option<&[u8]> {
        fixed_hash_tag(&self.text)
    }

    pub fn is_fallback(&self) -> bool {
        self.text.len() == 1
    }

    /// Whether some key may match both patterns, and go to `self`. Errs toward yes around a `{}`.
    pub fn takes_keys_from(&self, other: &Self) -> bool {
        let rank = |pattern: &Self| (pattern.text.len(), pattern.star);
        let prefixes = self.prefix().iter().zip(other.prefix());
        let suffixes = self.suffix().iter().rev().zip(other.suffix().iter().rev());
        let agree = |(a, b): (&u8, &u8)| a == b;
        self != other
            && rank(self) >= rank(other)
            && prefixes.take_while(|(a, _)| **a != b'{').all(agree)
            && suffixes.take_while(|(a, _)| **a != b'}').all(agree)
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

/// The key with nothing between the braces of its hash tag, as a `{}` has it.
pub fn with_empty_hash_tag(key: &[u8]) -> Option<(SmallVec<[u8; 128]>, Range<usize>)> {
    let range = hash_tag(key)?;
    let mut emptied = SmallVec::from_slice(&key[..range.start]);
    emptied.extend_from_slice(&key[range.end..]);
    Some((emptied, range))
}
