//! What is due when.

use std::collections::BTreeSet;

use super::flights::FlightId;
use super::guard::GuardId;
use super::key::ClientId;
use super::time::{Millis, SECOND};
use super::token::{Ticket, Token};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    /// Its lease lapses, or its grace ends.
    Load(Token),
    /// Its back-off or cool-down ends.
    Reopen(FlightId),
    /// A rate lets one of the guard's waiters through.
    Contend(GuardId),
    Deadline(Ticket),
    /// The closed connection has lapsed loads that are yet to be abandoned.
    Abandon(ClientId),
    /// Memory is given back, even if no more traffic comes.
    Tidy,
}

/// Bounds the list of unbooked loads, and the time that booking it takes.
const MAX_UNBOOKED: usize = 4096;

#[derive(Default)]
pub struct Agenda {
    tasks: BTreeSet<(Millis, Task)>,
    /// The latest loads, ended or not. Most end long before they are due, and sorting each of them
    /// into `tasks` would be wasted.
    unbooked: Vec<Token>,
    /// None of them is due before this.
    book_at: Option<Millis>,
    tidy_is_booked: bool,
}

impl Agenda {
    pub fn book(&mut self, due: Millis, task: Task) {
        self.tasks.insert((due, task));
    }

    pub fn cancel(&mut self, due: Millis, task: Task) {
        self.tasks.remove(&(due, task));
    }

    #[inline]
    pub fn tidy_soon(&mut self, now: Millis) {
        if !std::mem::replace(&mut self.tidy_is_booked, true) {
            self.book(now + SECOND, Task::Tidy);
        }
    }

    /// `due_of` says when a load is due, or `None` if it has ended.
    pub fn book_load(
        &mut self,
        token: Token,
        due: Millis,
        due_of: impl Fn(Token) -> Option<Millis>,
    ) {
        if self.unbooked.len() == MAX_UNBOOKED {
            self.book_oldest_loads(MAX_UNBOOKED / 2, due_of);
        }
        self.unbooked.push(token);
        self.book_at = Some(self.book_at.map_or(due, |at| at.min(due)));
    }

    #[cold]
    fn book_oldest_loads(&mut self, count: usize, due_of: impl Fn(Token) -> Option<Millis>) {
        let oldest = self.unbooked.drain(..count);
        let running = oldest.filter_map(|token| Some((due_of(token)?, Task::Load(token))));
        self.tasks.extend(running);
    }

    #[inline]
    pub fn next_due(&self) -> Option<Millis> {
        let task = self.tasks.first().map(|(due, _)| *due);
        task.into_iter().chain(self.book_at).min()
    }

    pub fn pop_due(
        &mut self,
        now: Millis,
        due_of: impl Fn(Token) -> Option<Millis>,
    ) -> Option<Task> {
        let first = self.tasks.first().filter(|(due, _)| *due <= now);
        let tidying = matches!(first, Some((_, Task::Tidy)));
        if self.book_at.take_if(|at| *at <= now || tidying).is_some() {
            self.book_oldest_loads(self.unbooked.len(), due_of);
            self.unbooked = Vec::new();
        }
        self.tasks.first().filter(|(due, _)| *due <= now)?;
        let (_, task) = self.tasks.pop_first()?;
        self.tidy_is_booked &= task != Task::Tidy;
        Some(task)
    }
}
