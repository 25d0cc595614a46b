//! When keys may next have a lease under `COOLDOWN`.
//!
//! Every key that loads has a cool-down, and eviction cannot reach them, so they get a fixed share
//! of memory: a key's hash is remembered for at least the next [`PER_GENERATION`] keys.

use super::time::Millis;

/// Fills a table of 2^16 places, which takes about 1 MiB.
const PER_GENERATION: usize = 57_344;

#[derive(Default)]
struct Generation {
    ends: hashbrown::HashMap<u64, Millis, ahash::RandomState>,
    last_end: Millis,
}

#[derive(Default)]
pub struct Cooldowns {
    young: Generation,
    old: Generation,
}

impl Cooldowns {
    pub fn start(&mut self, key_hash: u64, end: Millis) {
        if self.young.ends.len() == PER_GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.ends.insert(key_hash, end);
        self.young.last_end = self.young.last_end.max(end);
    }

    /// 0 for a key that has none.
    pub fn end(&self, key_hash: u64) -> Millis {
        let end = self.young.ends.get(&key_hash);
        end.or_else(|| self.old.ends.get(&key_hash))
            .map_or(0, |end| *end)
    }

    pub fn forget_ended(&mut self, now: Millis) {
        for generation in [&mut self.young, &mut self.old] {
            if !generation.ends.is_empty() && generation.last_end <= now {
                *generation = Generation::default();
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.young.ends.is_empty() && self.old.ends.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_are_forgotten_first_and_all_once_they_end() {
        let mut cooldowns = Cooldowns::default();
        let keys = 2 * PER_GENERATION as u64 + 1;
        (0..keys).for_each(|key| cooldowns.start(key, 500));
        assert_eq!(
            [0, keys / 2, keys - 1].map(|key| cooldowns.end(key)),
            [0, 500, 500]
        );
        cooldowns.forget_ended(500);
        assert!(cooldowns.is_empty());
    }
}
