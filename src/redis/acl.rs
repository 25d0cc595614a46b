//! Which key names the caller may use.

use std::ffi::c_int;
use std::ptr::NonNull;

use redis_module::raw::{self, RedisModuleUser};

use super::ctx::{Ctx, is_ok};
use super::string::{OwnedStr, Str};

/// Has no user if another module is calling. The server lets that write any key; we show it none.
pub struct Caller(Option<NonNull<RedisModuleUser>>);

impl Caller {
    pub fn of(ctx: Ctx<'_>) -> Self {
        // SAFETY: a live context; the name and the user are ours to free. On 7.0 the current user's
        // name crashes for a client without one, so that call is only for scripts, which have one.
        unsafe {
            let name = api!(RedisModule_GetClientUserNameById(ctx.raw(), ctx.client()));
            let name = OwnedStr::adopt(name).or_else(|| {
                let in_script = ctx.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA);
                in_script
                    .then(|| OwnedStr::adopt(api!(RedisModule_GetCurrentUserName(ctx.raw()))))?
            });
            Self(name.and_then(|name| {
                NonNull::new(api!(RedisModule_GetModuleUserFromUserName(name.raw())))
            }))
        }
    }

    pub fn may_read(&self, key: &Str) -> bool {
        self.may(raw::REDISMODULE_CMD_KEY_ACCESS as c_int, key)
    }

    pub fn may_write(&self, key: &Str) -> bool {
        self.0.is_none() || self.may(raw::REDISMODULE_CMD_KEY_UPDATE as c_int, key)
    }

    fn may(&self, access: c_int, key: &Str) -> bool {
        self.0.is_some_and(|user| {
            // SAFETY: a live user and a live string.
            is_ok(unsafe {
                api!(RedisModule_ACLCheckKeyPermissions(
                    user.as_ptr(),
                    key.raw(),
                    access
                ))
            })
        })
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(user) = self.0 {
            // SAFETY: frees our handle, not the server's user.
            unsafe { api!(RedisModule_FreeModuleUser(user.as_ptr())) };
        }
    }
}
