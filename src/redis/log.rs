//! The server's log.

use std::fmt::Display;

use super::ctx::Ctx;
use super::string::c_text;

pub enum Level {
    Notice,
    Warning,
}

/// Users' bytes must be escaped first.
pub fn log(level: Level, message: impl Display) {
    let level = match level {
        Level::Notice => c"notice",
        Level::Warning => c"warning",
    };
    let (ctx, message) = (Ctx::detached().raw(), c_text(message));
    // SAFETY: the format takes the one string given; logging works from any thread.
    unsafe {
        api!(RedisModule_Log(
            ctx,
            level.as_ptr(),
            c"%s".as_ptr(),
            message.as_ptr()
        ))
    }
}
