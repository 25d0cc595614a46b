//! How an operation on one key begins and ends.

use super::Engine;
use crate::cache::entry::{Entry, Header, Life, State};
use crate::cache::flights::FlightId;
use crate::cache::guard::GuardId;
use crate::cache::key::{Change, Db, Edit, Held, HeldEntry, Key};
use crate::cache::memory::{Eviction, Room};
use crate::cache::time::{HOUR, Millis};

/// Added to a tracked key's expiry where the soonest to expire is evicted, since eviction voids
/// its tokens.
const PAST_MOST_VALUES: Millis = 30 * 24 * HOUR;

/// What the server was asked before the engine decides, beside what the key holds.
#[derive(Clone, Copy)]
pub struct Facts {
    pub expires_at: Millis,
    pub room: Room,
    pub now: Millis,
}

pub(super) struct Visit<'a> {
    pub key: Key<'a>,
    pub hash: u64,
    /// As group invalidations have left it.
    pub held: Held<'a>,
    /// They have changed it, so the stored entry differs from `held`.
    outdated: bool,
    expires_at: Millis,
    pub flight: Option<FlightId>,
    pub now: Millis,
}

impl Visit<'_> {
    pub fn life(&self) -> Option<Life> {
        life_of(&self.held, self.expires_at, self.now)
    }
}

/// The life of a value or null marker, cut short by any `EXPIRE` on its key.
pub(super) fn life_of(held: &Held<'_>, expires_at: Millis, now: Millis) -> Option<Life> {
    match held {
        Held::Plain => Some(Life::until(expires_at)),
        Held::Entry(entry) if entry.header.state(now) != State::Nothing => {
            Some(entry.header.life.ending_by(expires_at))
        }
        _ => None,
    }
}

/// What an operation leaves in its key.
pub(super) enum Content<'f> {
    AsItIs,
    /// The present value, with this life.
    Retimed(Life),
    New(Entry<'f>),
    Dropped,
}

impl Engine {
    /// What the key holds as group invalidations have left it, if they have changed that.
    #[inline]
    pub(super) fn outdated<'a>(&self, key: Key<'_>, held: &Held<'a>) -> Option<Held<'a>> {
        match *held {
            Held::Entry(entry) => {
                let header = self.outdated_header(key, &entry)?;
                Some(Held::Entry(HeldEntry { header, ..entry }))
            }
            Held::Plain => self.outdated_string(key),
            Held::Missing | Held::Foreign => None,
        }
    }

    /// The header that the entry has after the group invalidations since its stamp, if any apply.
    #[inline]
    pub fn outdated_header(&self, key: Key<'_>, entry: &HeldEntry<'_>) -> Option<Header> {
        let cutoff = self.stamps.cutoff(key, entry.tags, entry.stamp)?;
        Some(entry.header.invalidated(cutoff)).filter(|header| *header != entry.header)
    }

    /// The other databases in which the entry would be outdated under this name.
    pub fn outdating_databases(&self, key: Key<'_>, entry: &HeldEntry<'_>) -> Vec<Db> {
        let outdates = |db| self.outdated_header(Key { db, ..key }, entry).is_some();
        let marked = self.stamps.marked_databases();
        marked.filter(|&db| db != key.db && outdates(db)).collect()
    }

