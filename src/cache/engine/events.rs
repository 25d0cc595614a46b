//! What happens to keys and guards outside the commands on them.

use super::Engine;
use crate::cache::cooldown::Cooldowns;
use crate::cache::guard::Guards;
use crate::cache::slot::{Db, KeyRef, Place, Slot};
use crate::cache::time::Millis;
use crate::cache::verify::RecentIds;

impl Engine {
    /// Looks at a key that may have gone, or that the engine is done with. Never creates it.
    pub fn revisit(&mut self, slot: &mut impl Slot, at: KeyRef<'_>, now: Millis) {
        let at = self.hashed(at);
        self.begin(slot, at, now);
        self.finish(slot, at, now);
    }

    /// These tracked entries have left their keys. The host says so before anything else, or a
    /// waiter could be given a lease that is void from the start.
    pub fn keys_gone(&mut self, places: Vec<Place>, now: Millis) {
        for place in places {
            self.detach(self.hashed(place.at()), now);
        }
        self.advance(now);
    }

    /// The keys of these databases were flushed, swapped or replaced, or the node changed its role.
    /// Their tokens are void, though the loads run on.
    pub fn forget_keys(&mut self, affected: impl Fn(Db) -> bool, now: Millis) {
        let places = self.flights.keys().filter(|place| affected(place.at().db));
        for place in places.cloned().collect::<Vec<_>>() {
            self.detach(place.at(), now);
        }
        self.nulls.drop_all();
        self.cooldowns = Cooldowns::default();
        self.recent_ids = RecentIds::default();
        self.regroup_waiters(now);
        self.promote_waiters(now);
        self.advance(now);
    }

    /// Runs `change` on the guards, then lets waiters and running loads go on under the new ones.
    pub fn change_guards<T>(&mut self, now: Millis, change: impl FnOnce(&mut Guards) -> T) -> T {
        self.advance(now);
        let coverage = self.guards.coverage();
        let result = change(&mut self.guards);
        if self.guards.coverage() != coverage {
            self.nulls.drop_all();
        }
        self.regroup_waiters(now);
        self.promote_waiters(now);
        result
    }
}
