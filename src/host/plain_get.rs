//! `PLAINGET`: a command filter that turns `GET` on a guard's keys into `CACHE.PLAINGET`.
//!
//! It runs for every command, before authentication, so it changes no state and is registered only
//! while some guard asks for it.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;

use redis_module::raw::{self, RedisModuleCommandFilter, RedisModuleCommandFilterCtx};

use super::barrier::contain;
use super::ctx::Ctx;
use super::main_thread::MainThread;
use super::node::inspect;
use super::string::{OwnedStr, Str};

static FILTER: MainThread<Cell<*mut RedisModuleCommandFilter>> =
    MainThread::new(Cell::new(ptr::null_mut()));

pub fn enable(wanted: bool) {
    let (ctx, filter) = (Ctx::detached().raw(), FILTER.get());
    let not_our_own_calls = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
    // SAFETY: the detached context; guards never change while the filter runs.
    unsafe {
        if wanted && filter.is_null() {
            FILTER.set(api!(RedisModule_RegisterCommandFilter(
                ctx,
                Some(rename_get),
                not_our_own_calls
            )));
        } else if !wanted && !filter.is_null() {
            api!(RedisModule_UnregisterCommandFilter(
                ctx,
                FILTER.replace(ptr::null_mut())
            ));
        }
    }
}

unsafe extern "C" fn rename_get(command: *mut RedisModuleCommandFilterCtx) {
    // SAFETY: the server's command, with two arguments; it takes the new name over.
    contain(|| unsafe {
        let arg = |index| Str::bytes_of(api!(RedisModule_CommandFilterArgGet(command, index)));
        if api!(RedisModule_CommandFilterArgsCount(command)) != 2
            || !arg(0).eq_ignore_ascii_case(b"get")
        {
            return;
        }
        let covered = inspect(|engine| {
            let guards = engine.guards();
            guards[guards.find(arg(1)).guard].settings.plain_get
        });
        if covered == Some(true) {
            let name = OwnedStr::new(b"CACHE.PLAINGET").into_raw();
            api!(RedisModule_CommandFilterArgReplace(command, 0, name));
        }
    });
}
