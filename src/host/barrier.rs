//! Keeps a panic from crossing into the server, where it would abort the process.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};

use super::ctx::{Level, log};

static PANICS: AtomicU64 = AtomicU64::new(0);

/// Every callback runs its body in here. `None` means that it panicked.
#[inline]
pub fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

pub fn panics() -> u64 {
    PANICS.load(Ordering::Relaxed)
}

pub fn log_panics() {
    panic::set_hook(Box::new(|panic| {
        // A bug that every request hits must not fill the disk.
        if (PANICS.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            let panic = panic.to_string();
            let panic = panic.escape_default();
            log(Level::Warning, format_args!("please report this: {panic}"));
        }
    }));
}
