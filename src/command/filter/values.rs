//! Arguments as a filter's validated values.

use crate::filter::{Capacity, ErrorRate, Expansion};
use crate::syntax::{SyntaxError, Value, parse};

pub fn error_rate(value: Value<'_>) -> Result<ErrorRate, SyntaxError> {
    let rate = parse(value.bytes).and_then(|rate| ErrorRate::new(rate).ok());
    rate.ok_or_else(|| {
        value.must_be(format_args!(
            "a number from {:e} to below 1",
            ErrorRate::MIN
        ))
    })
}

pub fn capacity(value: Value<'_>) -> Result<Capacity, SyntaxError> {
    let capacity = parse(value.bytes).and_then(|items| Capacity::new(items).ok());
    capacity.ok_or_else(|| value.must_be(format_args!("an integer from 1 to {}", Capacity::MAX)))
}

pub fn expansion(value: Value<'_>) -> Result<Expansion, SyntaxError> {
    let expansion = parse(value.bytes).and_then(|factor| Expansion::new(factor).ok());
    expansion.ok_or_else(|| value.must_be(format_args!("an integer from 0 to {}", Expansion::MAX)))
}

/// A count, an id or an iterator: any integer that a reply can carry.
pub fn whole(value: Value<'_>) -> Result<u64, SyntaxError> {
    value.integer(0..=i64::MAX as u64)
}
