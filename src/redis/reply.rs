//! Replies, written straight into the client's buffer.

use std::ffi::{CStr, c_long};
use std::fmt::Display;

use super::ctx::Ctx;
use super::string::c_text;

macro_rules! replies {
    ($($(#[$doc:meta])* $name:ident($($parameter:ident: $type:ty)?) = $function:ident($($argument:expr),*);)*) => {
        impl Ctx<'_> {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(self $(, $parameter: $type)?) {
                // SAFETY: a live context; the server copies what it is given.
                unsafe { api!($function(self.raw() $(, $argument)*)) };
            }
        )*}
    };
}

replies! {
    reply_integer(number: i64) = RedisModule_ReplyWithLongLong(number);
    /// 1 or 0 in RESP2.
    reply_bool(yes: bool) = RedisModule_ReplyWithBool(yes.into());
    /// A bulk string in RESP2.
    reply_double(number: f64) = RedisModule_ReplyWithDouble(number);
    reply_bytes(bytes: &[u8]) = RedisModule_ReplyWithStringBuffer(bytes.as_ptr().cast(), bytes.len());
    reply_simple(text: &CStr) = RedisModule_ReplyWithSimpleString(text.as_ptr());
    reply_nil() = RedisModule_ReplyWithNull();
    reply_array(length: usize) = RedisModule_ReplyWithArray(length as c_long);
    /// A flat array in RESP2.
    reply_map(pairs: usize) = RedisModule_ReplyWithMap(pairs as c_long);
    /// The text starts with its code, such as `ERR`.
    reply_error(error: impl Display) = RedisModule_ReplyWithError(c_text(error).as_ptr());
}

impl Ctx<'_> {
    pub fn reply_ok(self) {
        self.reply_simple(c"OK");
    }

    #[inline]
    pub fn reply_bytes_or_nil(self, bytes: Option<&[u8]>) {
        match bytes {
            Some(bytes) => self.reply_bytes(bytes),
            None => self.reply_nil(),
        }
    }
}
