//! When keys under `COOLDOWN` last had a lease.
//!
//! Every key that loads has a cool-down, and eviction cannot reach them. So they are kept in two
//! generations of a fixed size, and the older one is dropped when the younger is full.

use super::time::Millis;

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
    pub fn start(&mut self, key_hash: u64, now: Millis, span: Millis, per_generation: usize) {
        if self.young.starts.len() >= per_generation {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.starts.insert(key_hash, now);
        self.young.last_end = self.young.last_end.max(now + span);
    }

    /// By the present `span`, so that lowering the setting acts at once; 0 if there is none.
    #[inline]
    pub fn end(&self, key_hash: u64, span: Millis) -> Millis {
        if span == 0 {
            return 0;
        }
        let start = self.young.starts.get(&key_hash);
        let start = start.or_else(|| self.old.starts.get(&key_hash));
        start.map_or(0, |start| start + span)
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
        let keys = 201;
        (0..keys).for_each(|key| cooldowns.start(key, 100, 400, 100));
        assert_eq!(
            [0, keys / 2, keys - 1].map(|key| cooldowns.end(key, 400)),
            [0, 500, 500]
        );
        cooldowns.forget_ended(500);
        assert!(cooldowns.is_empty());
    }
}
