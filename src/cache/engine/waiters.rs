//! Blocked calls: how each begins and ends.

use std::rc::Rc;

use super::Engine;
use super::agenda::Task;
use super::hashed::{At, Hashed};
use super::loads::Loader;
use crate::cache::reply::{Answer, Reply};
use crate::cache::slot::Place;
use crate::cache::time::{Millis, SECOND};
use crate::cache::token::Ticket;

pub struct Waiter {
    pub place: Hashed<Place>,
    pub loader: Loader,
    deadline: Millis,
}

impl Engine {
    pub(super) fn block(
        &mut self,
        at: At<'_>,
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

    pub(super) fn remove_waiter(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiters.remove(&ticket)?;
        self.agenda.cancel(waiter.deadline, Task::Deadline(ticket));
        self.guards[waiter.loader.guard]
            .activity
            .remove_waiter(ticket);
        self.total.waiters -= 1;
        let flight = self.flights.get_mut(&waiter.place)?;
        flight.waiters.remove(&ticket);
        flight.nested_waiters.remove(&ticket);
        Some(waiter)
    }

    pub(super) fn answer(&mut self, loader: Loader, reply: Reply, value: Option<Rc<[u8]>>) {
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
        at: At<'_>,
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
        let reply = match self.obstacle(place.at(), loader, None, now) {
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

    /// After a change to the guards, moves each waiter to the guard that now covers its key.
    pub(super) fn regroup_waiters(&mut self, now: Millis) {
        for (ticket, waiter) in &mut self.waiters {
            let guard = self.guards.find(waiter.place.at().key).guard;
            let former = std::mem::replace(&mut waiter.loader.guard, guard);
            if self.guards.exists(former) {
                self.guards[former].activity.remove_waiter(*ticket);
            }
            self.guards[guard].activity.load.waiters += 1;
        }
        for place in self.awaited_keys() {
            self.update_flight(self.hashed(place.at()), now);
        }
    }

    pub fn awaited_keys(&self) -> Vec<Place> {
        let oldest_of_key = self.waiters.iter().filter(|(ticket, waiter)| {
            let flight = self.flights.get(&waiter.place);
            flight.is_some_and(|flight| flight.waiters.first() == Some(ticket))
        });
        oldest_of_key.map(|(_, w)| w.place.to_plain()).collect()
    }
}
