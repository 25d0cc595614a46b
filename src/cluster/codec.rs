//! Values as bytes, in postcard's form.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("our types have known lengths")
}

pub fn from_bytes<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    rest.is_empty().then_some(value)
}

pub fn digest(value: &impl Serialize) -> u64 {
    xxh3_64(&to_bytes(value))
}
