//! The marks of tags, or of keys, in bounded memory.
//!
//! The table is cut into shards, so that growing or forgetting never stalls the server. A full shard
//! forgets its oldest marks, and from then on takes every name that it lacks to be as new as those.

use hashbrown::HashTable;

use super::mark::Mark;
use crate::cache::entry::{Stamp, narrow, widen};
use crate::cache::time::Millis;

const SHARDS: usize = 256;

#[derive(Clone, Copy)]
struct Cell {
    id: [u8; 6],
    mark: [[u8; 6]; 3],
}

impl Cell {
    fn new(id: [u8; 6], mark: Mark) -> Self {
        let mark = [mark.latest, mark.gone_before, mark.stale_until].map(narrow);
        Self { id, mark }
    }

    fn mark(&self) -> Mark {
        let [latest, gone_before, stale_until] = self.mark.map(widen);
        Mark {
            latest,
            gone_before,
            stale_until,
        }
    }
}

/// Spreads an id's 48 bits over the 64 that a hash table reads.
#[inline]
fn spread(id: [u8; 6]) -> u64 {
    widen(id).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[derive(Default)]
struct Shard {
    cells: HashTable<Cell>,
    /// The latest stamp that was forgotten.
    forgotten: Stamp,
}

impl Shard {
    fn keep_newest(&mut self, kept: usize, capacity: usize) {
        let mut stamps: Vec<_> = self.cells.iter().map(|cell| cell.mark().latest).collect();
        let Some(last_dropped) = stamps.len().checked_sub(kept + 1) else {
            return;
        };
        let dropped = *stamps.select_nth_unstable(last_dropped).1;
        self.forgotten = self.forgotten.max(dropped);
        // A new table, since one with holes in it may double before it is full.
        for cell in std::mem::replace(&mut self.cells, HashTable::with_capacity(capacity)) {
            if cell.mark().latest > dropped {
                let rehash = |cell: &Cell| spread(cell.id);
                self.cells.insert_unique(spread(cell.id), cell, rehash);
            }
        }
    }
}

/// Names come as hashes that outsiders cannot predict.
pub struct Table(Box<[Shard; SHARDS]>);

impl Default for Table {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Shard::default())))
    }
}

impl Table {
    #[inline]
    pub fn get(&self, hash: u64) -> Mark {
        let (shard, id) = (&self.0[(hash >> 56) as usize], narrow(hash));
        let cell = shard.cells.find(spread(id), |cell| cell.id == id);
        cell.map_or(Mark::new(shard.forgotten, 0), Cell::mark)
    }

    /// With 64 MiB, the latest million names are all remembered.
    pub fn record(&mut self, hash: u64, mark: Mark, max_bytes: u64, now: Millis) {
        let (shard, id) = (&mut self.0[(hash >> 56) as usize], narrow(hash));
        if let Some(cell) = shard.cells.find_mut(spread(id), |cell| cell.id == id) {
            *cell = Cell::new(id, cell.mark().merged(mark, now));
            return;
        }
        // The table has a power of two of places, each with a byte of its own, and fills 7 in 8.
        let places = max_bytes as usize / SHARDS / (size_of::<Cell>() + 1);
        let capacity = (1 << places.max(8).ilog2()) / 8 * 7;
        if shard.cells.len() >= capacity {
            shard.keep_newest(capacity * 5 / 8, capacity);
        }
        let cell = Cell::new(id, Mark::new(shard.forgotten, 0).merged(mark, now));
        let rehash = |cell: &Cell| spread(cell.id);
        shard.cells.insert_unique(spread(id), cell, rehash);
    }

    pub fn forget_all(&mut self) {
        self.0.iter_mut().for_each(|shard| shard.keep_newest(0, 0));
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|shard| shard.cells.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_million_are_remembered_and_the_rest_err_toward_a_miss() {
        let (mut table, mut rng) = (Table::default(), fastrand::Rng::with_seed(1));
        let hashes: Vec<u64> = (0..2_500_000).map(|_| rng.u64(..)).collect();
        for (stamp, &hash) in (1..).zip(&hashes) {
            table.record(hash, Mark::new(stamp, 0), 64 << 20, 0);
        }
        assert!(table.len() < 1_900_000);
        assert!(
            (1..)
                .zip(hashes)
                .all(|(stamp, hash)| table.get(hash).latest >= stamp)
        );
        assert!((0..10_000).all(|_| table.get(rng.u64(..)).latest <= 1_500_000));
    }
}
