//! Active defragmentation, as a data type's method sees it.

use redis_module::raw::RedisModuleDefragCtx;

pub struct Defrag(*mut RedisModuleDefragCtx);

impl Defrag {
    /// # Safety
    /// The server has passed `raw` to the method that is running.
    pub unsafe fn new(raw: *mut RedisModuleDefragCtx) -> Self {
        Self(raw)
    }

    /// # Safety
    /// `block` is a whole allocation, to which nothing else points.
    pub unsafe fn moved<T>(&self, block: *mut T) -> *mut T {
        // SAFETY: the caller's contract, and a live context.
        let moved = unsafe { api!(RedisModule_DefragAlloc(self.0, block.cast())) };
        if moved.is_null() { block } else { moved.cast() }
    }
}
