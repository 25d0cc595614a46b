//! Keeps a panic from crossing into the server, where it would abort the process.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use redis_module::raw;

use super::ctx::Ctx;
use super::log::{Level, log};

static PANICS: AtomicU64 = AtomicU64::new(0);
/// The server is writing a snapshot or an AOF.
pub(super) static IS_SAVING: AtomicBool = AtomicBool::new(false);

/// Every callback runs its body in here. `None` means that it panicked.
#[inline]
pub(super) fn contain<T>(body: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).ok()
}

/// For a callback that writes data out. It cannot report a failure, and a file with half a value
/// would replace the last good one, so the process ends instead. That is nearly always a fork, and
/// the server then reports a failed save. Half a `DUMP` does no harm: `RESTORE` refuses it.
pub(super) fn contain_save(body: impl FnOnce()) {
    if contain(body).is_none() && is_saving() {
        std::process::abort();
    }
}

/// False for a `DUMP` or a `MIGRATE`.
pub fn is_saving() -> bool {
    IS_SAVING.load(Ordering::Relaxed)
        || Ctx::detached().has_flag(raw::REDISMODULE_CTX_FLAGS_IS_CHILD)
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
