//! A guard's options: as they were given, and with the gaps filled in.

use std::borrow::Cow;

use super::IdRule;
use super::pattern::{self, Pattern};
use super::{Definition, GuardError};
use crate::cache::rate::Rate;
use crate::cache::time::{Duration, LONGEST, MINUTE, Millis, SECOND};
use crate::syntax::{OptionReader, Quoted, SyntaxError, Value};

const MAX_COUNT: u64 = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct FilterName {
    text: Box<[u8]>,
    tag_at: Option<usize>,
}

impl FilterName {
    pub fn for_tag(&self, tag: &[u8]) -> Cow<'_, [u8]> {
        match self.tag_at {
            None => Cow::Borrowed(&self.text),
            Some(at) => Cow::Owned([&self.text[..=at], tag, &self.text[at + 1..]].concat()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    filter: Option<FilterName>,
    id: Option<IdRule>,
    ttl: Option<Millis>,
    null_ttl: Option<Millis>,
    jitter: Option<u64>,
    early: Option<u64>,
    stale: Option<Millis>,
    lease: Option<Millis>,
    grace: Option<Millis>,
    max_loads: Option<u64>,
    rate: Option<u64>,
    cooldown: Option<Millis>,
    verify: Option<u64>,
    plain_get: Option<bool>,
}

const NAMES: &[&str] = &[
    "FILTER", "ID", "TTL", "NULLTTL", "JITTER", "EARLY", "STALE", "LEASE", "GRACE", "MAXLOADS",
    "RATE", "COOLDOWN", "VERIFY", "PLAINGET", "RESET",
];

impl Options {
    fn set(&mut self, value: Value<'_>) -> Result<(), SyntaxError> {
        match value.name {
            "FILTER" => {
                let tag_at = pattern::placeholder(value)?;
                let text = value.bytes.into();
                self.filter = Some(FilterName { text, tag_at });
            }
            "ID" => self.id = Some(value.one_of(&IdRule::NAMED)?),
            "TTL" => self.ttl = Some(value.duration(1, LONGEST)?),
            "NULLTTL" => self.null_ttl = Some(value.duration(1, LONGEST)?),
            "JITTER" => self.jitter = Some(value.integer(0..=100)?),
            "EARLY" => self.early = Some(value.integer(0..=100)?),
            "STALE" => self.stale = Some(value.duration(0, LONGEST)?),
            "LEASE" => self.lease = Some(value.duration(1, LONGEST)?),
            "GRACE" => self.grace = Some(value.duration(0, LONGEST)?),
            "MAXLOADS" => self.max_loads = Some(value.integer(0..=MAX_COUNT)?),
            "RATE" => self.rate = Some(value.integer(0..=MAX_COUNT)?),
            "COOLDOWN" => self.cooldown = Some(value.duration(0, LONGEST)?),
            "VERIFY" => self.verify = Some(value.integer(0..=MAX_COUNT)?),
            _ => self.plain_get = Some(value.yes_or_no()?),
        }
        Ok(())
    }

    /// The options that are set, as `CACHE.GUARD` takes them.
    pub fn named_values(&self) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        let duration = |span: Option<Millis>| span.map(|span| Duration(span).to_string().into());
        let number = |number: Option<u64>| number.map(|number| number.to_string().into());
        let yes_or_no = |yes| if yes { "yes" } else { "no" }.into();
        let values = [
            ("filter", self.filter.as_ref().map(|f| f.text.to_vec())),
            ("id", self.id.map(|rule| rule.name().into())),
            ("ttl", duration(self.ttl)),
            ("nullttl", duration(self.null_ttl)),
            ("jitter", number(self.jitter)),
            ("early", number(self.early)),
            ("stale", duration(self.stale)),
            ("lease", duration(self.lease)),
            ("grace", duration(self.grace)),
            ("maxloads", number(self.max_loads)),
            ("rate", number(self.rate)),
            ("cooldown", duration(self.cooldown)),
            ("verify", number(self.verify)),
            ("plainget", self.plain_get.map(yes_or_no)),
        ];
        let values = values.into_iter();
        values.filter_map(|(name, value)| Some((name, value?)))
    }

    /// Durations and percentages that are not set come from `fallback`, the options of `*`.
    pub fn resolve(&self, fallback: &Self) -> Settings {
        let rate = self.rate.unwrap_or(0);
        Settings {
            filter: self.filter.clone(),
            id: self.id.unwrap_or(IdRule::Any),
            ttl: self.ttl.or(fallback.ttl).unwrap_or(5 * MINUTE),
            null_ttl: self.null_ttl.or(fallback.null_ttl).unwrap_or(MINUTE),
            jitter: self.jitter.or(fallback.jitter).unwrap_or(10),
            early: self.early.or(fallback.early).unwrap_or(10),
            stale: self.stale.or(fallback.stale).unwrap_or(0),
            lease: self.lease.or(fallback.lease).unwrap_or(5 * SECOND),
            grace: self.grace.or(fallback.grace).unwrap_or(30 * SECOND),
            cooldown: self.cooldown.or(fallback.cooldown).unwrap_or(0),
            max_loads: self.max_loads.filter(|&limit| limit > 0),
            rate: Rate::new(rate, rate / 10),
            verify: self.verify.unwrap_or(0),
            plain_get: self.plain_get.unwrap_or(false),
        }
    }
}

pub struct Settings {
    pub filter: Option<FilterName>,
    pub id: IdRule,
    pub ttl: Millis,
    pub null_ttl: Millis,
    pub jitter: u64,
    pub early: u64,
    pub stale: Millis,
    pub lease: Millis,
    pub grace: Millis,
    pub cooldown: Millis,
    pub max_loads: Option<u64>,
    pub(in crate::cache) rate: Option<Rate>,
    pub verify: u64,
    pub plain_get: bool,
}

/// The checked arguments of `CACHE.GUARD`. Commands, load arguments and snapshots all come through
/// here.
#[derive(Clone, Debug)]
pub struct Change {
    pub pattern: Pattern,
    reset: bool,
    values: Vec<(&'static str, Vec<u8>)>,
}

impl Change {
    pub fn parse<'a>(mut args: impl Iterator<Item = &'a [u8]>) -> Result<Self, GuardError> {
        let mut change = Self {
            pattern: Pattern::parse(args.next().unwrap_or_default())?,
            reset: false,
            values: Vec::new(),
        };
        let mut checked = Options::default();
        let mut reader = OptionReader::new(args, NAMES);
        while let Some(name) = reader.next_name()? {
            if name == "RESET" {
                change.reset = true;
                continue;
            }
            let value = reader.value()?;
            checked.set(value)?;
            change.values.push((name, value.bytes.to_vec()));
        }
        match checked.filter {
            Some(filter) if filter.tag_at.is_some() && change.pattern.tag().is_none() => {
                Err(GuardError::TagWithoutSource(Quoted::new(&filter.text)))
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

    pub fn applied_to(&self, present: Option<&Options>) -> Result<Definition, GuardError> {
        let kept = present.filter(|_| !self.reset);
        let mut options = kept.cloned().unwrap_or_default();
        for (name, bytes) in &self.values {
            options.set(Value::new(name, bytes))?;
        }
        let pattern = self.pattern.clone();
        Ok(Definition { pattern, options })
    }
}
