//! What is under way for one key.

use std::collections::BTreeSet;

use super::Engine;
use super::agenda::Task;
use super::hashed::At;
use crate::cache::slot::ClientId;
use crate::cache::time::Millis;
use crate::cache::token::{Ticket, Token};

#[derive(Clone, Copy)]
pub struct Lease {
    pub token: Token,
    pub client: ClientId,
    pub granted_at: Millis,
    pub until: Millis,
}

#[derive(Default)]
pub struct Flight {
    /// The key's entry was marked as tracked for this flight.
    pub attached: bool,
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
    reopens_at: Millis,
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
}

impl Engine {
    /// Follows up any change to a flight: queues its waiters, books its next look, or drops it.
    pub(super) fn update_flight(&mut self, at: At<'_>, now: Millis) {
        let cooldown_end = self.cooldown_end(at);
        let Some((place, flight)) = self.flights.get_key_value_mut(&at) else {
            return;
        };
        if flight.attached && flight.needs_entry_until(now).is_none() {
            flight.attached = false;
            self.to_revisit.push(place.to_plain());
        }
        let awaited = if flight.waiters.is_empty() {
            0
        } else {
            cooldown_end
        };
        let held_until = flight.backoff_until.max(awaited);
        let reopens_at = if now < held_until { held_until } else { 0 };
        if reopens_at != flight.reopens_at {
            let task = Task::Reopen(place.clone());
            self.agenda.cancel(flight.reopens_at, task.clone());
            if reopens_at > 0 {
                self.agenda.book(reopens_at, task);
            }
            flight.reopens_at = reopens_at;
        }
        if let Some(&oldest) = flight.waiters.first() {
            let oldest_nested = flight.nested_waiters.first().copied();
            self.put_next_up(oldest, oldest_nested);
        } else if flight.tokens == 0 && reopens_at == 0 {
            self.flights.remove(&at);
        }
    }
}
