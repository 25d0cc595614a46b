//! Since when each filter has heard of every new row.
//!
//! Invalidations feed a guard's filter. One that arrives while its key belongs to another guard, or
//! while the guard names another filter, goes past it. So invalidations are numbered, each guard
//! remembers its latest, and a guard that takes keys over knows up to which number it has missed
//! them. A filter that was declared complete before that number is suspect.

use std::collections::BTreeMap;

use super::guard::{Guard, GuardId, Guards, PerGuard};
use super::key::Db;
use crate::filter::Moment;

#[derive(Clone, Copy, Default)]
struct Feed {
    /// The latest invalidation of a key that the guard covers now.
    latest: Moment,
    /// The latest one that its present filter did not get.
    missed: Moment,
}

#[derive(Default)]
pub struct Feeds {
    now: Moment,
    guards: PerGuard<Feed>,
    /// When the node last loaded its data or was promoted.
    node_missed: Moment,
    /// When each logical database last got another's keys.
    swapped: BTreeMap<Db, Moment>,
}

impl Feeds {
    pub fn now(&self) -> Moment {
        self.now
    }

    fn next_moment(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    #[inline]
    pub fn fed_since(&self, guard: GuardId, db: Db) -> Moment {
        self.guards[guard].missed.max(self.unguarded_since(db))
    }

    /// The same for a filter that no guard names.
    #[inline]
    pub fn unguarded_since(&self, db: Db) -> Moment {
        let swapped = self.swapped.get(&db).copied();
        self.node_missed.max(swapped.unwrap_or(0))
    }

    pub fn note_invalidation(&mut self, guard: GuardId) {
        self.guards[guard].latest = self.next_moment();
    }

    pub fn node_may_have_missed_writes(&mut self) {
        self.node_missed = self.next_moment();
    }

    pub fn swapped(&mut self, dbs: [Db; 2]) {
        let moment = self.next_moment();
        self.swapped.extend(dbs.map(|db| (db, moment)));
    }

    pub fn guard_added(&mut self, added: &Guard, guards: &Guards) {
        let former_owners = || guards.wider_than(&added.definition.pattern);
        let latest = former_owners().map(|guard| self.guards[guard.id].latest);
        let latest = latest.max().unwrap_or(0);
        self.guards.reset(added.id).latest = latest;
        let starves_a_filter = former_owners().any(|guard| guard.settings.filter.is_some());
        self.filter_changed(added.id, starves_a_filter);
    }

    /// A filter that loses its feed counts as having missed something at once.
    pub fn filter_changed(&mut self, guard: GuardId, starves_a_filter: bool) {
        self.guards[guard].missed = self.guards[guard].latest;
        if starves_a_filter {
            self.note_invalidation(guard);
        }
    }

    pub fn guard_removed(&mut self, removed: &Guard, guards: &Guards) {
        self.filter_changed(removed.id, removed.settings.filter.is_some());
        let former = self.guards[removed.id];
        for heir in guards.wider_than(&removed.definition.pattern) {
            let feed = &mut self.guards[heir.id];
            feed.latest = feed.latest.max(former.latest);
            feed.missed = feed.missed.max(former.missed);
        }
    }
}
