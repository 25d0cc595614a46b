//! Our layout: an item sets one bit in each of the eight words of one 64-byte block.
//!
//! A lookup then costs one cache miss and two vector operations. Where one block cannot keep the
//! error rate cheaply, a layer has several rounds: equal runs of blocks, each holding every item
//! under a hash of its own. An absent item nearly always fails the first.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::batch::{Hash, Set};
use super::kernel::prefetch;

pub const WORDS: usize = 8;
const BLOCK_BYTES: usize = 8 * WORDS;

pub type Block = [u8; BLOCK_BYTES];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Blocked {
    pub rounds: u8,
    /// In each round.
    pub blocks: u64,
}

/// Where a layer is, or once was: it is only ever prefetched.
#[derive(Clone, Copy)]
pub struct Target {
    pub layout: Blocked,
    pub start: *const Block,
}

impl Target {
    /// Starts to fetch the item's block of the first round.
    #[inline(always)]
    pub fn prefetch(self, hash: Hash) {
        prefetch(self.start.wrapping_add(self.layout.place(hash, 0).0).cast());
    }
}

/// The first word picks the block, the second its bits.
#[inline(always)]
pub fn hash(item: &[u8], seed: u64) -> Hash {
    let hash = xxh3_128_with_seed(item, seed);
    [hash as u64, (hash >> 64) as u64]
}

#[inline(always)]
fn hash_for_round(first: Hash, round: u8) -> Hash {
    if round == 0 {
        return first;
    }
    let whole = u128::from(first[0]) | u128::from(first[1]) << 64;
    hash(&whole.to_le_bytes(), round.into())
}

impl Blocked {
    pub const MAX_ROUNDS: u8 = 16;

    pub fn bytes(self) -> u64 {
        self.blocks
            .saturating_mul(u64::from(self.rounds) * BLOCK_BYTES as u64)
    }

    /// The index of an item's block, and the word that picks its bits there.
    #[inline(always)]
    pub(super) fn place(self, hash: Hash, round: u8) -> (usize, u64) {
        let [position, pattern] = hash_for_round(hash, round);
        let block = ((u128::from(position) * u128::from(self.blocks)) >> 64) as u64;
        ((u64::from(round) * self.blocks + block) as usize, pattern)
    }

    /// Works out where `items` go, and starts to fetch their blocks.
    #[inline(always)]
    fn fetch<const N: usize>(
        self,
        blocks: &[Block],
        hashes: &[Hash; N],
        items: Set,
        round: u8,
    ) -> [(usize, u64); N] {
        let mut places = [(0, 0); N];
        for item in items {
            places[item] = self.place(hashes[item], round);
            if N > 1 {
                prefetch(blocks.as_ptr().wrapping_add(places[item].0).cast());
            }
        }
        places
    }

    #[inline(always)]
    pub fn passes(self, blocks: &[Block], hash: Hash, round: u8) -> bool {
        let (index, pattern) = self.place(hash, round);
        covers(&blocks[index], pattern)
    }

    /// Those of `items` that the layer holds. Meanwhile it fetches their blocks in the `next` layer.
    #[inline(always)]
    pub fn find<const N: usize>(
        self,
        bytes: &[u8],
        hashes: &[Hash; N],
        items: Set,
        next: Option<Target>,
    ) -> Set {
        let blocks = bytes.as_chunks().0;
        let mut passed = Set::default();
        for item in items {
            if let Some(next) = next {
                next.prefetch(hashes[item]);
            }
            passed.insert_if(item, self.passes(blocks, hashes[item], 0));
        }
        for round in 1..self.rounds {
            if passed.is_empty() {
                break;
            }
            let places = self.fetch(blocks, hashes, passed, round);
            for item in std::mem::take(&mut passed) {
                let (index, pattern) = places[item];
                passed.insert_if(item, covers(&blocks[index], pattern));
            }
        }
        passed
    }

    /// Adds `items` in order, and returns those that set a bit.
    #[inline(always)]
    pub fn insert<const N: usize>(self, bytes: &mut [u8], hashes: &[Hash; N], items: Set) -> Set {
        let blocks = bytes.as_chunks_mut().0;
        let mut new = self.mark(blocks, hashes, items, 0);
        for round in 1..self.rounds {
            new = new.union(self.mark(blocks, hashes, items, round));
        }
        new
    }

    #[inline(always)]
    fn mark<const N: usize>(
        self,
        blocks: &mut [Block],
        hashes: &[Hash; N],
        items: Set,
        round: u8,
    ) -> Set {
        let places = self.fetch(blocks, hashes, items, round);
        let mut new = Set::default();
        for item in items {
            let (index, pattern) = places[item];
            // A store that changes nothing would still copy a page during a fork.
            if let Some(marked) = with_bits(blocks[index], pattern) {
                blocks[index] = marked;
                new.insert_if(item, true);
            }
        }
        new
    }
}

#[inline(always)]
fn mask(pattern: u64, word: usize) -> u64 {
    1 << (pattern >> (6 * word) & 63)
}

#[inline(always)]
fn covers(block: &Block, pattern: u64) -> bool {
    let mut lacking = 0;
    for (word, bytes) in block.as_chunks().0.iter().enumerate() {
        lacking |= mask(pattern, word) & !u64::from_le_bytes(*bytes);
    }
    lacking == 0
}

/// `None` if the block has them all. The compiler vectorizes this form, and few others.
#[inline(always)]
fn with_bits(block: Block, pattern: u64) -> Option<Block> {
    let old: [u64; WORDS] = bytemuck::cast(block);
    let marked: [u64; WORDS] = std::array::from_fn(
        #[inline(always)]
        |word| old[word] | mask(pattern, word).to_le(),
    );
    let mut added = 0;
    for word in 0..WORDS {
        added |= marked[word] ^ old[word];
    }
    (added != 0).then_some(bytemuck::cast(marked))
}
