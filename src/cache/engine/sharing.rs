//! This node's part of a cluster: its slots, its filters' parts, and its share of the limits.

use cacheguard_ids::cluster::{SLOTS, slot_of};

use super::Engine;
use crate::cache::admission::Scope;
use crate::cache::guard::{Guard, GuardId};
use crate::cache::key::Db;
use crate::cache::screening::FilterName;
use crate::cache::slots::Slots;
use crate::cache::time::Millis;

/// For one call of [`Engine::parts_to_touch`], over all guards.
const PARTS_AT_ONCE: usize = 600;

impl Engine {
    /// Before any guard is set.
    pub fn join_cluster(&mut self) {
        self.guards.split_filters();
        (self.slots, self.is_behind) = (Some(Slots::default()), true);
    }

    pub fn set_slots(&mut self, slots: Slots, now: Millis) {
        // The invalidations of their keys went to another node until now.
        if self
            .slots
            .as_ref()
            .is_some_and(|before| !before.covers(&slots))
        {
            self.forget_history(now);
        }
        self.slots = Some(slots);
    }

    /// False for a key whose slot belongs to another node, or is still being imported.
    pub(super) fn owns(&self, key: &[u8]) -> bool {
        self.slots
            .as_ref()
            .is_none_or(|slots| slots.contains(slot_of(key)))
    }

    /// A node that is behind may have outdated guards, so it rejects no id.
    pub fn set_behind(&mut self, is_behind: bool) {
        self.is_behind = is_behind;
    }

    /// `seats` are those of each pattern's `MAXLOADS` that this node may use.
    pub fn set_share<'a>(
        &mut self,
        seats: impl Iterator<Item = (&'a [u8], u64)>,
        primaries: u64,
        now: Millis,
    ) {
        self.admission.share_rates(primaries);
        for (pattern, seats) in seats {
            if let Ok(guard) = self.guards.named(pattern) {
                self.admission.set_share(scope_of(guard.id), seats);
            }
        }
        self.guards
            .iter()
            .for_each(|guard| self.waiters.contend(guard.id));
        self.catch_up(now);
        self.settle(now);
    }

    /// The seats that are taken, how often one was lacking, and whether anyone waits.
    pub fn demand(&self, pattern: &[u8]) -> Option<(u64, u64, bool)> {
        let scope = scope_of(self.guards.named(pattern).ok()?.id);
        let waiters = match scope {
            Scope::Own(guard) => self.waiters.count_of(guard),
            Scope::All => self.waiters.len(),
        };
        Some((
            self.admission.seats_taken(scope),
            self.admission.shortages(scope),
            waiters > 0,
        ))
    }

    /// The seats of a guard's `MAXLOADS` that this node may use, if it shares them with others.
    pub(super) fn shared_seats(&self, guard: GuardId) -> Option<u64> {
        self.slots.as_ref()?;
        self.admission.seats_allowed(scope_of(guard), &self.guards)
    }

    /// One of the guard's filters that should be on this node.
    pub(super) fn any_filter(&self, guard: &Guard) -> Option<FilterName> {
        let filter = guard
            .settings
            .filter
            .as_ref()
            .filter(|it| !it.has_placeholder())?;
        let name = match (guard.definition.pattern.fixed_hash_tag(), &self.slots) {
            (None, Some(slots)) if guard.has_parts => guard.part(slots.from(0).next()?)?,
            (Some(tag), _) if guard.has_parts && tag != &**filter.text() => {
                guard.part(slot_of(tag))?
            }
            _ => filter.text().clone(),
        };
        self.owns(&name).then_some(name)
    }

    /// The next few parts of the guards that have traffic, to keep from eviction. A hit touches a
    /// whole filter now and then, but it would have to touch some part nearly every time.
    pub fn parts_to_touch(&mut self, now: Millis) -> Vec<(Db, FilterName)> {
        let guards = self.guards.iter().filter(|guard| guard.has_parts);
        let guards = guards.filter(|guard| guard.definition.pattern.fixed_hash_tag().is_none());
        let in_use = |guard: &Guard| self.watch.in_use(guard.id, now);
        let guards: Vec<_> = guards
            .filter_map(|guard| Some((in_use(guard)?, guard)))
            .collect();
        let Some(slots) = self.slots.as_ref().filter(|_| !guards.is_empty()) else {
            return Vec::new();
        };
        let mut parts = Vec::new();
        for slot in slots
            .from(self.next_slot_to_touch)
            .take(PARTS_AT_ONCE.div_ceil(guards.len()))
        {
            parts.extend(
                guards
                    .iter()
                    .filter_map(|(db, guard)| Some((*db, guard.part(slot)?))),
            );
            self.next_slot_to_touch = (slot + 1) % SLOTS;
        }
        parts
    }
}

fn scope_of(guard: GuardId) -> Scope {
    match guard {
        GuardId::FALLBACK => Scope::All,
        guard => Scope::Own(guard),
    }
}
