//! Allocates through the server, so that `used_memory` and `maxmemory` see us.
//!
//! The `redis-module` crate's allocator aborts when memory runs out and outside a server. This one
//! reports failure, so `try_reserve` means what it says, and lets tests and fuzzers link the crate.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

/// What every malloc gives a block of at least this size.
const MALLOC_ALIGN: usize = 16;
/// From this size up, untouched zero pages from the kernel beat `memset`.
const LAZY_ZERO_BYTES: usize = 1 << 20;

struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

/// Nothing allocates between `dlopen` and the loading of the API, so no block changes hands.
fn in_server() -> bool {
    optional_api!(RedisModule_Free).is_some()
}

fn try_alloc(size: usize) -> *mut u8 {
    // SAFETY: any size may be asked for.
    unsafe { api!(RedisModule_TryAlloc(size)) }.cast()
}

/// A block that is freed without its size; `None` if the system has no memory left.
#[inline]
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    NonNull::new(try_alloc(size))
}

/// # Safety
/// `block` came from [`allocate`], and is not used afterwards.
#[inline]
pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_Free(block.as_ptr().cast())) }
}

/// # Safety
/// `block` came from [`allocate`], and is alive.
pub unsafe fn size_of_block(block: NonNull<u8>) -> usize {
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_MallocSize(block.as_ptr().cast())) }
}

fn try_calloc(size: usize) -> *mut u8 {
    if let Some(try_calloc) = optional_api!(RedisModule_TryCalloc) {
        // SAFETY: any size may be asked for.
        return unsafe { try_calloc(1, size) }.cast();
    }
    let block = try_alloc(size);
    // SAFETY: the block is ours and `size` long.
    unsafe {
        if !block.is_null() && size >= LAZY_ZERO_BYTES {
            // Before 7.4 only the aborting calloc exists; the probe has shown that it will succeed.
            api!(RedisModule_Free(block.cast()));
            return api!(RedisModule_Calloc(1, size)).cast();
        }
        if !block.is_null() {
            block.write_bytes(0, size);
        }
    }
    block
}

/// A block that needs more than malloc's alignment starts inside a larger one, whose address is
/// kept just before it.
fn aligned(layout: Layout, allocate: fn(usize) -> *mut u8) -> *mut u8 {
    let align = layout.align();
    if align <= MALLOC_ALIGN {
        return allocate(layout.pad_to_align().size());
    }
    let outer = allocate(layout.size() + align);
    if outer.is_null() {
        return outer;
    }
    // SAFETY: the offset is between MALLOC_ALIGN and `align`, so both writes stay inside `outer`.
    unsafe {
        let block = outer.add(align - outer.addr() % align);
        block.cast::<*mut u8>().sub(1).write(outer);
        block
    }
}

// SAFETY: blocks are as large and as aligned as asked, and go back to where they came from.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if in_server() {
            return aligned(layout, try_alloc);
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if in_server() {
            return aligned(layout, try_calloc);
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout.
        unsafe {
            if !in_server() {
                System.dealloc(block, layout);
            } else if layout.align() <= MALLOC_ALIGN {
                api!(RedisModule_Free(block.cast()));
            } else {
                api!(RedisModule_Free(
                    block.cast::<*mut u8>().sub(1).read().cast()
                ));
            }
        }
    }
}
