//! Running the server's commands.

use std::ffi::{CStr, c_int};
use std::ptr::NonNull;

use redis_module::raw::{self, RedisModuleCallReply};

use super::ctx::Ctx;
use super::string::Str;

/// Frees the reply, after showing `read` its text if it is of this kind.
///
/// # Safety
/// `reply` is null, or ours to free.
unsafe fn read_text<T>(
    reply: *mut RedisModuleCallReply,
    kind: isize,
    read: impl FnOnce(&[u8]) -> T,
) -> Option<T> {
    let (reply, mut length) = (NonNull::new(reply)?.as_ptr(), 0);
    // SAFETY: the reply's bytes live until it is freed.
    unsafe {
        let result = (api!(RedisModule_CallReplyType(reply)) == kind as c_int).then(|| {
            let bytes = api!(RedisModule_CallReplyStringPtr(reply, &mut length));
            read(std::slice::from_raw_parts(bytes.cast(), length))
        });
        api!(RedisModule_FreeCallReply(reply));
        result
    }
}

impl Ctx<'_> {
    /// Runs a command that takes one key and replies with a string.
    pub fn call_on_key<T>(
        self,
        command: &CStr,
        key: &Str,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        // SAFETY: "s" takes one string; the reply is ours.
        unsafe {
            let reply = api!(RedisModule_Call(
                self.raw(),
                command.as_ptr(),
                c"s".as_ptr(),
                key.raw()
            ));
            read_text(reply, raw::REDISMODULE_REPLY_STRING, read)
        }
    }

    /// Runs a command without arguments under the checks that a script's would meet: memory, the
    /// disk and the number of replicas. Returns its error, if any.
    pub fn refusal_of(self, command: &CStr) -> Option<String> {
        let text = |error: &[u8]| String::from_utf8_lossy(error).into_owned();
        // SAFETY: the format takes no arguments; the reply is ours.
        unsafe {
            let reply = api!(RedisModule_Call(
                self.raw(),
                command.as_ptr(),
                c"EMS".as_ptr()
            ));
            read_text(reply, raw::REDISMODULE_REPLY_ERROR, text)
        }
    }
}
