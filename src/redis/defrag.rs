//! Active defragmentation, as a data type's method sees it.

use redis_module::raw::RedisModuleDefragCtx;

pub struct Defrag(*mut RedisModuleDefragCtx);

impl Defrag {
    /// # Safety
    /// The server has passed `raw` to the method that is running.
    pub(super) unsafe fn new(raw: *mut RedisModuleDefragCtx) -> Self {
        Self(raw)
    }

    /// # Safety
    /// `block` is a whole allocation, to which nothing else points.
    pub unsafe fn moved<T>(&self, block: *mut T) -> *mut T {
        // SAFETY: the caller's contract, and a live context.
        let moved = unsafe { api!(RedisModule_DefragAlloc(self.0, block.cast())) };
        if moved.is_null() { block } else { moved.cast() }
    }

    pub fn boxed<T>(&self, allocation: Box<T>) -> Box<T> {
        // Only such a box is a whole allocation of the server's.
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 8) };
        // SAFETY: the box is ours, and its bytes move unchanged.
        unsafe { Box::from_raw(self.moved(Box::into_raw(allocation))) }
    }

    pub fn slice<T>(&self, allocation: Box<[T]>) -> Box<[T]> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 8) };
        let length = allocation.len();
        if length == 0 {
            return allocation;
        }
        // SAFETY: the box is ours, and its bytes move unchanged.
        unsafe {
            let start = self.moved(Box::into_raw(allocation).cast::<T>());
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, length))
        }
    }
}
