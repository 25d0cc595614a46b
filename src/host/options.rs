//! What the module tells the server about its ways.

use std::cell::Cell;
use std::ffi::c_int;

use redis_module::raw::{self, REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED as CLOSE_QUIETLY};

use super::ctx::Ctx;
use super::main_thread::MainThread;

/// Valkey's `HANDLE_ATOMIC_SLOT_MIGRATION`.
const VALKEY_SLOT_MIGRATION: u32 = 1 << 5;

static DECLARED: MainThread<Cell<u32>> = MainThread::new(Cell::new(0));

pub fn declare(ctx: Ctx<'_>) {
    let wanted = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | CLOSE_QUIETLY;
    // SAFETY: takes nothing.
    let known = optional_api!(RedisModule_GetModuleOptionsAll).map_or(0, |all| unsafe { all() });
    DECLARED.set(wanted | (known as u32 & VALKEY_SLOT_MIGRATION));
    set(ctx, DECLARED.get());
}

/// A written key that `close` closes counts as modified, for `WATCH` and client tracking.
/// `SignalModifiedKey` does the same, but on Redis 8 it looks the key up again.
#[inline]
pub fn signalling(ctx: Ctx<'_>, close: impl FnOnce()) {
    set(ctx, DECLARED.get() & !CLOSE_QUIETLY);
    close();
    set(ctx, DECLARED.get());
}

#[inline]
fn set(ctx: Ctx<'_>, options: u32) {
    // SAFETY: a live context.
    unsafe { api!(RedisModule_SetModuleOptions(ctx.raw(), options as c_int)) };
}
