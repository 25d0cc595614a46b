//! A filter that sees every command but the module's own, even before authentication.

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleCommandFilter, RedisModuleCommandFilterCtx};

use super::barrier::{contain, registered};
use super::ctx::Ctx;
use super::string::{OwnedStr, Str};

/// Registered until it is dropped, which must not happen while it runs.
pub struct CommandFilter(*mut RedisModuleCommandFilter);

pub struct FilteredCommand(*mut RedisModuleCommandFilterCtx);

impl CommandFilter {
    pub fn new<F: Fn(&mut FilteredCommand) + Copy + 'static>(_filter: F) -> Self {
        let flags = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
        // SAFETY: a live context.
        Self(unsafe {
            api!(RedisModule_RegisterCommandFilter(
                Ctx::detached().raw(),
                Some(run::<F>),
                flags
            ))
        })
    }
}

impl Drop for CommandFilter {
    fn drop(&mut self) {
        // SAFETY: a live context, and a filter that is registered.
        unsafe {
            api!(RedisModule_UnregisterCommandFilter(
                Ctx::detached().raw(),
                self.0
            ))
        };
    }
}

impl FilteredCommand {
    /// The command's name and argument, if it has just one.
    #[inline]
    pub fn as_pair(&self) -> Option<[&[u8]; 2]> {
        // SAFETY: the server's command, whose arguments live until one is replaced.
        unsafe {
            let arg = |index| Str::bytes_of(api!(RedisModule_CommandFilterArgGet(self.0, index)));
            (api!(RedisModule_CommandFilterArgsCount(self.0)) == 2).then(|| [arg(0), arg(1)])
        }
    }

    pub fn rename(&mut self, name: &[u8]) {
        // SAFETY: the server's command, which takes the string over.
        unsafe {
            api!(RedisModule_CommandFilterArgReplace(
                self.0,
                0,
                OwnedStr::new(name).into_raw()
            ))
        };
    }
}

unsafe extern "C" fn run<F: Fn(&mut FilteredCommand) + Copy + 'static>(
    command: *mut RedisModuleCommandFilterCtx,
) {
    // SAFETY: the function that was registered.
    contain(|| unsafe { registered::<F>() }(&mut FilteredCommand(command)));
}
