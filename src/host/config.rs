//! The module's `CONFIG` parameters, each `cacheguard.<name>`.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, Ordering};

use redis_module::raw::{self, RedisModuleString};

use super::ctx::{Ctx, is_ok, status};

pub static MAX_WAITERS: Number = Number::new(c"max-waiters", 4096, 0..=1_000_000);
pub static SUSPECT_VERIFY_RATE: Number = Number::new(c"suspect-verify-rate", 100, 0..=1_000_000);

pub(super) fn register(ctx: Ctx<'_>) -> bool {
    MAX_WAITERS.register(ctx) && SUSPECT_VERIFY_RATE.register(ctx)
}

/// Applies `redis.conf` to every parameter registered so far.
pub(super) fn load(ctx: Ctx<'_>) -> bool {
    // SAFETY: the context of the module's load.
    is_ok(unsafe { api!(RedisModule_LoadConfigs(ctx.raw())) })
}

pub struct Number {
    name: &'static CStr,
    value: AtomicI64,
    range: RangeInclusive<i64>,
    /// `REDISMODULE_CONFIG_*`.
    flags: u32,
}

impl Number {
    pub const fn new(name: &'static CStr, default: i64, range: RangeInclusive<i64>) -> Self {
        Self {
            name,
            value: AtomicI64::new(default),
            range,
            flags: raw::REDISMODULE_CONFIG_DEFAULT,
        }
    }

    /// Takes and shows units, such as `4gb`.
    pub const fn in_bytes(mut self) -> Self {
        self.flags = raw::REDISMODULE_CONFIG_MEMORY;
        self
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.value.load(Ordering::Relaxed) as u64
    }

    pub(super) fn register(&'static self, ctx: Ctx<'_>) -> bool {
        unsafe extern "C" fn get(_: *const c_char, value: *mut c_void) -> c_longlong {
            // SAFETY: the pointer registered below.
            unsafe { &*value.cast::<AtomicI64>() }.load(Ordering::Relaxed)
        }
        unsafe extern "C" fn set(
            _: *const c_char,
            number: c_longlong,
            value: *mut c_void,
            _: *mut *mut RedisModuleString,
        ) -> c_int {
            // SAFETY: the pointer registered below.
            unsafe { &*value.cast::<AtomicI64>() }.store(number, Ordering::Relaxed);
            status(true)
        }
        // SAFETY: the context of the module's load, and a value that lives for good.
        is_ok(unsafe {
            api!(RedisModule_RegisterNumericConfig(
                ctx.raw(),
                self.name.as_ptr(),
                self.value.load(Ordering::Relaxed),
                self.flags,
                *self.range.start(),
                *self.range.end(),
                Some(get),
                Some(set),
                None,
                self.value.as_ptr().cast(),
            ))
        })
    }
}
