//! Whether the server takes a write that needs memory.
//!
//! Being over `maxmemory` does not say: a server that evicts is often a little over. So the server
//! is asked to run `CACHE.ROOM`, which it refuses just when it would refuse a `SET`.

use crate::redis::Ctx;

/// Below this share of `maxmemory`, memory is no reason to refuse.
pub const SURELY_FITS: f32 = 0.9999;

/// The error that a `SET` would get.
pub fn refusal(ctx: Ctx<'_>) -> Option<String> {
    ctx.refusal_of(c"cache.room")
}
