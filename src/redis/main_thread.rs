//! Statics for state that only the holder of the server's global lock touches.

use std::ops::Deref;

pub struct MainThread<T>(T);

// SAFETY: the server runs one callback at a time, and `free`, the exception, uses none of these.
unsafe impl<T> Sync for MainThread<T> {}

impl<T> MainThread<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for MainThread<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
