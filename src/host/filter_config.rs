//! The defaults of new filters, and how much memory a filter may take.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use redis_module::raw::{self, RedisModuleString};

use super::config::Number;
use super::ctx::{Ctx, c_text, is_ok, status};
use super::main_thread::MainThread;
use super::string::{OwnedStr, Str};
use crate::filter::{Capacity, ErrorRate, Expansion, Limits, MAX_BYTES, Need, Spec};
use crate::syntax::parse;

static MAX_FILTER_BYTES: Number =
    Number::new(c"max-filter-bytes", 4 << 30, 0..=MAX_BYTES as i64).in_bytes();
static CAPACITY: Number = Number::new(
    c"bf-initial-size",
    Capacity::DEFAULT.get() as i64,
    1..=Capacity::MAX as i64,
);
static EXPANSION: Number = Number::new(
    c"bf-expansion-factor",
    Expansion::DEFAULT.get() as i64,
    0..=Expansion::MAX as i64,
);
static ERROR_RATE: MainThread<Cell<ErrorRate>> = MainThread::new(Cell::new(ErrorRate::DEFAULT));
/// The server reads the rate from a string that we must keep alive.
static ERROR_RATE_TEXT: MainThread<RefCell<Option<OwnedStr>>> = MainThread::new(RefCell::new(None));

/// A filter up to this size is like any small value: allowed whenever the server takes writes.
const SMALL_BYTES: u64 = 64 << 10;

pub fn defaults() -> Spec {
    Spec {
        rate: ERROR_RATE.get(),
        capacity: Capacity::new(CAPACITY.get()).unwrap_or(Capacity::DEFAULT),
        expansion: Expansion::new(EXPANSION.get()).unwrap_or(Expansion::DEFAULT),
    }
}

/// Runs `work` under the limits of the running command. One that is replayed has none.
#[inline(always)]
pub fn with_limits<T>(ctx: Ctx<'_>, work: impl FnOnce(&Limits) -> T) -> T {
    let has_room = |need| ctx.has_room() && fits_maxmemory(ctx, need);
    work(&Limits::new(MAX_FILTER_BYTES.get(), &has_room).unless(&|| ctx.is_replayed()))
}

/// The same for a data type's methods. They serve `RESTORE` and `COPY`, which the server refuses
/// when it is full, but also a snapshot or a primary, whose filters must load whatever their size.
pub(super) fn with_load_limits<T>(work: impl FnOnce(&Limits) -> T) -> T {
    let ctx = Ctx::detached();
    let obliged = raw::REDISMODULE_CTX_FLAGS_LOADING
        | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING
        | raw::REDISMODULE_CTX_FLAGS_SLAVE;
    let has_room = |need| fits_maxmemory(ctx, need);
    work(&Limits::new(MAX_FILTER_BYTES.get(), &has_room).unless(&|| ctx.has_flag(obliged)))
}

/// The server checks `maxmemory` only between commands, and a filter is one huge allocation.
fn fits_maxmemory(ctx: Ctx<'_>, need: Need) -> bool {
    // SAFETY: takes nothing.
    let used = f64::from(unsafe { api!(RedisModule_GetUsedMemoryRatio()) });
    if need.total <= SMALL_BYTES || used == 0.0 {
        return true;
    }
    let maxmemory = ctx.server_info(c"memory", c"maxmemory").unwrap_or(u64::MAX);
    // A cache that evicts is always full. It makes room, but a filter may not push everything out.
    need.extra as f64 <= (1.0 - used) * maxmemory as f64
        || (need.total <= maxmemory / 2 && ctx.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT))
}

pub(super) fn register(ctx: Ctx<'_>) -> bool {
    let default_rate = c_text(ErrorRate::DEFAULT.get());
    // SAFETY: the context of the module's load; the server copies the name and the default.
    let registered = is_ok(unsafe {
        api!(RedisModule_RegisterStringConfig(
            ctx.raw(),
            c"bf-error-rate".as_ptr(),
            default_rate.as_ptr(),
            raw::REDISMODULE_CONFIG_DEFAULT,
            Some(get_error_rate),
            Some(set_error_rate),
            None,
            ptr::null_mut(),
        ))
    });
    let numbers = [&MAX_FILTER_BYTES, &CAPACITY, &EXPANSION];
    registered && numbers.into_iter().all(|number| number.register(ctx))
}

unsafe extern "C" fn get_error_rate(_: *const c_char, _: *mut c_void) -> *mut RedisModuleString {
    let text = OwnedStr::new(ERROR_RATE.get().get().to_string().as_bytes());
    ERROR_RATE_TEXT.borrow_mut().insert(text).raw()
}

unsafe extern "C" fn set_error_rate(
    _: *const c_char,
    text: *mut RedisModuleString,
    _: *mut c_void,
    complaint: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server's string.
    let rate = parse(unsafe { Str::bytes_of(text) }).unwrap_or(f64::NAN);
    let accepted = ErrorRate::new(rate).map(|rate| ERROR_RATE.set(rate));
    if let Err(cause) = accepted {
        // SAFETY: the server's place for a string, which it then frees.
        unsafe { *complaint = OwnedStr::new(cause.to_string().as_bytes()).into_raw() };
    }
    status(accepted.is_ok())
}
