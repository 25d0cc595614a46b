//! `CONFIG` parameters, each named `<module>.<name>`.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char, c_int, c_longlong, c_void};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, Ordering};

use redis_module::raw::{self, RedisModuleString};

use super::barrier::contain;
use super::ctx::{Ctx, is_ok, status};
use super::main_thread::MainThread;
use super::string::{OwnedStr, Str};

/// Applies `redis.conf` to every parameter registered so far.
pub fn load(ctx: Ctx<'_>) -> bool {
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

    pub fn register(&'static self, ctx: Ctx<'_>) -> bool {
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

/// A parameter whose value is kept elsewhere. Its default is what `get` gives at registration.
pub struct Text {
    name: &'static CStr,
    get: fn() -> Vec<u8>,
    set: fn(&[u8]) -> Result<(), String>,
    /// `REDISMODULE_CONFIG_*`.
    flags: u32,
    /// The server reads the value from a string that we must keep alive.
    shown: MainThread<RefCell<Option<OwnedStr>>>,
}

impl Text {
    pub const fn new(
        name: &'static CStr,
        get: fn() -> Vec<u8>,
        set: fn(&[u8]) -> Result<(), String>,
    ) -> Self {
        let shown = MainThread::new(RefCell::new(None));
        Self {
            name,
            get,
            set,
            flags: raw::REDISMODULE_CONFIG_DEFAULT,
            shown,
        }
    }

    /// Is set only when the module loads. `CONFIG REWRITE` still writes it out.
    pub const fn immutable(mut self) -> Self {
        self.flags = raw::REDISMODULE_CONFIG_IMMUTABLE;
        self
    }

    pub fn register(&'static self, ctx: Ctx<'_>) -> bool {
        unsafe extern "C" fn get(_: *const c_char, text: *mut c_void) -> *mut RedisModuleString {
            // SAFETY: the pointer registered below.
            let text = unsafe { &*text.cast::<Text>() };
            let value = OwnedStr::new(&contain(text.get).unwrap_or_default());
            text.shown.borrow_mut().insert(value).raw()
        }
        unsafe extern "C" fn set(
            _: *const c_char,
            value: *mut RedisModuleString,
            text: *mut c_void,
            complaint: *mut *mut RedisModuleString,
        ) -> c_int {
            // SAFETY: the pointer registered below, and the server's string.
            let (text, value) = unsafe { (&*text.cast::<Text>(), Str::bytes_of(value)) };
            let result = contain(|| (text.set)(value));
            if let Some(Err(cause)) = &result {
                // SAFETY: the server's place for a string, which it then frees.
                unsafe { *complaint = OwnedStr::new(cause.as_bytes()).into_raw() };
            }
            status(result == Some(Ok(())))
        }
        // SAFETY: the context of the module's load; the server copies the name and the default.
        is_ok(unsafe {
            api!(RedisModule_RegisterStringConfig(
                ctx.raw(),
                self.name.as_ptr(),
                CString::new((self.get)()).unwrap_or_default().as_ptr(),
                self.flags,
                Some(get),
                Some(set),
                None,
                std::ptr::from_ref(self).cast_mut().cast(),
            ))
        })
    }
}
