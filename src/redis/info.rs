//! The module's section of `INFO`.

use std::ffi::c_int;
use std::fmt::Display;

use redis_module::raw::RedisModuleInfoCtx;

use super::barrier::{contain, registered};
use super::ctx::{Ctx, is_ok};
use super::string::c_text;

pub struct InfoSection {
    raw: *mut RedisModuleInfoCtx,
    /// The server has crashed, so its keys must be left alone.
    pub for_crash_report: bool,
}

impl InfoSection {
    pub fn add(&self, field: impl Display, value: impl Display) {
        let (field, value) = (c_text(field), c_text(value));
        // SAFETY: the callback's context; the server copies both strings.
        unsafe {
            api!(RedisModule_InfoAddFieldCString(
                self.raw,
                field.as_ptr(),
                value.as_ptr()
            ))
        };
    }

    pub fn register<F: Fn(&Self) + Copy + 'static>(ctx: Ctx<'_>, _write: F) -> bool {
        // SAFETY: the context of the module's load.
        is_ok(unsafe { api!(RedisModule_RegisterInfoFunc(ctx.raw(), Some(write::<F>))) })
    }
}

unsafe extern "C" fn write<F: Fn(&InfoSection) + Copy + 'static>(
    raw: *mut RedisModuleInfoCtx,
    crashed: c_int,
) {
    // SAFETY: the callback's context, and the function that was registered.
    contain(|| unsafe {
        // It fails if another section was asked for.
        if is_ok(api!(RedisModule_InfoAddSection(raw, c"".as_ptr()))) {
            let for_crash_report = crashed != 0;
            registered::<F>()(&InfoSection {
                raw,
                for_crash_report,
            });
        }
    });
}
