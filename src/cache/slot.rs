//! The engine's view of the keyspace: one key, and the filter beside it.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::entry::{Header, Life, State};
use super::nulls::ListEpoch;
use super::time::Millis;

pub type Db = i32;
pub type ClientId = u64;

/// A key in a logical database, borrowed from a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyRef<'a> {
    pub db: Db,
    pub key: &'a [u8],
}

/// A [`KeyRef`] that the engine's tables share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    db: Db,
    key: Rc<[u8]>,
}

impl Place {
    pub fn at(&self) -> KeyRef<'_> {
        KeyRef {
            db: self.db,
            key: &self.key,
        }
    }
}

impl From<KeyRef<'_>> for Place {
    fn from(at: KeyRef<'_>) -> Self {
        Self {
            db: at.db,
            key: at.key.into(),
        }
    }
}

impl Hash for KeyRef<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_i32(self.db);
        state.write(self.key);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Missing,
    /// A string from `SET`: a fresh value for as long as the key lives.
    Plain,
    Foreign,
    Entry {
        header: Header,
        /// Set while the engine has tokens, waiters or a back-off for this very entry. It is never
        /// saved, copied or replicated, so whatever removes or replaces the entry voids them.
        tracked: bool,
        /// When this null marker was put on its guard's list for rechecking. Also local.
        listed: ListEpoch,
    },
}

impl Held {
    #[inline]
    pub fn state(&self, now: Millis) -> State {
        match self {
            Self::Entry { header, .. } => header.state(now),
            Self::Plain => State::Fresh,
            Self::Missing | Self::Foreign => State::Nothing,
        }
    }

    pub fn is_tracked(&self) -> bool {
        matches!(self, Self::Entry { tracked: true, .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Write<'a> {
    Entry(Header, &'a [u8]),
    /// The value or marker that the key holds, with other deadlines. A string becomes an entry.
    Retime(Life),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterState {
    Missing,
    /// In a cluster, the filter's name has another hash tag than the key.
    OtherSlot,
    WrongType,
    /// A filter that belongs to a RedisBloom loaded beside us.
    RedisBloom,
    Open,
    Sealed,
    Suspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub state: FilterState,
    /// Counts only when the filter is sealed or suspect.
    pub may_contain: bool,
}

/// One key. The host replicates each change; the two marks are not changes.
pub trait Slot {
    fn held(&self) -> Held;
    /// [`NEVER`](super::time::NEVER) for a key without an expiry.
    fn expires_at(&self) -> Millis;
    /// Leaves the entry neither tracked nor listed.
    fn write(&mut self, write: Write<'_>, expires_at: Millis);
    fn set_expiry(&mut self, expires_at: Millis);
    fn delete(&mut self);
    fn mark_tracked(&mut self, tracked: bool);
    fn mark_listed(&mut self, epoch: ListEpoch);
    /// False when the server would refuse a `SET` for lack of memory.
    fn has_room(&self) -> bool;
    /// False inside `MULTI` or a script, and when too many calls are blocked already.
    fn can_block(&self) -> bool;

    fn judge(&mut self, filter: &[u8], id: &[u8]) -> Verdict;
    /// Adds the id if the filter exists. A filter that cannot take it stops being trusted.
    fn teach(&mut self, filter: &[u8], id: &[u8]);
    fn touch(&mut self, filter: &[u8]);
    fn warn_unusable(&mut self, pattern: &[u8], filter: &[u8], state: FilterState);
}
