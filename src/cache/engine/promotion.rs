//! The order in which waiters get leases.
//!
//! Each key puts only its oldest waiter next up with its guard, and the guards take turns. A key or
//! a guard that cannot go on drops out until whatever held it changes. So a promotion costs a
//! logarithm, however many calls are blocked.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use super::Engine;
use super::admission::Scope;
use super::agenda::Task;
use super::waiters::Waiter;
use crate::cache::guard::GuardId;
use crate::cache::reply::{Reply, Status};
use crate::cache::time::Millis;
use crate::cache::token::Ticket;

#[derive(Default)]
pub struct Turns {
    /// Guards that may have a waiter to promote.
    contenders: BTreeSet<GuardId>,
    /// Those of them that may have one who needs no seat.
    nested_contenders: BTreeSet<GuardId>,
    last: GuardId,
}

impl Turns {
    fn next(&self, only_nested: bool) -> Option<GuardId> {
        let guards = match only_nested {
            true => &self.nested_contenders,
            false => &self.contenders,
        };
        let later = guards.range((Excluded(self.last), Unbounded)).next();
        later.or(guards.first()).copied()
    }

    fn drop_out(&mut self, guard: GuardId, only_nested: bool) {
        self.nested_contenders.remove(&guard);
        if !only_nested {
            self.contenders.remove(&guard);
        }
    }
}

impl Engine {
    pub(super) fn put_next_up(&mut self, oldest: Ticket, oldest_nested: Option<Ticket>) {
        let Some(guard) = self.waiters.get(&oldest).map(|waiter| waiter.loader.guard) else {
            return;
        };
        let activity = &mut self.guards[guard].activity;
        activity.next_up.insert(oldest);
        activity.next_up_nested.extend(oldest_nested);
        self.contend(guard);
    }

    pub(super) fn contend(&mut self, guard: GuardId) {
        let guard = &self.guards[guard];
        let nested = !guard.activity.next_up_nested.is_empty();
        if nested {
            self.turns.nested_contenders.insert(guard.id);
        }
        if nested || !guard.activity.next_up.is_empty() {
            self.turns.contenders.insert(guard.id);
        }
    }

    /// Hands out every lease that has become possible.
    pub(super) fn promote_waiters(&mut self, now: Millis) {
        self.agenda.rate_allows_at = None;
        while !self.turns.contenders.is_empty() && !self.tables_are_full() {
            let only_nested = !self.has_free_seat(Scope::All);
            let Some(guard) = self.turns.next(only_nested) else {
                return;
            };
            let Some(ticket) = self.next_to_promote(guard, only_nested, now) else {
                self.turns.drop_out(guard, only_nested);
                continue;
            };
            let allowed_at = self.rate_allows_at(Scope::All, now);
            if now < allowed_at {
                self.agenda.rate_allows_at = Some(allowed_at);
                return;
            }
            self.turns.last = guard;
            self.promote(ticket, now);
        }
    }

    fn promote(&mut self, ticket: Ticket, now: Millis) {
        if let Some(Waiter { place, loader, .. }) = self.remove_waiter(ticket) {
            let reply = Reply {
                status: Status::Lock,
                number: self.grant(place.at(), loader, None, now),
            };
            self.answer(loader, reply, None);
            self.update_flight(place.at(), now);
        }
    }

    /// The guard's oldest waiter whom neither its key nor the guard's own limits hold back.
    fn next_to_promote(
        &mut self,
        guard: GuardId,
        only_nested: bool,
        now: Millis,
    ) -> Option<Ticket> {
        if !self.guards.exists(guard) {
            return None;
        }
        let seat_is_free = !only_nested && self.has_free_seat(Scope::Own(guard));
        let ticket = loop {
            let activity = &self.guards[guard].activity;
            let seated = activity.next_up.first().filter(|_| seat_is_free);
            let candidates = seated.into_iter().chain(activity.next_up_nested.first());
            let ticket = *candidates.min()?;
            let waiter = self.waiters.get(&ticket)?;
            match self.obstacle_on_key(waiter.place.at(), waiter.loader, now) {
                None => break ticket,
                Some(_) => self.guards[guard].activity.pass_over(ticket),
            }
        };
        let allowed_at = self.rate_allows_at(Scope::Own(guard), now);
        if now < allowed_at {
            self.agenda.book(allowed_at, Task::Contend(guard));
            return None;
        }
        Some(ticket)
    }
}
