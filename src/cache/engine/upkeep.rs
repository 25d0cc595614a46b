//! Keeping up with the clock, and with what happens to keys outside our commands.

use super::Engine;
use crate::cache::agenda::Task;
use crate::cache::cooldown::Cooldowns;
use crate::cache::flights::FlightId;
use crate::cache::key::{Db, Key, OwnedKey};
use crate::cache::loads::Load;
use crate::cache::memory::Memory;
use crate::cache::reply::Reply;
use crate::cache::time::Millis;

/// What is left over waits for the next call, so that other clients are served in between.
const TASKS_AT_ONCE: usize = 1024;

impl Engine {
    /// Does what is due, and settles. Returns whether there was anything to do.
    #[inline]
    pub(super) fn catch_up(&mut self, now: Millis) -> bool {
        let any =
            self.flights.any_to_review() || self.agenda.next_due().is_some_and(|due| due <= now);
        if any {
            self.run_tasks(now);
            self.settle(now);
        }
        any
    }

    fn run_tasks(&mut self, now: Millis) {
        for _ in 0..TASKS_AT_ONCE {
            let due_of = |token| self.loads.get(token).map(Load::due);
            match self.agenda.pop_due(now, due_of) {
                Some(Task::Load(token)) => self.age_load(token),
                Some(Task::Reopen(flight)) => self.flights.touch(flight),
                Some(Task::Contend(guard)) => self.waiters.contend(guard),
                Some(Task::Deadline(ticket)) => self.time_out(ticket, now),
                Some(Task::Abandon(client)) => self.abandon_next(client, now),
                Some(Task::Tidy) => self.tidy(now),
                None => break,
            }
        }
    }

    /// Follows up every change to a flight, and hands out every lease that has become possible.
    pub(super) fn settle(&mut self, now: Millis) {
        self.outbox.has_news = true;
        loop {
            while self.review_next_flight(now) {}
            if !(self.waiters.any_contend() && self.promote_next(now)) {
                break;
            }
        }
    }

    /// Nominates the flight's oldest waiter, books its next look, or closes it.
    #[inline]
    fn review_next_flight(&mut self, now: Millis) -> bool {
        let Some((id, flight)) = self.flights.next_to_review() else {
            return false;
        };
        if flight.tracks_entry && flight.needs_entry_until(now).is_none() {
            flight.tracks_entry = false;
            self.outbox.to_revisit.push(flight.key.clone());
        }
        let oldest = flight.waiters.first().copied();
        let cooldown = oldest.map_or(0, |_| self.guards[flight.guard].settings.cooldown);
        let held_until = flight
            .backoff_until
            .max(self.cooldowns.end(flight.hash, cooldown));
        let reopens_at = if now < held_until { held_until } else { 0 };
        if reopens_at != flight.reopens_at {
            self.agenda.cancel(flight.reopens_at, Task::Reopen(id));
            if reopens_at > 0 {
                self.agenda.book(reopens_at, Task::Reopen(id));
            }
            flight.reopens_at = reopens_at;
        }
        if let Some(oldest) = oldest {
            let oldest_nested = flight.nested_waiters.first().copied();
            self.waiters.nominate(flight.guard, oldest, oldest_nested);
        } else if flight.tokens == 0 && reopens_at == 0 {
            self.flights.close(id);
        }
        true
    }

    fn tidy(&mut self, now: Millis) {
        self.nulls.forget_ended(now);
        self.cooldowns.forget_ended(now);
        self.flights.shrink();
        self.loads.shrink();
        self.admission.shrink();
        if !self.cooldowns.is_empty() || self.flights.len() > 0 || self.nulls.total() > 0 {
            self.agenda.tidy_soon(now);
        }
    }

    /// The timer has fired. Touches no key, so it is safe while writes are paused. If they are not,
    /// it returns keys for [`calls::revisit`](crate::cache::calls::revisit).
    pub fn wake(&mut self, may_write: bool, now: Millis) -> Vec<OwnedKey> {
        self.catch_up(now);
        self.outbox.has_news = true;
        let keys = &mut self.outbox.to_revisit;
        match keys.len().checked_sub(TASKS_AT_ONCE) {
            _ if !may_write => Vec::new(),
            Some(left_over) => keys.split_off(left_over),
            None => std::mem::take(keys),
        }
    }

    /// Has the timer look at an entry whose expiry may be wrong.
    pub fn revisit_soon(&mut self, key: Key<'_>) {
        self.outbox.to_revisit.push(key.into());
        self.outbox.has_news = true;
    }

    /// The entry that a flight belonged to has gone, and takes its tokens and back-off along.
    pub(super) fn detach(&mut self, id: FlightId) {
        if self.flights[id].tracks_entry {
            let flight = &mut self.flights[id];
            flight.void(self.tokens.last());
            (flight.tracks_entry, flight.backoff_until) = (false, 0);
            self.answer_waiters(id, (Reply::ASK_AGAIN, None), |_, _| true);
            self.outbox.has_news = true;
        }
    }

    /// A tracked entry has left its key.
    pub fn entry_left(&mut self, key: Key<'_>) {
        if let Some(flight) = self.flights.find(key, self.hasher.hash_one(key)) {
            self.detach(flight);
        }
    }

    /// The keys of these databases are gone or replaced. Their tokens are void, though the loads run on.
    pub fn forget_keys(&mut self, affected: impl Fn(Db) -> bool, now: Millis) {
        let flights: Vec<_> = self
            .flights
            .iter()
            .map(|(id, flight)| (id, flight.key.key().db))
            .collect();
        for (flight, db) in flights {
            // The end of all cool-downs may let waiters in other databases go on.
            self.flights.touch(flight);
            if affected(db) {
                self.detach(flight);
            }
        }
        self.nulls.drop_all();
        self.cooldowns = Cooldowns::default();
        self.checks.forget_ids();
        self.stamps.forget_keys();
        self.catch_up(now);
    }

    /// The node has loaded its data or changed its role, so it may have missed invalidations.
    pub fn take_charge(&mut self, now: Millis) {
        self.feeds.node_may_have_missed_writes();
        self.forget_history(now);
        self.forget_keys(|_| true, now);
    }

    /// Keys may have been invalidated elsewhere until now: `SNAPSHOT` and `SETTLE` assume that they were.
    pub fn forget_history(&mut self, now: Millis) {
        self.stamps.forget_history(now);
    }

    pub fn swap_databases(&mut self, dbs: [Db; 2], now: Millis) {
        if dbs[0] != dbs[1] {
            self.feeds.swapped(dbs);
            self.stamps.swap(dbs, &self.memory, now);
            self.forget_keys(|db| dbs.contains(&db), now);
        }
    }

    pub fn set_memory(&mut self, memory: Memory, now: Millis) {
        self.memory = memory;
        self.catch_up(now);
        self.settle(now);
    }
}
