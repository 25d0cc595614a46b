//! What is under way for each key: its tokens, its waiters and its back-off.
//!
//! A key has a flight only while it has one of these. Whoever changes a flight puts it on a list by
//! doing so, and the engine reviews that list before it returns.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use slab::Slab;

use super::entry::Stamp;
use super::guard::GuardId;
use super::key::{ClientId, Key, OwnedKey};
use super::time::Millis;
use super::token::{Ticket, Token};

/// What a flight takes in all tables, and its empty entry in the server, beside the key's name.
const FLIGHT_BYTES: u64 = 640;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FlightId(usize);

#[derive(Clone, Copy)]
pub struct Lease {
    pub token: Token,
    pub client: ClientId,
    pub granted_at: Millis,
    pub until: Millis,
    pub stamp: Stamp,
}

pub struct Flight {
    pub key: OwnedKey,
    pub hash: u64,
    pub guard: GuardId,
    /// The key's entry was marked as tracked for this flight.
    pub tracks_entry: bool,
    /// The latest lease, lapsed or not, until its token is voided or ends.
    pub lease: Option<Lease>,
    /// Tokens up to this one are void.
    voided_through: Token,
    valid_tokens: u32,
    valid_until: Millis,
    /// Tokens that have not ended, voided ones included, and those of them whose load runs.
    pub tokens: u32,
    pub running: u32,
    pub waiters: BTreeSet<Ticket>,
    pub nested_waiters: BTreeSet<Ticket>,
    /// Covers any lease that a waiter could be given, so that promotion need not touch the key.
    pub waiters_need_until: Millis,
    pub backoff_until: Millis,
    /// When the agenda will look at this flight again; 0 if it will not.
    pub reopens_at: Millis,
    awaits_review: bool,
}

impl Flight {
    pub fn live_lease(&self, now: Millis) -> Option<Lease> {
        self.lease.filter(|lease| now < lease.until)
    }

    pub fn is_valid(&self, token: Token) -> bool {
        token > self.voided_through
    }

    pub fn void(&mut self, last_issued: Token) {
        self.voided_through = last_issued;
        self.lease = None;
        self.valid_tokens = 0;
        self.valid_until = 0;
    }

    pub fn add_token(&mut self, lease: Lease, grace: Millis) {
        self.tokens += 1;
        self.running += 1;
        self.valid_tokens += 1;
        self.set_lease(lease, grace);
    }

    pub fn set_lease(&mut self, lease: Lease, grace: Millis) {
        let others = if self.valid_tokens > 1 {
            self.valid_until
        } else {
            0
        };
        self.valid_until = others.max(lease.until + grace);
        self.lease = Some(lease);
    }

    pub fn end_token(&mut self, token: Token) {
        self.tokens -= 1;
        self.valid_tokens -= u32::from(self.is_valid(token));
        self.lease.take_if(|lease| lease.token == token);
    }

    pub fn needs_entry_until(&self, now: Millis) -> Option<Millis> {
        let tokens = (self.valid_tokens > 0).then_some(self.valid_until);
        let waiters = (!self.waiters.is_empty()).then_some(self.waiters_need_until);
        let backoff = (now < self.backoff_until).then_some(self.backoff_until);
        tokens.max(waiters).max(backoff)
    }

    fn bytes(&self) -> u64 {
        FLIGHT_BYTES + 2 * self.key.key().name.len() as u64
    }
}

#[derive(Default)]
pub struct Flights {
    all: Slab<Flight>,
    by_key: HashTable<FlightId>,
    to_review: Vec<FlightId>,
    bytes: u64,
}

impl Flights {
    #[inline]
    pub fn find(&self, key: Key<'_>, hash: u64) -> Option<FlightId> {
        let found = self.by_key.find(hash, |id| self.all[id.0].key.key() == key);
        found.copied()
    }

    /// The key must not have one yet.
    pub fn open(&mut self, key: Key<'_>, hash: u64, guard: GuardId) -> FlightId {
        let id = FlightId(self.all.insert(Flight {
            key: key.into(),
            hash,
            guard,
            tracks_entry: false,
            lease: None,
            voided_through: 0,
            valid_tokens: 0,
            valid_until: 0,
            tokens: 0,
            running: 0,
            waiters: BTreeSet::new(),
            nested_waiters: BTreeSet::new(),
            waiters_need_until: 0,
            backoff_until: 0,
            reopens_at: 0,
            awaits_review: false,
        }));
        self.bytes += self.all[id.0].bytes();
        self.by_key
            .insert_unique(hash, id, |id| self.all[id.0].hash);
        id
    }

    /// Has the flight reviewed although nothing in it has changed.
    #[inline]
    pub fn touch(&mut self, id: FlightId) {
        if !std::mem::replace(&mut self.all[id.0].awaits_review, true) {
            self.to_review.push(id);
        }
    }

    #[inline]
    pub fn any_to_review(&self) -> bool {
        !self.to_review.is_empty()
    }

    /// Changes made through this do not put the flight on the list again.
    #[inline]
    pub fn next_to_review(&mut self) -> Option<(FlightId, &mut Flight)> {
        let id = self.to_review.pop()?;
        let flight = &mut self.all[id.0];
        flight.awaits_review = false;
        Some((id, flight))
    }

    /// Only for the flight that is under review.
    pub fn close(&mut self, id: FlightId) {
        let flight = self.all.remove(id.0);
        self.bytes -= flight.bytes();
        if let Ok(entry) = self.by_key.find_entry(flight.hash, |&other| other == id) {
            entry.remove();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (FlightId, &Flight)> {
        self.all.iter().map(|(id, flight)| (FlightId(id), flight))
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn shrink(&mut self) {
        if self.len() <= self.by_key.capacity() / 8 {
            self.all.shrink_to_fit();
            self.by_key.shrink_to_fit(|id| self.all[id.0].hash);
            self.to_review.shrink_to_fit();
        }
    }

    pub fn check_invariants(&self) {
        debug_assert_eq!(self.all.len(), self.by_key.len());
        debug_assert_eq!(self.bytes, self.iter().map(|(_, f)| f.bytes()).sum::<u64>());
        for (id, flight) in self.iter() {
            debug_assert_eq!(self.find(flight.key.key(), flight.hash), Some(id));
            debug_assert!(flight.running <= flight.tokens && flight.valid_tokens <= flight.tokens);
            debug_assert!(flight.nested_waiters.is_subset(&flight.waiters));
            let in_use = flight.tokens > 0 || !flight.waiters.is_empty() || flight.reopens_at > 0;
            debug_assert!(in_use || flight.awaits_review);
        }
    }
}

impl Index<FlightId> for Flights {
    type Output = Flight;

    #[inline]
    fn index(&self, id: FlightId) -> &Flight {
        &self.all[id.0]
    }
}

impl IndexMut<FlightId> for Flights {
    #[inline]
    fn index_mut(&mut self, id: FlightId) -> &mut Flight {
        self.touch(id);
        &mut self.all[id.0]
    }
}
