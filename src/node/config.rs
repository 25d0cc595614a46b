//! The cache's `CONFIG` parameters, each `cacheguard.<name>`.

use crate::redis::Ctx;
use crate::redis::config::Number;

pub static MAX_WAITERS: Number = Number::new(c"max-waiters", 4096, 0..=1_000_000);
pub static SUSPECT_VERIFY_RATE: Number = Number::new(c"suspect-verify-rate", 100, 0..=1_000_000);

pub fn register(ctx: Ctx<'_>) -> bool {
    MAX_WAITERS.register(ctx) && SUSPECT_VERIFY_RATE.register(ctx)
}
