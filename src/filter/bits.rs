//! The memory of one layer.

use bitvec::prelude::{BitBox, BitSlice, Lsb0};

use super::Error;

const CACHE_LINE: usize = 64;
const PAGE: usize = 4096;

/// Moves allocations, for the server's defragmenter.
pub trait Relocate {
    fn one<T>(&mut self, allocation: Box<T>) -> Box<T>;
    fn slice<T>(&mut self, allocation: Box<[T]>) -> Box<[T]>;
}

/// Bit `x` is bit `x % 8`, least significant first, of byte `x / 8`, on every processor.
#[derive(Default)]
pub(super) struct Bits {
    store: BitBox<u8, Lsb0>,
    /// Unused bytes before and after, which put the start on a cache line.
    padding: (u8, u8),
}

impl Bits {
    /// Pages that are never written cost nothing.
    pub fn zeroed(bytes: u64) -> Result<Self, Error> {
        // jemalloc aligns small runs of blocks by itself, and padding would weigh on them.
        let padding = if bytes < PAGE as u64 {
            0
        } else {
            CACHE_LINE - 1
        };
        let store = usize::try_from(bytes + padding as u64)
            .ok()
            .and_then(|len| bytemuck::try_zeroed_slice_box::<u8>(len).ok())
            .ok_or(Error::NoMemory { bytes })?;
        let before = store.as_ptr().align_offset(CACHE_LINE).min(padding);
        Ok(Self {
            padding: (before as u8, (padding - before) as u8),
            ..Self::adopt(store)
        })
    }

    pub fn adopt(bytes: Box<[u8]>) -> Self {
        Self {
            store: BitBox::from_boxed_slice(bytes),
            padding: (0, 0),
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        let all = self.store.as_raw_slice();
        &all[self.padding.0.into()..all.len() - usize::from(self.padding.1)]
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let all = self.store.as_raw_mut_slice();
        let end = all.len() - usize::from(self.padding.1);
        &mut all[self.padding.0.into()..end]
    }

    pub fn view(&self) -> &BitSlice<u8, Lsb0> {
        BitSlice::from_slice(self.bytes())
    }

    pub fn view_mut(&mut self) -> &mut BitSlice<u8, Lsb0> {
        BitSlice::from_slice_mut(self.bytes_mut())
    }

    /// Sets the bits that are set in `data`, from byte `start` on. It never clears one, so no
    /// dump can make a filter forget an item, and it leaves empty pages untouched.
    pub fn merge(&mut self, start: usize, data: &[u8]) {
        let target = &mut self.bytes_mut()[start..start + data.len()];
        for (target, data) in target.chunks_mut(PAGE).zip(data.chunks(PAGE)) {
            if !is_zero(data) {
                target
                    .iter_mut()
                    .zip(data)
                    .for_each(|(old, new)| *old |= new);
            }
        }
    }

    /// Are all bits of `data` set already, from byte `start` on?
    pub fn covers(&self, start: usize, data: &[u8]) -> bool {
        let pairs = self.bytes()[start..].iter().zip(data);
        pairs.fold(0, |lacking, (old, new)| lacking | (new & !old)) == 0
    }

    pub fn relocate(&mut self, mover: &mut impl Relocate) {
        let store = std::mem::take(&mut self.store).into_boxed_slice();
        self.store = BitBox::from_boxed_slice(mover.slice(store));
    }
}

pub(super) fn is_zero(data: &[u8]) -> bool {
    data.chunks(PAGE)
        .all(|page| page.iter().fold(0, |any, byte| any | byte) == 0)
}
