//! Named options and their values, as every command, load argument and snapshot spells them.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

pub use cacheguard_ids::Quoted;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    #[error("unknown option {got}; allowed: {}", .allowed.join(", "))]
    Unknown {
        got: Quoted,
        allowed: &'static [&'static str],
    },
    #[error("option {0} is given twice")]
    Repeated(&'static str),
    #[error("option {0} needs a value")]
    MissingValue(&'static str),
    #[error("{0} and {1} cannot be given together")]
    Conflict(&'static str, &'static str),
    #[error("{name} must be {allowed}, not {got}")]
    BadValue {
        name: &'static str,
        allowed: String,
        got: Quoted,
    },
}

pub fn parse<T: FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// An argument, with the name that an error calls it by.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub name: &'static str,
    pub bytes: &'a [u8],
}

impl<'a> Value<'a> {
    pub fn new(name: &'static str, bytes: &'a [u8]) -> Self {
        Self { name, bytes }
    }

    pub fn must_be(self, allowed: impl fmt::Display) -> SyntaxError {
        SyntaxError::BadValue {
            name: self.name,
            allowed: allowed.to_string(),
            got: Quoted::new(self.bytes),
        }
    }

    pub fn integer(self, range: RangeInclusive<u64>) -> Result<u64, SyntaxError> {
        let (min, max) = (range.start(), range.end());
        parse(self.bytes)
            .filter(|n| range.contains(n))
            .ok_or_else(|| self.must_be(format_args!("an integer from {min} to {max}")))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T, SyntaxError> {
        let chosen = choices
            .iter()
            .find(|(word, _)| word.as_bytes().eq_ignore_ascii_case(self.bytes));
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            self.must_be(format_args!("one of {}", words.join(", ")))
        })
    }

    pub fn yes_or_no(self) -> Result<bool, SyntaxError> {
        self.one_of(&[("yes", true), ("no", false)])
    }
}

/// Reads options in any order and letter case, refusing unknown and repeated ones.
pub struct OptionReader<I> {
    args: I,
    allowed: &'static [&'static str],
    seen: u64,
    current: &'static str,
}

impl<'a, I: Iterator<Item = &'a [u8]>> OptionReader<I> {
    pub fn new(args: I, allowed: &'static [&'static str]) -> Self {
        Self {
            args,
            allowed,
            seen: 0,
            current: "",
        }
    }

    /// The next option's name as `allowed` spells it, or `None` at the end.
    pub fn next_name(&mut self) -> Result<Option<&'static str>, SyntaxError> {
        let Some(word) = self.args.next() else {
            return Ok(None);
        };
        let allowed = self.allowed;
        let index = allowed
            .iter()
            .position(|name| name.as_bytes().eq_ignore_ascii_case(word))
            .ok_or_else(|| SyntaxError::Unknown {
                got: Quoted::new(word),
                allowed,
            })?;
        self.current = allowed[index];
        if self.seen & (1 << index) != 0 {
            return Err(SyntaxError::Repeated(self.current));
        }
        self.seen |= 1 << index;
        Ok(Some(self.current))
    }

    /// Lets the option just named come again.
    pub fn allow_again(&mut self) {
        let index = self.allowed.iter().position(|name| *name == self.current);
        self.seen &= !index.map_or(0, |index| 1 << index);
    }

    /// The value of the option just named.
    pub fn value(&mut self) -> Result<Value<'a>, SyntaxError> {
        let bytes = self.args.next();
        let bytes = bytes.ok_or(SyntaxError::MissingValue(self.current))?;
        Ok(Value::new(self.current, bytes))
    }

    /// The arguments not yet read.
    pub fn rest(self) -> I {
        self.args
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_read_once_in_any_case() {
        let args = [&b"ex"[..], b"5", b"EX"];
        let mut options = OptionReader::new(args.into_iter(), &["PX", "EX"]);
        assert_eq!(options.next_name(), Ok(Some("EX")));
        assert_eq!(options.value().unwrap().integer(1..=5), Ok(5));
        assert_eq!(options.next_name(), Err(SyntaxError::Repeated("EX")));
    }
}
