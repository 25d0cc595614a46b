//! Values that belong to the server, as a module sees them.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::{ManuallyDrop, transmute_copy};

use super::main_thread::MainThread;

/// A value that the server can keep.
///
/// # Safety
/// The type is one pointer that is never null, and may be dropped on any thread.
pub unsafe trait Pointer: Sized {}

// SAFETY: a box of a sized type is one such pointer.
unsafe impl<T: Send> Pointer for Box<T> {}

pub(super) fn into_raw<V: Pointer>(value: V) -> *mut c_void {
    // SAFETY: the trait's contract.
    unsafe { transmute_copy(&ManuallyDrop::new(value)) }
}

/// # Safety
/// `raw` came from [`into_raw`] for this type, and its value is alive.
#[inline]
pub(super) unsafe fn from_raw<V: Pointer>(raw: *const c_void) -> ManuallyDrop<V> {
    // SAFETY: the caller's contract.
    unsafe { transmute_copy(&raw) }
}

/// Counts the times that a value of the module's has come to a key or left one.
static MOVES: MainThread<Cell<u64>> = MainThread::new(Cell::new(0));

#[inline]
pub(super) fn outdate_sightings() {
    MOVES.set(MOVES.get() + 1);
}

/// What a key held when it was last open. It can be read until any value comes or goes.
pub struct Sighting<V> {
    value: Option<ManuallyDrop<V>>,
    moves: u64,
}

impl<V> Sighting<V> {
    #[inline]
    pub(super) fn new(value: Option<ManuallyDrop<V>>) -> Self {
        let moves = MOVES.get();
        Self { value, moves }
    }

    #[inline]
    pub fn is_current(&self) -> bool {
        self.moves == MOVES.get()
    }

    #[inline]
    pub fn get(&self) -> Option<&V> {
        self.value.as_deref().filter(|_| self.is_current())
    }
}