    fn outdated_string(&self, key: Key<'_>) -> Option<Held<'static>> {
        let has_guard = || self.guards.find(key.name).guard != GuardId::FALLBACK;
        let nothing = HeldEntry {
            header: Header::empty(),
            tags: &[],
            stamp: 0,
            tracked: false,
            listed: 0,
        };
        self.stamps
            .outdates_string(key, has_guard)
            .then_some(Held::Entry(nothing))
    }

    /// Catches up with the clock, and with what happened to the key behind our back.
    #[inline]
    pub(super) fn begin<'a>(
        &mut self,
        key: Key<'a>,
        held: Held<'a>,
        expires_at: Millis,
        now: Millis,
    ) -> Visit<'a> {
        let hash = self.hasher.hash_one(key);
        let mut flight = self.flights.find(key, hash);
        // First, so that no waiter is promoted on a key that has gone.
        if let Some(flight) = flight.filter(|_| !held.is_tracked()) {
            self.detach(flight);
        }
        // A reader need not wait for a load that can no longer be stored. Tags come only with the fill.
        if let Some(flight) = flight
            && let Some(lease) = self.flights[flight].lease
            && self.stamps.cutoff(key, &[], lease.stamp).is_some()
        {
            self.flights[flight].void(self.tokens.last());
        }
        if self.catch_up(now) {
            flight = self.flights.find(key, hash);
        }
        let outdated = self.outdated(key, &held);
        Visit {
            key,
            hash,
            held: outdated.unwrap_or(held),
            outdated: outdated.is_some(),
            expires_at,
            flight,
            now,
        }
    }

    /// Says how the key is to change, so that it lasts as long as its content or its flight needs it.
    #[inline]
    pub(super) fn finish<'f>(&mut self, visit: &Visit<'_>, content: Content<'f>) -> Edit<'f> {
        let needed_until = visit.flight.and_then(|flight| {
            let flight = &mut self.flights[flight];
            let until = flight.needs_entry_until(visit.now);
            flight.tracks_entry = until.is_some();
            until
        });
        let margin = match self.memory.evicts(Eviction::SoonestToExpire) {
            true => PAST_MOST_VALUES,
            false => 0,
        };
        let edit = self.edit(visit, content, needed_until.map(|until| until + margin));
        self.settle(visit.now);
        edit
    }

    #[inline]
    fn edit<'f>(
        &mut self,
        visit: &Visit<'_>,
        content: Content<'f>,
        needed_until: Option<Millis>,
    ) -> Edit<'f> {
        let tracked = needed_until.is_some();
        let stored = match visit.held {
            Held::Entry(entry) if !visit.outdated => Some(entry.header),
            _ => None,
        };
        let mut stamp = || self.stamps.current();
        let life = match content {
            Content::New(entry) => {
                return Edit::Keep {
                    change: Change::Store(entry, stamp()),
                    expires_at: entry.header.life.stale_until.max(needed_until.unwrap_or(0)),
                    tracked,
                };
            }
            Content::AsItIs if !tracked && !visit.held.is_tracked() => return Edit::Leave,
            Content::AsItIs => visit.life(),
            Content::Retimed(life) => Some(life),
            Content::Dropped => None,
        };
        let Some(expires_at) = life.map(|life| life.stale_until).max(needed_until) else {
            return match visit.held {
                Held::Missing => Edit::Leave,
                _ => Edit::Delete,
            };
        };
        let change = match (life, stored, content) {
            (Some(life), Some(header), _) if header.life == life => Change::Nothing,
            (Some(life), ..) => Change::Retime(life, stamp()),
            (None, Some(_), Content::AsItIs) => Change::Nothing,
            (None, Some(header), _) if header == Header::empty() => Change::Nothing,
            (None, ..) => Change::Store(Entry::empty(), stamp()),
        };
        Edit::Keep {
            change,
            expires_at,
            tracked,
        }
    }

    /// Looks at a key that may have gone, that the engine is done with, or that has lost its expiry.
    /// Never creates it.
    pub(in crate::cache) fn revisit(
        &mut self,
        (key, held, expires_at): (Key<'_>, Held<'_>, Millis),
        now: Millis,
    ) -> Edit<'static> {
        let visit = self.begin(key, held, expires_at, now);
        let content = match (held, visit.life()) {
            (Held::Entry(_), Some(life)) => Content::Retimed(life),
            (Held::Entry(_), None) => Content::Dropped,
            _ => Content::AsItIs,
        };
        self.finish(&visit, content)
    }
}
