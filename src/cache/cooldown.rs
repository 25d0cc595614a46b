//! When keys under `COOLDOWN` last had a lease.
//!
//! Every key that loads has a cool-down, and eviction cannot reach them, so they get a fixed share
//! of memory: a key's hash is remembered for at least the next [`PER_GENERATION`] keys.

use super::time::Millis;

/// Fills a table of 2^16 places, which takes about 1 MiB.
const PER_GENERATION: usize = 57_344;

#[derive(Default)]
struct Generation {
    starts: hashbrown::HashMap<u64, Millis, ahash::RandomState>,
    last_end: Millis,
}

#[derive(Default)]
pub struct Cooldowns {
    young: Generation,
    old: Generation,
}

impl Cooldowns {
    pub fn start(&mut self, key_hash: u64, now: Millis, span: Millis) {
        if self.young.starts.len() == PER_GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.starts.insert(key_hash, now);
        self.young.last_end = self.young.last_end.max(now + span);
    }

    pub fn started(&self, key_hash: u64) -> Option<Millis> {
        let start = self.young.starts.get(&key_hash);
        start.or_else(|| self.old.starts.get(&key_hash)).copied()
    }

    pub fn forget_ended(&mut self, now: Millis) {
        for generation in [&mut self.young, &mut self.old] {
            if !generation.starts.is_empty() && generation.last_end <= now {
                *generation = Generation::default();
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.young.starts.is_empty() && self.old.starts.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_forgotten_first_and_all_once_they_end() {
        let mut cooldowns = Cooldowns::default();
        let keys = 2 * PER_GENERATION as u64 + 1;
        (0..keys).for_each(|key| cooldowns.start(key, 100, 400));
        assert_eq!(
            [0, keys / 2, keys - 1].map(|key| cooldowns.started(key)),
            [None, Some(100), Some(100)]
        );
        cooldowns.forget_ended(500);
        assert!(cooldowns.is_empty());
    }
}
