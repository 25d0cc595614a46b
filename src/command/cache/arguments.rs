//! Arguments that several cache commands share.

use smallvec::SmallVec;

use crate::cache::entry::{self, MAX_TAGS, Tag};
use crate::cache::guard::GuardId;
use crate::cache::time::{LONGEST, Millis};
use crate::command::{Error, options};
use crate::node;
use crate::redis::Str;
use crate::syntax::SyntaxError;

const DEFAULT_COUNT: u64 = 100;
const MAX_COUNT: u64 = 1_000_000;

/// The value of a command's one option; 0 if it is not given.
pub fn optional_duration(
    args: &[Str],
    name: &'static [&'static str],
) -> Result<Millis, SyntaxError> {
    let mut span = 0;
    let mut options = options(args, name);
    while options.next_name()?.is_some() {
        span = options.value()?.duration(0, LONGEST)?;
    }
    Ok(span)
}

/// `[COUNT n]`.
pub fn count(args: &[Str]) -> Result<usize, SyntaxError> {
    let mut count = DEFAULT_COUNT;
    let mut options = options(args, &["COUNT"]);
    while options.next_name()?.is_some() {
        count = options.value()?.integer(1..=MAX_COUNT)?;
    }
    Ok(count as usize)
}

pub fn guard(pattern: &Str) -> Result<GuardId, Error> {
    node::inspect(|engine| Ok(engine.guards().named(pattern.bytes())?.id))
}

#[derive(Default)]
pub struct TagList(SmallVec<[Tag; 16]>);

impl TagList {
    pub fn push(&mut self, name: &[u8]) -> Result<(), Error> {
        if self.0.len() == MAX_TAGS {
            return Err(Error::TooManyTags(MAX_TAGS));
        }
        self.0.push(entry::tag(name));
        Ok(())
    }

    #[inline]
    pub fn distinct(&mut self) -> &[Tag] {
        self.0.sort_unstable();
        self.0.dedup();
        &self.0
    }
}
