//! Other connections.

use std::ffi::CStr;

use redis_module::raw::RedisModuleClientInfoV1;

use super::ctx::{Ctx, is_ok};
use super::string::OwnedStr;

impl Ctx<'_> {
    /// `None` for a connection that has closed.
    pub fn address_of(self, client: u64) -> Option<String> {
        let mut info = RedisModuleClientInfoV1 {
            version: 1,
            // SAFETY: the other fields are integers.
            ..unsafe { std::mem::zeroed() }
        };
        // SAFETY: a structure of the version that it states.
        let found = is_ok(unsafe {
            api!(RedisModule_GetClientInfoById(
                (&raw mut info).cast(),
                client
            ))
        });
        let host = CStr::from_bytes_until_nul(bytemuck::cast_slice(&info.addr)).ok()?;
        found.then(|| format!("{}:{}", host.to_string_lossy(), info.port))
    }

    /// What `CLIENT SETNAME` set, from Redis 7.0.3 on.
    pub fn name_of(self, client: u64) -> Option<OwnedStr> {
        let get_name = optional_api!(RedisModule_GetClientNameById)?;
        // SAFETY: a live context; the name is ours to free.
        unsafe { OwnedStr::adopt(get_name(self.raw(), client)) }
    }

    pub fn disconnect(self, client: u64) {
        // SAFETY: a live context; an unknown client is refused.
        unsafe { api!(RedisModule_DeauthenticateAndCloseClient(self.raw(), client)) };
    }
}
