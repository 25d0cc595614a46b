//! Blocked calls, and the order in which they get leases.
//!
//! Each key puts only its oldest waiter next up with its guard, and the guards take turns. So a
//! promotion costs a logarithm, however many calls are blocked.

use std::ops::Bound::{Excluded, Unbounded};
use std::rc::Rc;

use smallvec::SmallVec;

use super::Engine;
use super::agenda::Task;
use super::loads::{Batch, Loader};
use crate::cache::guard::GuardId;
use crate::cache::reply::{Answer, Reply, Status};
use crate::cache::slot::{KeyRef, Place};
use crate::cache::time::{Millis, SECOND};
use crate::cache::token::Ticket;

pub struct Waiter {
    pub place: Place,
    pub loader: Loader,
    deadline: Millis,
}

impl Engine {
    pub(super) fn block(
        &mut self,
        at: KeyRef<'_>,
        loader: Loader,
        deadline: Millis,
        now: Millis,
    ) -> Ticket {
        let ticket = self.tokens.issue(now);
        let place = self.place_of(at);
        let flight = self.flights.entry(place.clone()).or_default();
        let activity = &mut self.guards[loader.guard].activity;
        activity.load.waiters += 1;
        self.total.waiters += 1;
        // In whole seconds, so that a crowd changes the key's expiry once and not once each.
        let needed_until = deadline + loader.lease + self.guards[loader.guard].settings.grace;
        let needed_until = needed_until.next_multiple_of(SECOND);
        if flight.waiters.is_empty() || needed_until > flight.waiters_need_until {
            flight.waiters_need_until = needed_until;
        }
        flight.waiters.insert(ticket);
        if loader.nested {
            flight.nested_waiters.insert(ticket);
        }
        self.agenda.book(deadline, Task::Deadline(ticket));
        self.agenda.tidy_soon(now);
        let waiter = Waiter {
            place,
            loader,
            deadline,
        };
        self.waiters.insert(ticket, waiter);
        ticket
    }

    fn remove_waiter(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiters.remove(&ticket)?;
        self.agenda.cancel(waiter.deadline, Task::Deadline(ticket));
        let activity = &mut self.guards[waiter.loader.guard].activity;
        activity.next_up.remove(&ticket);
        activity.next_up_nested.remove(&ticket);
        activity.load.waiters -= 1;
        self.total.waiters -= 1;
        let flight = self.flights.get_mut(&waiter.place)?;
        flight.waiters.remove(&ticket);
        flight.nested_waiters.remove(&ticket);
        Some(waiter)
    }

    fn answer(&mut self, loader: Loader, reply: Reply, value: Option<Rc<[u8]>>) {
        let counters = &mut self.guards[loader.guard].activity.counters;
        counters.count_reply(reply.status);
        self.answers.push(Answer {
            client: loader.client,
            reply,
            value,
        });
    }

    /// Gives one reply to every call that blocked on this key before `before`.
    pub(super) fn answer_waiters(
        &mut self,
        at: KeyRef<'_>,
        before: Ticket,
        reply: Reply,
        value: Option<&[u8]>,
    ) {
        let Some(flight) = self.flights.get(&at).filter(|f| !f.waiters.is_empty()) else {
            return;
        };
        let tickets: Vec<Ticket> = flight.waiters.range(..before).copied().collect();
        let value = value.map(Rc::from);
        for ticket in tickets {
            if let Some(waiter) = self.remove_waiter(ticket) {
                self.answer(waiter.loader, reply, value.clone());
            }
        }
    }

    /// Ends a wait with the reply that a call which cannot block would get now.
    pub(super) fn time_out(&mut self, ticket: Ticket, now: Millis) {
        let Some(Waiter { place, loader, .. }) = self.remove_waiter(ticket) else {
            return;
        };
        let reply = match self.obstacle(place.at(), loader, &Batch::default(), now) {
            Some(obstacle) => self.retry_reply(obstacle, loader.guard, now),
            None => Reply::ASK_AGAIN,
        };
        self.answer(loader, reply, None);
        self.update_flight(place.at(), now);
    }

