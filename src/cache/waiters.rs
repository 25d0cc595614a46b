//! Blocked calls, and the order in which they get leases.
//!
//! Each key nominates only its oldest waiter to its guard, and the guards take turns. A key or a
//! guard that cannot go on drops out until whatever held it changes. So a promotion costs a
//! logarithm, however many calls are blocked.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::checks::Check;
use super::flights::FlightId;
use super::guard::{GuardId, PerGuard};
use super::key::ClientId;
use super::request::BatchId;
use super::time::Millis;
use super::token::Ticket;

/// Who wants a lease, and on what terms.
#[derive(Clone, Copy)]
pub struct Loader {
    pub client: ClientId,
    pub lease: Millis,
    pub nested: bool,
    pub batch: Option<BatchId>,
    pub check: Option<Check>,
}

#[derive(Clone, Copy)]
pub struct Waiter {
    pub flight: FlightId,
    pub guard: GuardId,
    pub loader: Loader,
    /// Its connection has running loads, which it cannot finish while it is blocked.
    pub holds_seats: bool,
    pub blocked_at: Millis,
    pub deadline: Millis,
}

#[derive(Default)]
struct Queue {
    waiters: u64,
    nominees: BTreeSet<Ticket>,
    /// Each key's oldest waiter among those who never wait for a seat, such as `NESTED` ones.
    nested_nominees: BTreeSet<Ticket>,
}

#[derive(Default)]
pub struct Waiters {
    by_ticket: BTreeMap<Ticket, Waiter>,
    queues: PerGuard<Queue>,
    /// Guards that may have a waiter to promote.
    contenders: BTreeSet<GuardId>,
    /// Those of them that may have a `NESTED` one.
    nested_contenders: BTreeSet<GuardId>,
    last_served: GuardId,
}

impl Waiters {
    pub fn get(&self, ticket: Ticket) -> Option<&Waiter> {
        self.by_ticket.get(&ticket)
    }

    pub fn len(&self) -> u64 {
        self.by_ticket.len() as u64
    }

    pub fn count_of(&self, guard: GuardId) -> u64 {
        self.queues[guard].waiters
    }

    pub fn flights(&self) -> BTreeSet<FlightId> {
        self.by_ticket
            .values()
            .map(|waiter| waiter.flight)
            .collect()
    }

    pub fn add(&mut self, ticket: Ticket, waiter: Waiter) {
        self.queues[waiter.guard].waiters += 1;
        self.by_ticket.insert(ticket, waiter);
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.by_ticket.remove(&ticket)?;
        self.pass_over(waiter.guard, ticket);
        self.queues[waiter.guard].waiters -= 1;
        Some(waiter)
    }

    pub fn move_to(&mut self, ticket: Ticket, guard: GuardId) {
        if let Some(waiter) = self.remove(ticket) {
            self.add(ticket, Waiter { guard, ..waiter });
        }
    }

    pub fn guard_added(&mut self, guard: GuardId) {
        self.queues.reset(guard);
    }

    pub fn nominate(&mut self, guard: GuardId, oldest: Ticket, oldest_nested: Option<Ticket>) {
        let queue = &mut self.queues[guard];
        queue.nominees.insert(oldest);
        queue.nested_nominees.extend(oldest_nested);
        self.contend(guard);
    }

    /// Its key holds this waiter back, and will nominate it again when that changes.
    pub fn pass_over(&mut self, guard: GuardId, ticket: Ticket) {
        self.queues[guard].nominees.remove(&ticket);
        self.queues[guard].nested_nominees.remove(&ticket);
    }

    /// Something has changed that may let one of the guard's waiters go on.
    #[inline]
    pub fn contend(&mut self, guard: GuardId) {
        let queue = &self.queues[guard];
        let nested = !queue.nested_nominees.is_empty();
        if nested {
            self.nested_contenders.insert(guard);
        }
        if nested || !queue.nominees.is_empty() {
            self.contenders.insert(guard);
        }
    }

    #[inline]
    pub fn any_contend(&self) -> bool {
        !self.contenders.is_empty()
    }

    pub fn whose_turn(&self, only_nested: bool) -> Option<GuardId> {
        let guards = match only_nested {
            true => &self.nested_contenders,
            false => &self.contenders,
        };
        let later = guards.range((Excluded(self.last_served), Unbounded)).next();
        later.or(guards.first()).copied()
    }

    pub fn served(&mut self, guard: GuardId) {
        self.last_served = guard;
    }

    pub fn drop_out(&mut self, guard: GuardId, only_nested: bool) {
        self.nested_contenders.remove(&guard);
        if !only_nested {
            self.contenders.remove(&guard);
        }
    }

    pub fn oldest_nominee(&self, guard: GuardId, only_nested: bool) -> Option<(Ticket, Waiter)> {
        let queue = &self.queues[guard];
        let seated = queue.nominees.first().filter(|_| !only_nested);
        let ticket = *seated
            .into_iter()
            .chain(queue.nested_nominees.first())
            .min()?;
        Some((ticket, *self.get(ticket)?))
    }

    pub fn check_invariants(&self) {
        debug_assert_eq!(
            self.len(),
            self.queues.values().map(|queue| queue.waiters).sum::<u64>()
        );
        debug_assert!(self.nested_contenders.is_subset(&self.contenders));
        for queue in self.queues.values() {
            let mut nominees = queue.nominees.iter().chain(&queue.nested_nominees);
            debug_assert!(nominees.all(|ticket| self.by_ticket.contains_key(ticket)));
        }
    }
}
