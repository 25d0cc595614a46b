//! A load from its grant to its end. [`Stage`] shows the way.

use super::Engine;
use super::visit::{Content, Visit};
use crate::cache::admission::Seat;
use crate::cache::agenda::Task;
use crate::cache::flights::{FlightId, Lease};
use crate::cache::guard::GuardId;
use crate::cache::key::{ClientId, Edit, Held, Key};
use crate::cache::loads::{Load, Stage};
use crate::cache::stats::Event;
use crate::cache::time::Millis;
use crate::cache::token::Token;
use crate::cache::waiters::Loader;

/// A load whose token has just ended.
pub(super) struct Ended {
    pub load: Load,
    pub was_valid: bool,
    pub was_running: bool,
}

impl Engine {
    pub(super) fn grant(&mut self, flight: FlightId, loader: Loader, now: Millis) -> Token {
        let (guard, hash) = (self.flights[flight].guard, self.flights[flight].hash);
        let settings = &self.guards[guard].settings;
        let batch = loader.batch.map(|id| (loader.client, id, guard));
        let lease = Lease {
            token: self.tokens.issue(),
            client: loader.client,
            granted_at: now,
            until: now + loader.lease,
            stamp: self.stamps.current(),
        };
        let load = Load {
            flight,
            client: loader.client,
            granted_at: now,
            lease_until: lease.until,
            grace: settings.grace,
            stamp: lease.stamp,
            check: loader.check,
            stage: Stage::Leased(self.admission.seat(guard, batch, &self.guards, now)),
        };
        self.flights[flight].add_token(lease, load.grace);
        if settings.cooldown > 0 {
            let per_generation = self.memory.cooldowns_per_generation();
            self.cooldowns
                .start(hash, now, settings.cooldown, per_generation);
        }
        if let Some(check) = loader.check {
            self.checks.started(guard, check, hash, now);
        }
        self.loads.start(lease.token, load);
        let due_of = |token| self.loads.get(token).map(Load::due);
        self.agenda.book_load(lease.token, lease.until, due_of);
        self.agenda.tidy_soon(now);
        lease.token
    }

    /// Ends the token if it was issued for this key.
    #[inline]
    pub(super) fn hand_back(&mut self, visit: &Visit<'_>, token: Token) -> Option<Ended> {
        self.end_load(token, |load| Some(load.flight) == visit.flight)
    }

    #[inline]
    fn end_load(&mut self, token: Token, is_meant: impl FnOnce(&Load) -> bool) -> Option<Ended> {
        let mut load = self.loads.end(token, is_meant)?;
        self.agenda.cancel(load.due(), Task::Load(token));
        let seat = load.take_seat();
        let was_running = seat.is_some();
        if let Some(seat) = seat {
            self.stop_running(load.flight, seat);
        }
        let flight = &mut self.flights[load.flight];
        flight.end_token(token);
        if let Some(check) = load.check {
            self.checks.ended(flight.guard, check);
        }
        Some(Ended {
            was_valid: flight.is_valid(token),
            was_running,
            load,
        })
    }

    fn stop_running(&mut self, flight: FlightId, seat: Seat) {
        self.flights[flight].running -= 1;
        if let Some(guard) = self.admission.leave(seat) {
            self.waiters.contend(guard);
        }
    }

    /// The load's lease has lapsed or, the second time, its grace has run out.
    pub(super) fn age_load(&mut self, token: Token) {
        let Some(load) = self.loads.get(token) else {
            return;
        };
        if !matches!(load.stage, Stage::Leased(_)) {
            self.end_load(token, |_| true);
            return;
        }
        let guard = self.flights[load.flight].guard;
        self.flights.touch(load.flight);
        self.agenda
            .book(load.lease_until + load.grace, Task::Load(token));
        self.stats.count(guard, Event::LapsedLease);
        self.admission.note_outcome(guard, false);
        if !self.loads.lapse(token) {
            self.abandon(token);
        }
    }

