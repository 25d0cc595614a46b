//! Hash tags in a guard's pattern and in its filter's name.

use memchr::memchr;

use crate::cluster::hash_tag;

/// The hash tag that all keys of a pattern have, if it spells one out before the id.
pub fn fixed_hash_tag(pattern: &[u8]) -> Option<&[u8]> {
    let prefix = &pattern[..memchr(b'*', pattern)?];
    hash_tag(prefix).map(|tag| &prefix[tag])
}

/// The pieces of `text` with `tag` between the braces of the `{}` that stands at `placeholder`.
#[inline]
pub fn with_hash_tag<'a>(text: &'a [u8], placeholder: usize, tag: &'a [u8]) -> [&'a [u8]; 3] {
    let (before, after) = text.split_at(placeholder + 1);
    [before, tag, after]
}
