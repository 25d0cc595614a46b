//! How blocked calls begin and end.

use std::rc::Rc;

use super::Engine;
use super::obstacle::Obstacle;
use crate::cache::admission::Scope;
use crate::cache::agenda::Task;
use crate::cache::flights::FlightId;
use crate::cache::guard::GuardId;
use crate::cache::key::OwnedKey;
use crate::cache::reply::{Answer, Reply, Status};
use crate::cache::time::{Millis, SECOND};
use crate::cache::token::Ticket;
use crate::cache::waiters::{Loader, Waiter};

impl Engine {
    pub(super) fn block(
        &mut self,
        id: FlightId,
        loader: Loader,
        deadline: Millis,
        now: Millis,
    ) -> Ticket {
        let (ticket, flight) = (self.tokens.issue(), &mut self.flights[id]);
        // In whole seconds, so that a crowd changes the key's expiry once and not once each.
        let needed_until = deadline + loader.lease + self.guards[flight.guard].settings.grace;
        let needed_until = needed_until.next_multiple_of(SECOND);
        if flight.waiters.is_empty() || needed_until > flight.waiters_need_until {
            flight.waiters_need_until = needed_until;
        }
        flight.waiters.insert(ticket);
        let holds_seats = self.loads.any_run_on(loader.client);
        if loader.nested || holds_seats {
            flight.nested_waiters.insert(ticket);
        }
        let waiter = Waiter {
            flight: id,
            guard: flight.guard,
            loader,
            holds_seats,
            blocked_at: now,
            deadline,
        };
        self.waiters.add(ticket, waiter);
        self.agenda.book(deadline, Task::Deadline(ticket));
        self.agenda.tidy_soon(now);
        ticket
    }

    fn remove_waiter(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.waiters.remove(ticket)?;
        self.agenda.cancel(waiter.deadline, Task::Deadline(ticket));
        let flight = &mut self.flights[waiter.flight];
        flight.waiters.remove(&ticket);
        flight.nested_waiters.remove(&ticket);
        Some(waiter)
    }

    fn answer(&mut self, waiter: Waiter, reply: Reply, value: Option<Rc<[u8]>>) {
        self.stats.count_reply(waiter.guard, reply.status);
        self.outbox.answers.push(Answer {
            client: waiter.loader.client,
            reply,
            value,
        });
    }

    /// Gives one reply to the key's waiters, from the oldest on, for as long as `is_meant` holds.
    pub(super) fn answer_waiters(
        &mut self,
        flight: FlightId,
        (reply, value): (Reply, Option<&[u8]>),
        is_meant: impl Fn(Ticket, &Waiter) -> bool,
    ) {
        let mut shared = None;
        while let Some(&ticket) = self.flights[flight].waiters.first()
            && self
                .waiters
                .get(ticket)
                .is_some_and(|waiter| is_meant(ticket, waiter))
            && let Some(waiter) = self.remove_waiter(ticket)
        {
            let value = shared.get_or_insert_with(|| value.map(Rc::from));
            self.answer(waiter, reply, value.clone());
        }
    }

    /// Ends a wait with the reply that a call which cannot block would get now.
    pub(super) fn time_out(&mut self, ticket: Ticket, now: Millis) {
        let Some(waiter) = self.remove_waiter(ticket) else {
            return;
        };
        let reply = match self.obstacle(self.target(waiter.flight), waiter.loader, now) {
            Some(obstacle) => self.retry_reply(obstacle, waiter.guard, now),
            None => Reply::ASK_AGAIN,
        };
        self.answer(waiter, reply, None);
    }

    /// The caller has gone or was unblocked by the server. Its answer comes out like any other.
    pub fn end_wait(&mut self, ticket: Ticket, now: Millis) {
        self.time_out(ticket, now);
        self.catch_up(now);
    }

    /// Gives a lease to the waiter whose turn it is, if one can have it. False if no wait has ended.
    pub(super) fn promote_next(&mut self, now: Millis) -> bool {
        while !self.tables_are_full() {
            let only_nested = !self.admission.has_free_seat(Scope::All, &self.guards);
            let Some(guard) = self.waiters.whose_turn(only_nested) else {
                break;
            };
            let Some(ticket) = self.next_of_guard(guard, only_nested, now) else {
                self.waiters.drop_out(guard, only_nested);
                continue;
            };
            if self.would_wait_for_own_seat(ticket, now) {
                self.time_out(ticket, now);
                return true;
            }
            let allowed_at = self.admission.rate_allows_at(Scope::All, &self.guards, now);
            if now < allowed_at {
                self.agenda.book(allowed_at, Task::Contend(guard));
                break;
            }
            self.waiters.served(guard);
            if let Some(waiter) = self.remove_waiter(ticket) {
                let (status, number) =
                    (Status::Lock, self.grant(waiter.flight, waiter.loader, now));
                self.answer(waiter, Reply { status, number }, None);
                return true;
            }
        }
        false
    }

    fn would_wait_for_own_seat(&mut self, ticket: Ticket, now: Millis) -> bool {
        let holder = self.waiters.get(ticket).filter(|waiter| waiter.holds_seats);
        holder.copied().is_some_and(|waiter| {
            let obstacle = self.obstacle(self.target(waiter.flight), waiter.loader, now);
            matches!(obstacle, Some(Obstacle::NoSeat(_) | Obstacle::Crowded))
        })
    }

    /// The guard's oldest waiter whom neither its key nor the guard's own limits hold back.
    fn next_of_guard(&mut self, guard: GuardId, only_nested: bool, now: Millis) -> Option<Ticket> {
        let own = Scope::Own(guard);
        let only_nested = only_nested || !self.admission.has_free_seat(own, &self.guards);
        let ticket = loop {
            let (ticket, waiter) = self.waiters.oldest_nominee(guard, only_nested)?;
            match self.obstacle_on_key(self.target(waiter.flight), waiter.loader, now) {
                None => break ticket,
                Some(Obstacle::Crowded) if waiter.holds_seats => return Some(ticket),
                Some(_) => self.waiters.pass_over(guard, ticket),
            }
        };
        let allowed_at = self.admission.rate_allows_at(own, &self.guards, now);
        if now < allowed_at {
            self.agenda.book(allowed_at, Task::Contend(guard));
            return None;
        }
        Some(ticket)
    }

    pub fn awaited_keys(&self) -> Vec<OwnedKey> {
        let awaited = self.waiters.flights().into_iter();
        awaited
            .map(|flight| self.flights[flight].key.clone())
            .collect()
    }
}
