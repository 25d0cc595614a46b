//! Guards: which keys they cover, what they are set to, and what each has seen.

mod index;
mod options;
mod pattern;
mod table;
mod trie;

use std::collections::BTreeSet;

pub use cacheguard_ids::IdRule;
pub use index::Match;
pub use options::{Change, Options, Settings};
pub use pattern::{Pattern, hashed_part};
pub use table::{Guards, MAX_GUARDS};

use super::load_times::LoadTimes;
use super::rate::Bucket;
use super::slot::Db;
use super::stats::Counters;
use super::time::Millis;
use super::token::Ticket;
use super::verify::Allowance;
use crate::syntax::{Quoted, SyntaxError};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GuardError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("FILTER {0} has a {{}}, so the pattern needs one too, as in product:{{}}:*")]
    TagWithoutSource(Quoted),
    #[error("there are {MAX_GUARDS} guards already, which is the limit")]
    TooMany,
    #[error("the guard * always exists; CACHE.GUARD * RESET clears its options")]
    RemovingFallback,
    #[error("no guard has the pattern {0}; CACHE.GUARDS lists them")]
    NotFound(Quoted),
}

/// Outlives its guard safely: a later guard in the same place has another serial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuardId {
    index: u32,
    serial: u32,
}

impl GuardId {
    /// The guard `*`.
    pub const FALLBACK: Self = Self {
        index: 0,
        serial: 0,
    };
}

/// All that is saved and replicated of a guard.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub pattern: Pattern,
    pub options: Options,
}

impl Definition {
    /// The arguments of the `CACHE.GUARD` call that makes exactly this guard, whatever was there.
    pub fn to_args(&self) -> Vec<Vec<u8>> {
        let mut args = vec![self.pattern.text().to_vec(), b"RESET".to_vec()];
        for (name, value) in self.options.named_values() {
            args.extend([name.as_bytes().to_vec(), value]);
        }
        args
    }
}

pub struct Guard {
    pub id: GuardId,
    pub definition: Definition,
    pub settings: Settings,
    pub(super) activity: Activity,
}

/// What a guard has seen and has under way on this node.
#[derive(Default)]
pub(super) struct Activity {
    pub counters: Counters,
    pub load: Load,
    pub verify: Allowance,
    /// For each key with waiters its oldest one, and apart from those its oldest `NESTED` one.
    pub next_up: BTreeSet<Ticket>,
    pub next_up_nested: BTreeSet<Ticket>,
    /// In which database and period.
    pub filter_touched: (Db, u64),
    pub quiet_until: Millis,
}

impl Activity {
    pub fn pass_over(&mut self, ticket: Ticket) {
        self.next_up.remove(&ticket);
        self.next_up_nested.remove(&ticket);
    }

    pub fn remove_waiter(&mut self, ticket: Ticket) {
        self.pass_over(ticket);
        self.load.waiters -= 1;
    }
}

/// The load on the database, of one guard or of all together.
#[derive(Default)]
pub(super) struct Load {
    pub running: u64,
    pub waiters: u64,
    pub starts: Bucket,
    pub times: LoadTimes,
}
