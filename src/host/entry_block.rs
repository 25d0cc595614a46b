//! An entry in memory: one allocation, with 24 bytes before the value.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;

use crate::cache::Held;
use crate::cache::entry::{HEADER_BYTES, Header};

const TRACKED: u8 = 1;
const LISTED: u8 = 2;

#[repr(C)]
struct Head {
    /// The stored header, but for its version byte, whose place the local marks take.
    header: Cell<[u8; HEADER_BYTES]>,
    length: u32,
}

/// A pointer to an entry. Whoever holds one must know that the entry is alive.
#[derive(Clone, Copy)]
pub struct EntryBlock(NonNull<Head>);

impl EntryBlock {
    /// `None` if the system has no memory left, or the value is 4 GiB long.
    pub fn new(header: Header, value: &[u8]) -> Option<Self> {
        let head = Head {
            header: Cell::default(),
            length: value.len().try_into().ok()?,
        };
        // SAFETY: the block has room for the head and the value, and malloc aligns it.
        let block = unsafe {
            let block = api!(RedisModule_TryAlloc(size_of::<Head>() + value.len()));
            let block = NonNull::new(block)?.cast::<Head>();
            block.write(head);
            let bytes = block.add(1).cast::<u8>().as_ptr();
            bytes.copy_from_nonoverlapping(value.as_ptr(), value.len());
            Self(block)
        };
        block.set_header(header);
        Some(block)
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

    /// # Safety
    /// Nothing uses the entry afterwards.
    pub unsafe fn free(self) {
        // SAFETY: the caller's contract.
        unsafe { api!(RedisModule_Free(self.into_raw())) }
    }

    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: the entry is alive, as `from_raw` demands.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        // SAFETY: `new` put that many bytes after the head, and they never change.
        unsafe {
            std::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.head().length as usize)
        }
    }

    #[inline]
    pub fn header(&self) -> Header {
        Header::unpack(&self.head().header.get())
    }

    /// Clears the marks.
    pub fn set_header(&self, header: Header) {
        let mut bytes = header.encode();
        bytes[0] = 0;
        self.head().header.set(bytes);
    }

    #[inline]
    pub fn held(&self) -> Held {
        let marks = self.head().header.get()[0];
        Held::Entry {
            header: self.header(),
            tracked: marks & TRACKED != 0,
            listed: marks & LISTED != 0,
        }
    }

    pub fn mark_tracked(&self, tracked: bool) {
        self.mark(TRACKED, tracked);
    }

    pub fn mark_listed(&self, listed: bool) {
        self.mark(LISTED, listed);
    }

    /// Skips a store that changes nothing, which would copy a page during a fork.
    fn mark(&self, mark: u8, on: bool) {
        let mut bytes = self.head().header.get();
        if (bytes[0] & mark != 0) != on {
            bytes[0] ^= mark;
            self.head().header.set(bytes);
        }
    }
}