    /// The caller has gone or was unblocked by the server. Its answer comes out like any other.
    pub fn end_wait(&mut self, ticket: Ticket, now: Millis) {
        self.time_out(ticket, now);
        self.advance(now);
        self.promote_waiters(now);
    }

    pub(super) fn put_next_up(&mut self, oldest: Ticket, oldest_nested: Option<Ticket>) {
        let Some(guard) = self.waiters.get(&oldest).map(|waiter| waiter.loader.guard) else {
            return;
        };
        let activity = &mut self.guards[guard].activity;
        activity.next_up.insert(oldest);
        activity.next_up_nested.extend(oldest_nested);
        self.contenders.insert(guard);
    }

    /// Hands out every lease that has become possible, one guard after the other.
    pub(super) fn promote_waiters(&mut self, now: Millis) {
        self.agenda.rate_allows_at = None;
        if self.contenders.is_empty() {
            return;
        }
        let later = self
            .contenders
            .range((Excluded(self.last_served), Unbounded));
        let earlier = self.contenders.range(..=self.last_served);
        let mut round: SmallVec<[GuardId; 8]> = later.chain(earlier).copied().collect();
        while !round.is_empty() {
            round.retain(|&mut guard| self.promote_one(guard, now));
        }
    }

    fn promote_one(&mut self, guard: GuardId, now: Millis) -> bool {
        let Some(ticket) = self.next_to_promote(guard, now) else {
            return false;
        };
        let Some(Waiter { place, loader, .. }) = self.remove_waiter(ticket) else {
            return false;
        };
        let reply = Reply {
            status: Status::Lock,
            number: self.grant(place.at(), loader, &mut Batch::default(), now),
        };
        self.answer(loader, reply, None);
        self.update_flight(place.at(), now);
        self.last_served = guard;
        true
    }

    fn next_to_promote(&mut self, guard: GuardId, now: Millis) -> Option<Ticket> {
        if self.tables_are_full() {
            return None;
        }
        let has_free_seat = self.has_free_seat(guard);
        let ticket = loop {
            let activity = &self.guards[guard].activity;
            if activity.next_up.is_empty() && activity.next_up_nested.is_empty() {
                self.contenders.remove(&guard);
            }
            let seated = activity.next_up.first().filter(|_| has_free_seat);
            let candidates = seated.into_iter().chain(activity.next_up_nested.first());
            let ticket = *candidates.min()?;
            let waiter = self.waiters.get(&ticket)?;
            match self.obstacle_on_key(waiter.place.at(), waiter.loader, now) {
                None => break ticket,
                // The next change to its key puts it up again.
                Some(_) => {
                    let activity = &mut self.guards[guard].activity;
                    activity.next_up.remove(&ticket);
                    activity.next_up_nested.remove(&ticket);
                }
            }
        };
        let allowed_at = self.rate_allows_at(guard, now);
        if now < allowed_at {
            let earliest = self.agenda.rate_allows_at.get_or_insert(allowed_at);
            *earliest = allowed_at.min(*earliest);
            return None;
        }
        Some(ticket)
    }

    /// After a change to the guards, moves each waiter to the guard that now covers its key.
    pub(super) fn regroup_waiters(&mut self, now: Millis) {
        for guard in std::mem::take(&mut self.contenders) {
            let activity = &mut self.guards[guard].activity;
            activity.next_up.clear();
            activity.next_up_nested.clear();
        }
        for waiter in self.waiters.values_mut() {
            let guard = self.guards.find(waiter.place.at().key).guard;
            let former = std::mem::replace(&mut waiter.loader.guard, guard);
            if self.guards.exists(former) {
                self.guards[former].activity.load.waiters -= 1;
            }
            self.guards[guard].activity.load.waiters += 1;
        }
        for place in self.awaited_keys() {
            self.update_flight(place.at(), now);
        }
    }

    pub fn awaited_keys(&self) -> Vec<Place> {
        let oldest_of_key = self.waiters.iter().filter(|(ticket, waiter)| {
            let flight = self.flights.get(&waiter.place);
            flight.is_some_and(|flight| flight.waiters.first() == Some(ticket))
        });
        oldest_of_key.map(|(_, w)| w.place.clone()).collect()
    }
}
