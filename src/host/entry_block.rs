//! An entry in memory: as small as it can be, since a cache holds millions.
//!
//! | bytes | field |
//! |---|---|
//! | 1 | marks: `tracked` (1 bit), kind (2 bits), value apart (1 bit), list epoch (4 bits) |
//! | 1 | widths of the three fields after `refresh_at` |
//! | 6 | `refresh_at` |
//! | 0 to 7 each | the span to `fresh_until`, the span from there to `stale_until` |
//! | 1 to 4 | the value's length |
//!
//! Then comes the value. A typical entry has 11 bytes before it. Where those bytes would push the
//! allocation into a much larger size class, the value is allocated apart and its address comes here.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use crate::cache::entry::{Header, Kind, Life};
use crate::cache::{Held, ListEpoch};

const TRACKED: u8 = 1;
const KIND_SHIFT: u32 = 1;
const APART: u8 = 8;
const LISTED_SHIFT: u32 = 4;
const FIXED_BYTES: usize = 8;
/// The most that a head with an address takes.
const HEAD_ALONE_BYTES: usize = 32;

/// A pointer to an entry. Whoever holds one must know that the entry is alive.
#[derive(Clone, Copy)]
pub struct EntryBlock(NonNull<u8>);

fn width_of(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()).div_ceil(8) as usize
}

/// What jemalloc gives for a request beyond 128 bytes: four sizes to each doubling.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(1))
}

/// A new allocation with the two parts in it, one after the other.
fn allocate(first: &[u8], second: &[u8]) -> Option<NonNull<u8>> {
    // SAFETY: the allocation has room for both.
    unsafe {
        let start =
            NonNull::new(api!(RedisModule_TryAlloc(first.len() + second.len())))?.cast::<u8>();
        start
            .as_ptr()
            .copy_from_nonoverlapping(first.as_ptr(), first.len());
        start
            .add(first.len())
            .as_ptr()
            .copy_from_nonoverlapping(second.as_ptr(), second.len());
        Some(start)
    }
}

impl EntryBlock {
    /// `None` if the system has no memory left, or the value is 4 GiB long.
    pub fn new(Header { kind, life }: Header, value: &[u8]) -> Option<Self> {
        let early = life.fresh_until - life.refresh_at;
        let stale = life.stale_until - life.fresh_until;
        let length = u32::try_from(value.len()).ok()?.into();
        let widths = [width_of(early), width_of(stale), width_of(length).max(1)];
        let marks = u64::from(kind as u8) << KIND_SHIFT;
        let packed_widths = (widths[0] | widths[1] << 3 | (widths[2] - 1) << 6) as u64;
        let fixed = marks | packed_widths << 8 | life.refresh_at << 16;

        let (mut head, mut used) = ([0; 32], 0);
        let fields = [fixed, early, stale, length];
        for (field, width) in fields
            .into_iter()
            .zip([FIXED_BYTES].into_iter().chain(widths))
        {
            head[used..used + 8].copy_from_slice(&field.to_le_bytes());
            used += width;
        }
        if size_class(used + value.len()) - size_class(value.len()) <= HEAD_ALONE_BYTES {
            return allocate(&head[..used], value).map(Self);
        }
        head[0] |= APART;
        let apart = allocate(value, &[])?.as_ptr();
        let block = allocate(&head[..used], &apart.expose_provenance().to_ne_bytes());
        if block.is_none() {
            // SAFETY: allocated just now, and used by nothing.
            unsafe { api!(RedisModule_Free(apart.cast())) }
        }
        block.map(Self)
    }

    /// # Safety
    /// `value` came from [`Self::into_raw`], and stays alive while the result is used.
    #[inline]
    pub unsafe fn from_raw(value: *const c_void) -> Self {
        // SAFETY: the caller's contract.
        Self(unsafe { NonNull::new_unchecked(value.cast_mut().cast()) })
    }

    pub fn into_raw(self) -> *mut c_void {
        self.0.as_ptr().cast()
    }

