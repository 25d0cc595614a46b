//! Changing guards, and how far each trusts its filter.

use super::Engine;
use crate::cache::guard::{Definition, GuardChange, GuardError, GuardId, Options, Pattern};
use crate::cache::key::Key;
use crate::cache::time::Millis;
use crate::filter::Trust;

impl Engine {
    /// Returns the guard as it now is, or `None` if it was so already.
    pub fn change_guard(
        &mut self,
        change: &GuardChange,
        now: Millis,
    ) -> Result<Option<Definition>, GuardError> {
        let Some(definition) = self.guards.preview(change) else {
            return Ok(None);
        };
        self.set_guard(definition.clone(), now)?;
        Ok(Some(definition))
    }

    pub fn set_guard(&mut self, definition: Definition, now: Millis) -> Result<(), GuardError> {
        self.catch_up(now);
        let (id, former) = self.guards.set(definition)?;
        match former.map(|former| former.settings.filter) {
            None => self.admit_guard(id),
            Some(filter) if filter != self.guards[id].settings.filter => {
                self.feeds.filter_changed(id, filter.is_some());
                self.checks.start_afresh(id);
                self.watch.start_afresh(id);
            }
            Some(_) => {}
        }
        self.regroup(now);
        Ok(())
    }

    fn admit_guard(&mut self, id: GuardId) {
        self.feeds.guard_added(&self.guards[id], &self.guards);
        self.admission.guard_added(id);
        self.waiters.guard_added(id);
        self.checks.guard_added(id);
        self.watch.start_afresh(id);
        self.stats.guard_added(id);
        self.nulls.drop_all();
    }

    /// False if there was no such guard.
    pub fn remove_guard(&mut self, pattern: &Pattern, now: Millis) -> Result<bool, GuardError> {
        self.catch_up(now);
        let Some(removed) = self.guards.remove(pattern)? else {
            return Ok(false);
        };
        self.feeds.guard_removed(&removed, &self.guards);
        self.stats.guard_removed(removed.id);
        self.nulls.drop_all();
        self.regroup(now);
        Ok(true)
    }

    /// Makes the guards exactly these. Guards that stay keep their counters.
    pub fn replace_guards(
        &mut self,
        definitions: Vec<Definition>,
        now: Millis,
    ) -> Result<(), GuardError> {
        let patterns = self
            .guards
            .iter()
            .map(|guard| guard.definition.pattern.clone());
        let is_gone = |pattern: &Pattern| definitions.iter().all(|kept| kept.pattern != *pattern);
        for pattern in patterns.filter(is_gone).collect::<Vec<_>>() {
            if pattern.is_fallback() {
                let options = Options::default();
                self.set_guard(Definition { pattern, options }, now)?;
            } else {
                self.remove_guard(&pattern, now)?;
            }
        }
        definitions
            .into_iter()
            .try_for_each(|definition| self.set_guard(definition, now))
    }

    /// Lets running loads and waiters go on under the guards that cover their keys now.
    fn regroup(&mut self, now: Millis) {
        let flights: Vec<_> = self.flights.iter().map(|(id, _)| id).collect();
        let mut any_moved = false;
        for id in flights {
            let flight = &mut self.flights[id];
            let guard = self.guards.find(flight.key.key().name).guard;
            if std::mem::replace(&mut flight.guard, guard) != guard {
                any_moved = true;
                flight
                    .waiters
                    .iter()
                    .for_each(|&ticket| self.waiters.move_to(ticket, guard));
            }
        }
        if any_moved {
            self.checks.forget_running();
        }
        for (_, load) in self.loads.iter() {
            if let Some(seat) = load.seat() {
                self.admission
                    .move_seat(seat, self.flights[load.flight].guard);
            }
        }
        self.settle(now);
    }

    /// For the commands on the filter in this key.
    pub fn trust(&self, filter: Key<'_>) -> Trust {
        let feeding = self.guards.with_filter(filter.name);
        let since = feeding
            .map(|guard| self.feeds.fed_since(guard.id, filter.db))
            .max();
        Trust {
            since: since.unwrap_or_else(|| self.feeds.unguarded_since(filter.db)),
            now: self.feeds.now(),
        }
    }

    /// In a cluster, a guard that has this key as its `FILTER`, if none would ever consult it.
    pub fn passes_over(&self, filter: &[u8]) -> Option<Pattern> {
        self.slots.as_ref()?;
        let guards = || self.guards.with_filter(filter);
        let passes_over = guards()
            .next()
            .filter(|_| !guards().any(|guard| guard.can_reach(filter)));
        passes_over.map(|guard| guard.definition.pattern.clone())
    }

    /// The filter in this key was declared complete.
    pub fn filter_sealed(&mut self, filter: &[u8]) {
        for guard in self.guards.with_filter(filter) {
            self.checks.start_afresh(guard.id);
        }
    }
}
