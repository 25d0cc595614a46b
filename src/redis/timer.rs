//! Timers.

use std::ffi::c_void;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::barrier::contain;
use super::ctx::Ctx;

pub struct Timer(RedisModuleTimerID);

impl Timer {
    pub fn start(milliseconds: u64, callback: fn(Ctx<'_>)) -> Self {
        let (ctx, delay) = (Ctx::detached().raw(), milliseconds as i64);
        // SAFETY: a live context; `fire` takes its data for the function that it is.
        Self(unsafe {
            api!(RedisModule_CreateTimer(
                ctx,
                delay,
                Some(fire),
                callback as *mut c_void
            ))
        })
    }

    /// Never from its own callback, where the server would free it twice: drop it there.
    pub fn stop(self) {
        // SAFETY: a live context; a timer that has fired is refused.
        unsafe {
            api!(RedisModule_StopTimer(
                Ctx::detached().raw(),
                self.0,
                ptr::null_mut()
            ))
        };
    }
}

unsafe extern "C" fn fire(ctx: *mut RedisModuleCtx, callback: *mut c_void) {
    // SAFETY: the timer's context, and the function that `start` was given.
    contain(|| unsafe { std::mem::transmute::<*mut c_void, fn(Ctx<'_>)>(callback)(Ctx::new(ctx)) });
}
