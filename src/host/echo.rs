//! Replicates the running command as it came, but under the name that every node knows.
//!
//! A replica may lack the `BF.*` aliases. `Replicate` takes any name, but it looks the name up and
//! parses a format, which costs as much as half of a whole `BF.ADD`. `ReplicateVerbatim` costs next
//! to nothing and reads the command's own `argv`, so we lend that our name for the length of the call.

use std::cell::OnceCell;

use redis_module::raw::RedisModuleString;

use super::ctx::Ctx;
use super::main_thread::MainThread;
use super::string::OwnedStr;

/// A command's name, as a string of the server's that is made once.
pub struct EchoName {
    text: &'static str,
    string: MainThread<OnceCell<OwnedStr>>,
}

impl EchoName {
    pub const fn new(text: &'static str) -> Self {
        let string = MainThread::new(OnceCell::new());
        Self { text, string }
    }
}

/// The running command. `handler!(function, Echo)` passes it as a third argument.
#[derive(Clone, Copy)]
pub struct Echo<'a> {
    ctx: Ctx<'a>,
    argv: *mut *mut RedisModuleString,
}

impl<'a> Echo<'a> {
    /// # Safety
    /// The server has passed `argv` to the command of `ctx`, and nothing borrows its first element.
    #[inline]
    pub unsafe fn new(ctx: Ctx<'a>, argv: *mut *mut RedisModuleString) -> Self {
        Self { ctx, argv }
    }

    #[inline]
    pub fn replicate_as(self, name: &'static EchoName) {
        let name = name
            .string
            .get_or_init(|| OwnedStr::new(name.text.as_bytes()));
        // SAFETY: the contract of `new`. The server copies the list and retains its strings, and
        // the client's own name is back before anything else can see it.
        unsafe {
            let called_as = self.argv.replace(name.raw());
            self.ctx.replicate_verbatim();
            self.argv.write(called_as);
        }
    }
}
