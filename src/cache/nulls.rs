//! The null markers that someone has read, queued for a job that rechecks them.

use std::collections::{BTreeMap, VecDeque};

use super::guard::GuardId;
use super::key::{Db, Key, ListEpoch, OwnedKey};
use super::time::Millis;

/// Past this, markers are not listed; a later read lists them once there is room.
const MAX_BYTES_PER_LIST: usize = 1 << 20;

/// Dropping the lists starts a new epoch, which outdates every entry's mark without a visit to the keys.
const EPOCHS: ListEpoch = 15;

pub struct Listed {
    pub key: OwnedKey,
    pub until: Millis,
}

fn cost(key: &[u8]) -> usize {
    key.len() + 64
}

#[derive(Default)]
struct List {
    markers: VecDeque<Listed>,
    bytes: usize,
}

#[derive(Default)]
pub struct NullLists {
    lists: BTreeMap<(GuardId, Db), List>,
    bytes: usize,
    times_dropped: ListEpoch,
}

impl NullLists {
    pub fn epoch(&self) -> ListEpoch {
        self.times_dropped + 1
    }

    pub fn drop_all(&mut self) {
        if !self.lists.is_empty() {
            *self = Self {
                times_dropped: self.epoch() % EPOCHS,
                ..Self::default()
            };
        }
    }

    /// False if there is no room.
    pub fn push(&mut self, guard: GuardId, key: Key<'_>, until: Millis, max_bytes: usize) -> bool {
        let list = self.lists.entry((guard, key.db)).or_default();
        let cost = cost(key.name);
        if list.bytes + cost > MAX_BYTES_PER_LIST || self.bytes + cost > max_bytes {
            return false;
        }
        let key = key.into();
        list.markers.push_back(Listed { key, until });
        list.bytes += cost;
        self.bytes += cost;
        true
    }

    pub fn pop(&mut self, guard: GuardId, db: Db) -> Option<Listed> {
        let list = self.lists.get_mut(&(guard, db))?;
        let listed = list.markers.pop_front()?;
        let cost = cost(listed.key.key().name);
        list.bytes -= cost;
        self.bytes -= cost;
        Some(listed)
    }

    pub fn forget_ended(&mut self, now: Millis) {
        self.lists.retain(|_, list| {
            list.markers.retain(|listed| now < listed.until);
            let markers = list.markers.iter();
            list.bytes = markers.map(|listed| cost(listed.key.key().name)).sum();
            !list.markers.is_empty()
        });
        self.bytes = self.lists.values().map(|list| list.bytes).sum();
    }

    pub fn count(&self, guard: GuardId, db: Db) -> usize {
        let list = self.lists.get(&(guard, db));
        list.map_or(0, |list| list.markers.len())
    }

    pub fn total(&self) -> usize {
        self.lists.values().map(|list| list.markers.len()).sum()
    }
}
