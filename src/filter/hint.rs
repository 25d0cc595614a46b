//! Fetching an item's block before its filter is at hand.

use super::Filter;
use super::blocked::{self, Blocked};
use super::kernel::prefetch;
use super::layer::Layout;

/// A smaller layer is in the processor's last cache, and a hint costs more than it saves.
const LEAST_CAPACITY: u64 = 8 << 20;

/// Where a filter's newest layer was. Only ever used to prefetch, so it may be out of date.
#[derive(Clone, Copy)]
pub struct Hint {
    seed: u64,
    layout: Blocked,
    start: *const u8,
}

impl Filter {
    #[inline(always)]
    pub fn hint(&self) -> Option<Hint> {
        let newest = self.current.layers.last()?;
        let Layout::Blocked(layout) = newest.layout else {
            return None;
        };
        (newest.capacity >= LEAST_CAPACITY).then(|| Hint {
            seed: self.current.seed,
            layout,
            start: newest.bits.bytes().as_ptr(),
        })
    }
}

impl Hint {
    #[inline(always)]
    pub fn prefetch(self, item: &[u8]) {
        let (block, _) = self.layout.place(blocked::hash(item, self.seed), 0);
        prefetch(self.start.wrapping_add(block * blocked::BLOCK_BYTES));
    }
}
