//! A guard as it is saved and replicated: the arguments of the `CACHE.GUARD` call that makes it.

use super::error::GuardError;
use super::options::{Options, WORDS};
use super::pattern::Pattern;
use crate::syntax::{OptionReader, Quoted};

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub pattern: Pattern,
    pub options: Options,
}

impl Definition {
    /// The arguments that make exactly this guard, whatever was there.
    pub fn to_args(&self) -> Vec<Vec<u8>> {
        let mut args = vec![self.pattern.text().to_vec(), b"RESET".to_vec()];
        for (name, value) in self.options.named_values() {
            args.extend([name.into_bytes(), value]);
        }
        args
    }
}

/// The checked arguments of `CACHE.GUARD`. Commands, load arguments and snapshots all come through
/// here.
#[derive(Clone, Debug)]
pub struct GuardChange {
    pub pattern: Pattern,
    pub reset: bool,
    pub options: Options,
}

impl GuardChange {
    pub fn parse<'a>(mut args: impl Iterator<Item = &'a [u8]>) -> Result<Self, GuardError> {
        let mut change = Self {
            pattern: Pattern::parse(args.next().unwrap_or_default())?,
            reset: false,
            options: Options::default(),
        };
        let mut reader = OptionReader::new(args, WORDS);
        while let Some(name) = reader.next_name()? {
            match name {
                "RESET" => change.reset = true,
                _ => change.options.set(reader.value()?)?,
            }
        }
        match &change.options.filter {
            Some(Some(filter))
                if filter.has_placeholder() && change.pattern.hash_tag().is_none() =>
            {
                Err(GuardError::TagWithoutSource(Quoted::new(filter.text())))
            }
            _ => Ok(change),
        }
    }

    /// How many of `args`, from a pattern on, belong to one guard that the next `stop` word ends.
    pub fn length_before(args: &[&[u8]], stop: &[&str]) -> usize {
        let is = |arg: &[u8], word: &str| arg.eq_ignore_ascii_case(word.as_bytes());
        let mut length = 1;
        while let Some(name) = args.get(length) {
            if stop.iter().any(|word| is(name, word)) {
                break;
            }
            length += if is(name, "RESET") { 1 } else { 2 };
        }
        length.min(args.len())
    }

    pub fn applied_to(&self, present: Option<&Definition>) -> Definition {
        Definition {
            pattern: self.pattern.clone(),
            options: match present.filter(|_| !self.reset) {
                Some(present) => self.options.or(&present.options),
                None => self.options.clone(),
            },
        }
    }
}
