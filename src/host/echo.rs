//! Replicates the running command as it came, but under another name, and perhaps with another
//! argument.
//!
//! `Replicate` takes any command, but it looks the name up and parses a format, which costs as much
//! as half of a whole `BF.ADD`. `ReplicateVerbatim` costs next to nothing and reads the command's own
//! `argv`, so we lend that our strings for the length of the call.

use redis_module::raw::RedisModuleString;

use super::ctx::Ctx;
use super::string::Str;

/// The running command. `handler!(function, Echo)` passes it as a third argument.
#[derive(Clone, Copy)]
pub struct Echo<'a> {
    ctx: Ctx<'a>,
    argv: &'a [Str],
}

impl<'a> Echo<'a> {
    /// # Safety
    /// The server has passed `argv` and `argc` to the command of `ctx`.
    #[inline]
    pub unsafe fn new(ctx: Ctx<'a>, argv: *mut *mut RedisModuleString, argc: i32) -> Self {
        // SAFETY: the caller's contract.
        let argv = unsafe { Str::slice(argv, argc) };
        Self { ctx, argv }
    }

    /// `stand_ins` pairs a position in the command, where 0 is its name, with what to send there.
    #[inline]
    pub fn replicate_with<const N: usize>(self, stand_ins: [(usize, &Str); N]) {
        let pairs = stand_ins.map(|(position, string)| (&self.argv[position], string));
        let exchange = || {
            for (own, lent) in pairs {
                // SAFETY: each string is back with its owner before any other code runs. The server
                // copies the list and retains what is in it.
                unsafe { own.swap(lent) }
            }
        };
        exchange();
        self.ctx.replicate_verbatim();
        exchange();
    }
}
