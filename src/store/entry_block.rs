//! An entry in memory: as small as it can be, since a cache holds millions.
//!
//! | bytes | field |
//! |---|---|
//! | 1 | marks: `tracked` (1 bit), kind (2 bits), value apart (1 bit), list epoch (4 bits) |
//! | 1 | widths of the three fields after the stamp |
//! | 6 | `refresh_at` |
//! | 6 | whether there are tags (1 bit), and the stamp |
//! | 0 to 7 each | the span to `fresh_until`, the span from there to `stale_until` |
//! | 1 to 4 | the value's length |
//! | 2, and 6 each | if there are tags: their number, and the tags |
//!
//! Then comes the value. A typical entry has 17 bytes before it. Where those bytes would push the
//! allocation into a much larger size class, the value is allocated apart and its address comes here.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::cache::entry::{Entry, Header, Kind, Life, Stamp, Tag, Tags, narrow};
use crate::cache::{HeldEntry, ListEpoch};
use crate::filter::prefetch;
use crate::redis::{Defrag, Pointer, alloc};

const TRACKED: u8 = 1;
const KIND_SHIFT: u32 = 1;
const APART: u8 = 8;
const LISTED_SHIFT: u32 = 4;
const REFRESH_END: usize = 8;
const STAMP_END: usize = REFRESH_END + 6;
const TAG_COUNT_BYTES: usize = 2;
/// Beside the head's own bytes, about the most that its allocation takes if the value is apart.
const COST_OF_APART: usize = 15;

/// Blocks may be freed on any thread.
static NULL_MARKERS: AtomicU64 = AtomicU64::new(0);

/// Owns its allocations. Only the marks and the stamp ever change.
#[repr(transparent)]
pub struct EntryBlock(NonNull<u8>);

// SAFETY: one pointer, to memory that the server's allocator frees on any thread.
unsafe impl Pointer for EntryBlock {}

fn width_of(number: u64) -> usize {
    (u64::BITS - number.leading_zeros()).div_ceil(8) as usize
}

/// What jemalloc gives for a request beyond 128 bytes: four sizes to each doubling.
fn size_class(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(1))
}

/// A new allocation with the parts in it, one after the other.
#[inline]
fn allocate<const N: usize>(parts: [&[u8]; N]) -> Option<NonNull<u8>> {
    let start = alloc::allocate(parts.iter().map(|part| part.len()).sum())?;
    let mut next = start.as_ptr();
    for part in parts {
        // SAFETY: the allocation has room for all parts.
        unsafe {
            next.copy_from_nonoverlapping(part.as_ptr(), part.len());
            next = next.add(part.len());
        }
    }
    Some(start)
}

impl EntryBlock {
    /// `None` if the system has no memory left, or the value is 4 GiB long.
    pub fn new(
        Entry {
            header,
            tags,
            value,
        }: Entry<'_>,
        stamp: Stamp,
    ) -> Option<Self> {
        let life = header.life;
        let early = life.fresh_until - life.refresh_at;
        let stale = life.stale_until - life.fresh_until;
        let length = u32::try_from(value.len()).ok()?.into();
        let widths = [width_of(early), width_of(stale), width_of(length).max(1)];
        let marks = u64::from(header.kind as u8) << KIND_SHIFT;
        let packed_widths = (widths[0] | widths[1] << 3 | (widths[2] - 1) << 6) as u64;
        let has_tags = !tags.is_empty();

        let (mut head, mut used) = ([0; 48], 0);
        for (field, width) in [
            (
                marks | packed_widths << 8 | life.refresh_at << 16,
                REFRESH_END,
            ),
            (stamp << 1 | u64::from(has_tags), STAMP_END - REFRESH_END),
            (early, widths[0]),
            (stale, widths[1]),
            (length, widths[2]),
            (tags.len() as u64, usize::from(has_tags) * TAG_COUNT_BYTES),
        ] {
            head[used..used + 8].copy_from_slice(&field.to_le_bytes());
            used += width;
        }
        let tags = tags.as_flattened();
        let before_value = used + tags.len();
        let growth = size_class(before_value + value.len()) - size_class(value.len());
        if growth <= before_value + COST_OF_APART {
            return allocate([&head[..used], tags, value]).map(Self::counted);
        }
        head[0] |= APART;
        let apart = allocate([value])?;
        let address = apart.as_ptr().expose_provenance().to_ne_bytes();
        let block = allocate([&head[..used], tags, &address]);
        if block.is_none() {
            // SAFETY: allocated just now, and used by nothing.
            unsafe { alloc::free(apart) }
        }
        block.map(Self::counted)
    }

    #[inline]
    fn counted(start: NonNull<u8>) -> Self {
        let block = Self(start);
        if block.kind() == Kind::Null {
            NULL_MARKERS.fetch_add(1, Ordering::Relaxed);
        }
        block
    }

