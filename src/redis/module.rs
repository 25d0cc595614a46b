//! The module's entry point.

use std::ffi::{CStr, c_int};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::barrier::{contain, log_panics};
use super::ctx::{Ctx, is_ok, status};
use super::log::{Level, log};
use super::string::Str;

/// 7.0.0 cannot be asked whether it has room for a write.
const OLDEST_SERVER: c_int = 0x07_00_01;

/// Valkey's `HANDLE_ATOMIC_SLOT_MIGRATION`.
const VALKEY_SLOT_MIGRATION: u32 = 1 << 5;

/// Exports the function that the server calls first. `$load` gets the load arguments; its error
/// goes to the log.
macro_rules! entry_point {
    ($name:literal, $load:path) => {
        #[allow(unsafe_code)]
        #[unsafe(export_name = "RedisModule_OnLoad")]
        unsafe extern "C" fn on_load(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: only the server calls this.
            unsafe { $crate::redis::module::start(ctx, (argv, argc), $name, $load) }
        }
    };
}
pub(crate) use entry_point;

/// # Safety
/// The first two arguments are the ones that the server passed to the entry point.
pub unsafe fn start(
    ctx: *mut RedisModuleCtx,
    (argv, argc): (*mut *mut RedisModuleString, c_int),
    name: &CStr,
    load: fn(Ctx<'_>, &[Str]) -> Result<(), String>,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the caller's contract. Nothing may allocate before the API is loaded.
    let (ctx, args) = unsafe {
        if !is_ok(raw::Export_RedisModule_Init(
            ctx,
            name.as_ptr(),
            version(),
            api_version,
        )) {
            return status(false);
        }
        if { raw::RedisModule_GetServerVersion }.is_none_or(|version| version() < OLDEST_SERVER) {
            let complaint = c"%s needs Redis 7.0.1 or later, or Valkey";
            api!(RedisModule_Log(
                ctx,
                c"warning".as_ptr(),
                complaint.as_ptr(),
                name.as_ptr()
            ));
            return status(false);
        }
        (Ctx::new(ctx), Str::slice(argv, argc))
    };
    let loaded = contain(|| {
        ctx.keep_detached();
        log_panics();
        declare_options(ctx);
        load(ctx, args).map_err(|cause| log(Level::Warning, cause))
    });
    status(loaded == Some(Ok(())))
}

/// 1.2.3 is 10203, as `MODULE LIST` shows versions.
fn version() -> c_int {
    let parts = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    let parts = parts.iter().map(|part| part.parse().unwrap_or(0));
    parts.fold(0, |version, part: c_int| version * 100 + part)
}

fn declare_options(ctx: Ctx<'_>) {
    let wanted = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED;
    // SAFETY: takes nothing.
    let known = optional_api!(RedisModule_GetModuleOptionsAll).map_or(0, |all| unsafe { all() });
    let options = wanted | (known as u32 & VALKEY_SLOT_MIGRATION);
    // SAFETY: the context of the module's load.
    unsafe { api!(RedisModule_SetModuleOptions(ctx.raw(), options as c_int)) };
}
