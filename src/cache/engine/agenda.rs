//! What is due when.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use hashbrown::HashMap;

use super::Engine;
use super::hashed::Hashed;
use crate::cache::guard::GuardId;
use crate::cache::slot::Place;
use crate::cache::time::{Millis, SECOND};
use crate::cache::token::{Ticket, Token};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Its lease lapses, or its grace ends.
    Load(Token),
    /// Its back-off or cool-down ends.
    Reopen(Hashed<Place>),
    /// Its own rate lets a waiter through.
    Contend(GuardId),
    Deadline(Ticket),
}

/// Bounds the list of unbooked loads, and the time that booking it takes.
const MAX_UNBOOKED: usize = 4096;

#[derive(Default)]
pub struct Agenda {
    tasks: BTreeSet<(Millis, Task)>,
    /// The latest loads, ended or not. Most end long before they are due, so they are never booked.
    unbooked: Vec<Token>,
    /// None of them is due before this.
    book_at: Option<Millis>,
    /// When the rate of `*` will next let a waiter through.
    pub rate_allows_at: Option<Millis>,
    tidy_at: Option<Millis>,
    stirred: bool,
}

impl Agenda {
    pub fn book(&mut self, due: Millis, task: Task) {
        self.tasks.insert((due, task));
    }

    pub fn cancel(&mut self, due: Millis, task: Task) {
        self.tasks.remove(&(due, task));
    }

    /// Something took memory that must be given back even if no more traffic comes.
    pub fn tidy_soon(&mut self, now: Millis) {
        if self.tidy_at.is_none() {
            self.tidy_at = Some(now + SECOND);
            self.stirred = true;
        }
    }

    #[inline]
    pub fn take_stirred(&mut self) -> bool {
        std::mem::take(&mut self.stirred)
    }

    fn pop_due(&mut self, now: Millis) -> Option<Task> {
        self.tasks.first().filter(|(due, _)| *due <= now)?;
        self.tasks.pop_first().map(|(_, task)| task)
    }
}

impl Engine {
    /// When [`Self::advance`] next has work; `None` on an idle server.
    pub fn next_due(&self) -> Option<Millis> {
        let agenda = &self.agenda;
        if !self.to_revisit.is_empty() {
            return Some(0);
        }
        let task = agenda.tasks.first().map(|(due, _)| *due);
        let dues = [task, agenda.book_at, agenda.rate_allows_at, agenda.tidy_at];
        let earliest = dues.iter().fold(Millis::MAX, |earliest, due| {
            due.unwrap_or(earliest).min(earliest)
        });
        (earliest < Millis::MAX).then_some(earliest)
    }

    /// Does all that is due. Touches no key, so it is safe while writes are paused.
    pub fn advance(&mut self, now: Millis) {
        self.agenda.stirred = true;
        if self.agenda.book_at.is_some_and(|at| at <= now) {
            self.book_all_loads();
        }
        let mut moved = self.agenda.rate_allows_at.is_some_and(|at| at <= now);
        while let Some(task) = self.agenda.pop_due(now) {
            moved = true;
            match task {
                Task::Load(token) => self.age_load(token, now),
                Task::Reopen(place) => self.update_flight(place.at(), now),
                Task::Contend(guard) => self.contend(guard),
                Task::Deadline(ticket) => self.time_out(ticket, now),
            }
        }
        if moved {
            self.promote_waiters(now);
        }
        if self.agenda.tidy_at.take_if(|at| *at <= now).is_some() {
            self.tidy(now);
        }
    }

    pub(super) fn book_load_later(&mut self, token: Token, due: Millis) {
        if self.agenda.unbooked.len() == MAX_UNBOOKED {
            self.book_oldest_loads(MAX_UNBOOKED / 2);
        }
        self.agenda.unbooked.push(token);
        self.agenda.book_at = Some(self.agenda.book_at.map_or(due, |at| at.min(due)));
    }

    #[cold]
    fn book_oldest_loads(&mut self, count: usize) {
        for token in self.agenda.unbooked.drain(..count) {
            if let Some(load) = self.loads.get(&token) {
                self.agenda.tasks.insert((load.due(), Task::Load(token)));
            }
        }
    }

    fn book_all_loads(&mut self) {
        self.book_oldest_loads(self.agenda.unbooked.len());
        (self.agenda.unbooked, self.agenda.book_at) = (Vec::new(), None);
    }

    fn tidy(&mut self, now: Millis) {
        self.book_all_loads();
        self.nulls.forget_ended(now);
        self.cooldowns.forget_ended(now);
        self.recent_ids.forget_if_idle(now);
        shrink(&mut self.flights);
        shrink(&mut self.loads);
        shrink(&mut self.connections);
        shrink(&mut self.waiters);
        let forgotten = self.cooldowns.is_empty() && self.recent_ids.is_empty();
        if !(forgotten && self.flights.is_empty() && self.nulls.total() == 0) {
            self.agenda.tidy_soon(now);
        }
    }
}

fn shrink<K: Hash + Eq, V>(table: &mut HashMap<K, V, impl BuildHasher>) {
    if table.len() <= table.capacity() / 8 {
        table.shrink_to(table.len() * 2);
    }
}
