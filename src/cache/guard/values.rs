//! The kinds of value that a guard's options take: how each is read and written.

use std::rc::Rc;

use cacheguard_ids::pattern::with_hash_tag;

use super::IdRule;
use super::pattern::{placeholder, with_empty_hash_tag};
use crate::cache::time::{Duration, LONGEST, Millis};
use crate::syntax::{SyntaxError, Value};

const MAX_COUNT: u64 = 1_000_000;

pub trait Kind {
    type Value: Clone;
    /// Stands for the value in `COMMAND DOCS`.
    const PLACEHOLDER: &'static str;

    fn parse(value: Value<'_>) -> Result<Self::Value, SyntaxError>;
    fn show(value: &Self::Value) -> Vec<u8>;
}

pub struct Span<const LEAST: Millis>;

impl<const LEAST: Millis> Kind for Span<LEAST> {
    type Value = Millis;
    const PLACEHOLDER: &'static str = "duration";

    fn parse(value: Value<'_>) -> Result<Millis, SyntaxError> {
        value.duration(LEAST, LONGEST)
    }

    fn show(span: &Millis) -> Vec<u8> {
        Duration(*span).to_string().into()
    }
}

pub struct Number<const MOST: u64>;
pub type Percent = Number<100>;
pub type Count = Number<MAX_COUNT>;

impl<const MOST: u64> Kind for Number<MOST> {
    type Value = u64;
    const PLACEHOLDER: &'static str = if MOST == 100 { "percent" } else { "count" };

    fn parse(value: Value<'_>) -> Result<u64, SyntaxError> {
        value.integer(0..=MOST)
    }

    fn show(number: &u64) -> Vec<u8> {
        number.to_string().into()
    }
}

pub struct YesOrNo;

impl Kind for YesOrNo {
    type Value = bool;
    const PLACEHOLDER: &'static str = "yes-or-no";

    fn parse(value: Value<'_>) -> Result<bool, SyntaxError> {
        value.yes_or_no()
    }

    fn show(yes: &bool) -> Vec<u8> {
        if *yes { "yes" } else { "no" }.into()
    }
}

impl Kind for IdRule {
    type Value = Self;
    const PLACEHOLDER: &'static str = "rule";

    fn parse(value: Value<'_>) -> Result<Self, SyntaxError> {
        value.one_of(&Self::NAMED)
    }

    fn show(rule: &Self) -> Vec<u8> {
        rule.name().into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verify {
    Auto,
    PerSecond(u64),
}

impl Kind for Verify {
    type Value = Self;
    const PLACEHOLDER: &'static str = "auto-or-per-second";

    fn parse(value: Value<'_>) -> Result<Self, SyntaxError> {
        let auto = value.one_of(&[("auto", Self::Auto)]);
        auto.or_else(|_| Count::parse(value).map(Self::PerSecond))
            .map_err(|_| value.must_be(format_args!("auto, or an integer from 0 to {MAX_COUNT}")))
    }

    fn show(verify: &Self) -> Vec<u8> {
        match verify {
            Self::Auto => "auto".into(),
            Self::PerSecond(rate) => Count::show(rate),
        }
    }
}

/// A filter's key, in which a `{}` stands for the hash tag of the key that is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct FilterOption {
    text: Rc<[u8]>,
    hash_tag_at: Option<usize>,
}

impl FilterOption {
    pub fn text(&self) -> &Rc<[u8]> {
        &self.text
    }

    pub fn has_placeholder(&self) -> bool {
        self.hash_tag_at.is_some()
    }

    #[inline]
    pub fn for_hash_tag(&self, hash_tag: &[u8]) -> Rc<[u8]> {
        match self.hash_tag_at {
            None => self.text.clone(),
            Some(at) => with_hash_tag(&self.text, at, hash_tag).concat().into(),
        }
    }

    /// Whether [`Self::for_hash_tag`] can give this key.
    pub fn names(&self, key: &[u8]) -> bool {
        match self.hash_tag_at {
            None => *self.text == *key,
            Some(_) => with_empty_hash_tag(key).is_some_and(|(emptied, _)| *emptied == *self.text),
        }
    }
}

impl Kind for FilterOption {
    type Value = Option<Self>;
    const PLACEHOLDER: &'static str = "filter";

    fn parse(value: Value<'_>) -> Result<Option<Self>, SyntaxError> {
        Ok(Some(Self {
            hash_tag_at: placeholder(value)?,
            text: value.bytes.into(),
        }))
    }

    fn show(name: &Option<Self>) -> Vec<u8> {
        name.as_ref().map_or(Vec::new(), |name| name.text.to_vec())
    }
}