    /// Lapsed, and its connection has gone. Its token is kept only if it can still fill.
    fn abandon(&mut self, token: Token) {
        let Some(flight) = self.loads.get(token).map(|load| load.flight) else {
            return;
        };
        if !self.flights[flight].is_valid(token) {
            self.end_load(token, |_| true);
        } else if let Some(seat) = self.loads.abandon(token) {
            self.stop_running(flight, seat);
        }
    }

    /// One at a time, so that a connection with very many does not stall the server.
    pub(super) fn abandon_next(&mut self, client: ClientId, now: Millis) {
        if let Some(token) = self.loads.close_connection(client) {
            self.abandon(token);
            self.agenda.book(now, Task::Abandon(client));
        }
    }

    /// Loads whose lease has lapsed stop now, and the others when theirs does.
    pub fn client_gone(&mut self, client: ClientId, now: Millis) {
        self.abandon_next(client, now);
        self.catch_up(now);
    }

    /// The token never reached its waiter, who had gone by then: the next one need not wait it out.
    pub fn take_back(&mut self, token: Token, now: Millis) {
        self.end_load(token, |_| true);
        self.catch_up(now);
    }

    /// Ends the running loads of a guard, or under `*` all, that are at least this old.
    pub fn revoke(&mut self, guard: GuardId, older: Millis, now: Millis) -> usize {
        self.catch_up(now);
        let old = self
            .running_loads(guard)
            .filter(|(_, load)| load.granted_at + older <= now);
        let tokens: Vec<_> = old.map(|(token, _)| token).collect();
        for &token in &tokens {
            self.end_load(token, |_| true);
        }
        self.settle(now);
        tokens.len()
    }

    /// Of a guard, or under `*` all.
    pub(super) fn running_loads(&self, guard: GuardId) -> impl Iterator<Item = (Token, &Load)> {
        self.loads.iter().filter(move |(_, load)| {
            load.seat().is_some()
                && [GuardId::FALLBACK, self.flights[load.flight].guard].contains(&guard)
        })
    }

    /// The load failed. Returns whether the token was valid.
    pub(in crate::cache) fn unlock(
        &mut self,
        (key, held, expires_at): (Key<'_>, Held<'_>, Millis),
        token: Token,
        backoff: Millis,
        now: Millis,
    ) -> (bool, Edit<'static>) {
        let visit = self.begin(key, held, expires_at, now);
        let ended = self.hand_back(&visit, token);
        if let Some(ended) = &ended {
            // Back-offs outlive their tokens, and must leave room in the tables for loads.
            let has_room = self.flights.bytes() < self.memory.bytes_for_loads() / 2;
            let flight = &mut self.flights[ended.load.flight];
            self.admission.note_outcome(flight.guard, false);
            if ended.was_valid && backoff > 0 && has_room {
                flight.backoff_until = flight.backoff_until.max(now + backoff);
            }
        }
        let was_valid = ended.is_some_and(|ended| ended.was_valid);
        (was_valid, self.finish(&visit, Content::AsItIs))
    }

    /// Only a key's latest lease can be extended, and only while its load runs.
    pub(in crate::cache) fn extend(
        &mut self,
        (key, held, expires_at): (Key<'_>, Held<'_>, Millis),
        token: Token,
        duration: Millis,
        now: Millis,
    ) -> (bool, Edit<'static>) {
        let visit = self.begin(key, held, expires_at, now);
        let latest = visit.flight.and_then(|flight| self.flights[flight].lease);
        let latest = latest.filter(|lease| lease.token == token);
        let running = self.loads.get(token).filter(|load| load.seat().is_some());
        let (Some(lease), Some(load)) = (latest, running) else {
            return (false, Edit::Leave);
        };
        let until = now + duration;
        self.flights[load.flight].set_lease(Lease { until, ..lease }, load.grace);
        self.agenda.cancel(load.due(), Task::Load(token));
        self.agenda.book(until, Task::Load(token));
        self.loads.renew(token, until);
        (true, self.finish(&visit, Content::AsItIs))
    }
}
