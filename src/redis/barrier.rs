//! Keeps a panic from crossing into the server, where it would abort the process.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

use super::log::{Level, log};

static PANICS: AtomicU64 = AtomicU64::new(0);

/// Every callback runs its body in here. `None` means that it panicked.
#[inline]
pub(super) fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// Gives a callback the function that was registered with it, where the server has no place for a
/// pointer of ours. A function that captures nothing has no bytes, so its type says all about it.
///
/// # Safety
/// A value of `F` has been seen.
#[inline(always)]
pub(super) unsafe fn registered<F: Copy + 'static>() -> F {
    const { assert!(size_of::<F>() == 0, "a callback must capture nothing") };
    // SAFETY: a copy of a value without bytes.
    unsafe { std::mem::zeroed() }
}

pub fn panics() -> u64 {
    PANICS.load(Ordering::Relaxed)
}

pub(super) fn log_panics() {
    panic::set_hook(Box::new(|panic| {
        // A bug that every request hits must not fill the disk.
        if (PANICS.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            let panic = panic.to_string();
            let panic = panic.escape_default();
            log(Level::Warning, format_args!("please report this: {panic}"));
        }
    }));
}