    #[inline]
    fn uncount(&self) {
        if self.kind() == Kind::Null {
            NULL_MARKERS.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// How many there are on this node.
    #[inline]
    pub fn null_markers() -> u64 {
        NULL_MARKERS.load(Ordering::Relaxed)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// Starts to fetch the head and the first bytes of the value.
    #[inline]
    pub fn prefetch(&self) {
        for line in [0, 64, 128] {
            prefetch(self.0.as_ptr().wrapping_add(line));
        }
    }

    /// The number in the `width` bytes before `end`, which is within the head and at least 8.
    #[inline]
    fn field(&self, end: usize, width: usize) -> u64 {
        // SAFETY: these 8 bytes are in the head.
        let bytes = unsafe { self.0.add(end - 8).cast::<[u8; 8]>().read() };
        u64::from_le_bytes(bytes).unbounded_shr(64 - 8 * width as u32)
    }

    #[inline]
    fn marks(&self) -> u8 {
        self.field(REFRESH_END, 8) as u8
    }

    #[inline]
    fn widths(&self) -> [usize; 3] {
        let packed = usize::from(self.field(REFRESH_END, 7) as u8);
        [packed & 7, packed >> 3 & 7, (packed >> 6) + 1]
    }

    #[inline]
    fn length_end(&self) -> usize {
        STAMP_END + self.widths().iter().sum::<usize>()
    }

    /// Empty ones too end where the value or its address begins.
    #[inline]
    fn tags(&self) -> Tags<'_> {
        let count_bytes = (self.field(STAMP_END, 6) & 1) as usize * TAG_COUNT_BYTES;
        let start = self.length_end() + count_bytes;
        let count = self.field(start, count_bytes) as usize;
        // SAFETY: `new` put that many tags there, and they never change.
        unsafe { std::slice::from_raw_parts(self.0.add(start).cast::<Tag>().as_ptr(), count) }
    }

    #[inline]
    fn tail(&self) -> NonNull<u8> {
        let tags = self.tags().as_ptr_range();
        // SAFETY: within the allocation, or just past it.
        unsafe { self.0.add(tags.end.addr() - self.0.addr().get()) }
    }

    /// The value's own allocation, if it has one.
    #[inline]
    fn apart(&self) -> Option<NonNull<u8>> {
        // SAFETY: with this mark, `new` put an address after the head.
        let address = || unsafe { self.tail().cast::<usize>().read_unaligned() };
        (self.marks() & APART != 0)
            .then(|| NonNull::new(std::ptr::with_exposed_provenance_mut(address())))?
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        let start = self.apart().unwrap_or_else(|| self.tail());
        let length = self.field(self.length_end(), self.widths()[2]);
        // SAFETY: `new` put that many bytes there, and they never change.
        unsafe { std::slice::from_raw_parts(start.as_ptr(), length as usize) }
    }

    #[inline(always)]
    pub fn held(&self) -> HeldEntry<'_> {
        let [early, stale, _] = self.widths();
        let refresh_at = self.field(REFRESH_END, 6);
        let fresh_until = refresh_at + self.field(STAMP_END + early, early);
        let life = Life {
            refresh_at,
            fresh_until,
            stale_until: fresh_until + self.field(STAMP_END + early + stale, stale),
        };
        HeldEntry {
            header: match self.kind() {
                Kind::Empty => Header::empty(),
                kind => Header { kind, life },
            },
            tags: self.tags(),
            stamp: self.field(STAMP_END, 6) >> 1,
            tracked: self.marks() & TRACKED != 0,
            listed: self.marks() >> LISTED_SHIFT,
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::from_code(self.marks() >> KIND_SHIFT & 3)
    }

    pub fn entry(&self) -> Entry<'_> {
        let (HeldEntry { header, tags, .. }, value) = (self.held(), self.value());
        Entry {
            header,
            tags,
            value,
        }
        .with_header(header)
    }

    pub fn mark_tracked(&self, tracked: bool) {
        self.set_marks(self.marks() & !TRACKED | u8::from(tracked));
    }

    pub fn mark_listed(&self, epoch: ListEpoch) {
        self.set_marks(self.marks() & ((1 << LISTED_SHIFT) - 1) | epoch << LISTED_SHIFT);
    }

    /// Makes it an empty entry where it cannot be replaced by one. Its memory stays until it goes.
    pub fn mark_empty(&self) {
        self.uncount();
        self.set_marks(self.marks() & !(3 << KIND_SHIFT));
    }

    /// Skips a store that changes nothing, which would copy a page during a fork.
    fn set_marks(&self, marks: u8) {
        if marks != self.marks() {
            // SAFETY: no reference to the first byte exists.
            unsafe { self.0.write(marks) }
        }
    }

    pub fn set_stamp(&self, stamp: Stamp) {
        let field = narrow(stamp << 1 | self.field(STAMP_END, 6) & 1);
        // SAFETY: within the head, and no reference to these bytes exists.
        unsafe { self.0.add(REFRESH_END).cast::<[u8; 6]>().write(field) }
    }

    pub fn memory(&self) -> usize {
        let allocations = self.apart().into_iter().chain([self.0]);
        // SAFETY: they are ours, and alive.
        allocations
            .map(|block| unsafe { alloc::size_of_block(block) })
            .sum()
    }

    pub fn relocate(mut self, defrag: &Defrag) -> Self {
        // SAFETY: whole allocations, to which only this entry points; the address is written to the
        // place that `apart` has just read.
        unsafe {
            if let Some(apart) = self.apart() {
                let address = defrag.moved(apart.as_ptr()).expose_provenance();
                self.tail().cast::<usize>().write_unaligned(address);
            }
            self.0 = NonNull::new_unchecked(defrag.moved(self.0.as_ptr()));
        }
        self
    }
}

impl Drop for EntryBlock {
    fn drop(&mut self) {
        self.uncount();
        let allocations = self.apart().into_iter().chain([self.0]);
        // SAFETY: they are ours, and nothing uses them afterwards.
        allocations.for_each(|block| unsafe { alloc::free(block) });
    }
}
