//! One run of bits with a fixed capacity, in either layout.

use super::batch::{BATCH, Hash, Set};
use super::bits::Bits;
use super::blocked::{self, Block, Blocked, Target};
use super::classic::{self, Classic};
use super::kernel::vectorized;
use super::{Error, MAX_BYTES, sizing};

/// A layer up to this size is likely to be in the processor's cache already.
const CACHED_BYTES: usize = 256 << 10;

/// Keeps every sum of counts and capacities far from overflow.
const MAX_ITEMS: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Blocked(Blocked),
    Classic(Classic),
}

/// The hashes of a batch, computed once for all layers of a generation.
pub struct Hashes<'a, const N: usize> {
    pub blocked: &'a [Hash; N],
    /// Empty unless the generation was imported.
    pub classic: &'a [Hash],
}

/// What decides the hashes of a generation.
pub struct Hasher {
    pub seed: u64,
    pub imported: bool,
}

impl Hasher {
    /// One item does not repay the switch to wider vectors.
    #[inline(always)]
    pub fn with_hash<T>(self, item: &[u8], work: impl FnOnce(&Hashes<1>) -> T) -> T {
        let theirs = self.imported.then(|| classic::hash(item));
        work(&Hashes {
            blocked: &[blocked::hash(item, self.seed)],
            classic: theirs.as_slice(),
        })
    }

    /// Hashes a batch for `work`, which must be inlined to get the wider vectors.
    #[inline(always)]
    pub fn with_hashes<T>(self, items: &[&[u8]], work: impl FnOnce(&Hashes<BATCH>) -> T) -> T {
        let mut ours = [Hash::default(); BATCH];
        for (hash, item) in ours.iter_mut().zip(items) {
            *hash = blocked::hash(item, self.seed);
        }
        let mut theirs;
        let mut hashes = Hashes {
            blocked: &ours,
            classic: &[],
        };
        if self.imported {
            theirs = [Hash::default(); BATCH];
            for (hash, item) in theirs.iter_mut().zip(items) {
                *hash = classic::hash(item);
            }
            hashes.classic = &theirs;
        }
        vectorized(
            #[inline(always)]
            || work(&hashes),
        )
    }
}

pub struct Layer {
    pub layout: Layout,
    pub capacity: u64,
    pub items: u64,
    pub bits: Bits,
}

impl Layer {
    /// A layer without its bits, so that its size can be checked before memory is taken.
    pub fn planned(layout: Layout, capacity: u64, items: u64) -> Self {
        let bits = Bits::default();
        Self {
            layout,
            capacity,
            items,
            bits,
        }
    }

    pub fn sized_for(capacity: u64, rate: f64) -> Self {
        Self::planned(
            Layout::Blocked(sizing::layer_for(capacity, rate)),
            capacity,
            0,
        )
    }

    /// Takes the memory of a planned layer.
    pub fn allocate(&mut self) -> Result<(), Error> {
        self.bits = Bits::zeroed(self.bytes())?;
        Ok(())
    }

    pub fn is_valid(&self) -> bool {
        let layout_is_valid = match self.layout {
            Layout::Blocked(layout) => layout.rounds <= Blocked::MAX_ROUNDS,
            Layout::Classic(layout) => layout.is_valid(),
        };
        layout_is_valid
            && (1..=MAX_BYTES).contains(&self.bytes())
            && (1..=MAX_ITEMS).contains(&self.capacity)
            && self.items <= MAX_ITEMS
    }

    pub fn classic(&self) -> Option<Classic> {
        match self.layout {
            Layout::Classic(layout) => Some(layout),
            Layout::Blocked(_) => None,
        }
    }

    /// Its layout and blocks, if they are ours and likely to be in the processor's cache.
    #[inline(always)]
    pub fn small_blocks(&self) -> Option<(Blocked, &[Block])> {
        let Layout::Blocked(layout) = self.layout else {
            return None;
        };
        let bytes = self.bits.bytes();
        (bytes.len() <= CACHED_BYTES).then_some((layout, bytes.as_chunks().0))
    }

    #[inline(always)]
    pub fn target(&self) -> Option<Target> {
        let Layout::Blocked(layout) = self.layout else {
            return None;
        };
        let start = self.bits.bytes().as_ptr().cast();
        Some(Target { layout, start })
    }

    /// The length of its bits.
    pub fn bytes(&self) -> u64 {
        match self.layout {
            Layout::Blocked(layout) => layout.bytes(),
            Layout::Classic(layout) => layout.bytes,
        }
    }

    pub fn memory(&self) -> u64 {
        self.bytes().saturating_add(size_of::<Self>() as u64)
    }

    pub fn free_places(&self) -> u64 {
        self.capacity.saturating_sub(self.items)
    }

    pub fn expected_rate(&self, items: u64) -> f64 {
        match self.layout {
            Layout::Blocked(layout) => sizing::expected_rate(layout, items),
            Layout::Classic(layout) => layout.expected_rate(items),
        }
    }

    /// Those of `items` that the layer holds. `next` is the layer to be asked after it.
    #[inline(always)]
    pub fn find<const N: usize>(
        &self,
        hashes: &Hashes<N>,
        items: Set,
        next: Option<Target>,
    ) -> Set {
        match &self.layout {
            Layout::Blocked(layout) => layout.find(self.bits.bytes(), hashes.blocked, items, next),
            Layout::Classic(layout) => layout.find(&self.bits, hashes.classic, items),
        }
    }

    /// Adds `items` whatever the capacity, and returns those that were new.
    #[inline(always)]
    pub fn insert<const N: usize>(&mut self, hashes: &Hashes<N>, items: Set) -> Set {
        let new = match &self.layout {
            Layout::Blocked(layout) => layout.insert(self.bits.bytes_mut(), hashes.blocked, items),
            Layout::Classic(layout) => layout.insert(&mut self.bits, hashes.classic, items),
        };
        self.items = (self.items + new.size()).min(MAX_ITEMS);
        new
    }
}
