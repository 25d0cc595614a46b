//! A key, what it holds, and how the engine wants that changed.

use smallvec::SmallVec;

use super::entry::{Entry, Header, Life, Stamp, State, Tags};
use super::time::Millis;

pub type Db = i32;
pub type ClientId = u64;

/// Says which list for `CACHE.NULLS` a null marker was put on; 0 is none.
pub type ListEpoch = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key<'a> {
    pub db: Db,
    pub name: &'a [u8],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnedKey {
    db: Db,
    name: SmallVec<[u8; 24]>,
}

impl OwnedKey {
    #[inline]
    pub fn key(&self) -> Key<'_> {
        Key {
            db: self.db,
            name: &self.name,
        }
    }
}

impl From<Key<'_>> for OwnedKey {
    fn from(key: Key<'_>) -> Self {
        Self {
            db: key.db,
            name: SmallVec::from_slice(key.name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held<'a> {
    Missing,
    /// A string from `SET`: a fresh value for as long as the key lives.
    Plain,
    /// Any other type.
    Foreign,
    Entry(HeldEntry<'a>),
}

/// An entry without its value. Only the header and the tags are ever saved or replicated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldEntry<'a> {
    pub header: Header,
    pub tags: Tags<'a>,
    pub stamp: Stamp,
    /// Set while the engine has tokens, waiters or a back-off for this very entry. So whatever
    /// removes or replaces the entry voids them.
    pub tracked: bool,
    pub listed: ListEpoch,
}

impl Held<'_> {
    #[inline]
    pub fn state(&self, now: Millis) -> State {
        match self {
            Self::Entry(entry) => entry.header.state(now),
            Self::Plain => State::Fresh,
            Self::Missing | Self::Foreign => State::Nothing,
        }
    }

    pub fn is_tracked(&self) -> bool {
        matches!(self, Self::Entry(HeldEntry { tracked: true, .. }))
    }
}

/// What a key is to hold after a command.
#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    Leave,
    Delete,
    Keep {
        change: Change<'a>,
        expires_at: Millis,
        tracked: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// The entry stays as it is.
    Nothing,
    Store(Entry<'a>, Stamp),
    /// The same value or marker, with the same tags, gets other deadlines. A string becomes an entry.
    Retime(Life, Stamp),
}