    /// Where the head ends, and the value or its address begins.
    #[inline]
    fn tail(&self) -> (*mut u8, usize) {
        let [early, stale, length] = self.widths();
        let end = FIXED_BYTES + early + stale + length;
        (
            self.0.as_ptr().wrapping_add(end),
            self.field(end, length) as usize,
        )
    }

    /// The value's own allocation, if it has one.
    #[inline]
    fn apart(&self) -> Option<*mut c_void> {
        // SAFETY: with this mark, `new` put an address after the head.
        let address = || unsafe { self.tail().0.cast::<usize>().read_unaligned() };
        (self.marks() & APART != 0).then(|| ptr::with_exposed_provenance_mut(address()))
    }

    /// The entry's own comes last.
    pub fn allocations(self) -> impl Iterator<Item = *mut c_void> {
        self.apart().into_iter().chain([self.into_raw()])
    }

    /// # Safety
    /// Nothing uses the entry afterwards.
    pub unsafe fn free(self) {
        // SAFETY: the caller's contract.
        self.allocations()
            .for_each(|allocation| unsafe { api!(RedisModule_Free(allocation)) });
    }

    /// Gives each allocation to `moved`, which returns where it now is.
    ///
    /// # Safety
    /// `moved` keeps the bytes as they are, and only the result is used afterwards.
    pub unsafe fn relocate(self, moved: impl Fn(*mut c_void) -> *mut c_void) -> *mut c_void {
        if let Some(apart) = self.apart() {
            let address = moved(apart).expose_provenance();
            // SAFETY: the place that `apart` has just read.
            unsafe { self.tail().0.cast::<usize>().write_unaligned(address) }
        }
        moved(self.into_raw())
    }

    /// Starts to fetch the head and the first bytes of the value.
    #[inline]
    pub fn prefetch(self) {
        for line in [0, 64] {
            crate::filter::prefetch(self.0.as_ptr().wrapping_add(line));
        }
    }

    /// The number in the `width` bytes before `end`, which is within the head and at least 8.
    #[inline]
    fn field(&self, end: usize, width: usize) -> u64 {
        // SAFETY: the entry is alive, as `from_raw` demands, and these 8 bytes are in its head.
        let bytes = unsafe { self.0.add(end - 8).cast::<[u8; 8]>().read() };
        u64::from_le_bytes(bytes).unbounded_shr(64 - 8 * width as u32)
    }

    #[inline]
    fn marks(&self) -> u8 {
        self.field(FIXED_BYTES, 8) as u8
    }

    #[inline]
    fn widths(&self) -> [usize; 3] {
        let packed = usize::from(self.field(FIXED_BYTES, 7) as u8);
        [packed & 7, packed >> 3 & 7, (packed >> 6) + 1]
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        let (inline, length) = self.tail();
        let start = self.apart().map_or(inline, |apart| apart.cast());
        // SAFETY: `new` put that many bytes there, and they never change.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    #[inline]
    pub fn header(&self) -> Header {
        let [early, stale, _] = self.widths();
        let refresh_at = self.field(FIXED_BYTES, 6);
        let fresh_until = refresh_at + self.field(FIXED_BYTES + early, early);
        let life = Life {
            refresh_at,
            fresh_until,
            stale_until: fresh_until + self.field(FIXED_BYTES + early + stale, stale),
        };
        let kind = Kind::from_code(self.marks() >> KIND_SHIFT & 3);
        Header { kind, life }
    }

    #[inline]
    pub fn held(&self) -> Held {
        Held::Entry {
            header: self.header(),
            tracked: self.marks() & TRACKED != 0,
            listed: self.marks() >> LISTED_SHIFT,
        }
    }

    pub fn mark_tracked(&self, tracked: bool) {
        self.set_marks(self.marks() & !TRACKED | u8::from(tracked));
    }

    pub fn mark_listed(&self, epoch: ListEpoch) {
        self.set_marks(self.marks() & ((1 << LISTED_SHIFT) - 1) | epoch << LISTED_SHIFT);
    }

    /// Skips a store that changes nothing, which would copy a page during a fork.
    fn set_marks(&self, marks: u8) {
        if marks != self.marks() {
            // SAFETY: the entry is alive, and no reference to its first byte exists.
            unsafe { self.0.write(marks) }
        }
    }
}
