//! Storing the entries that come from a primary, the AOF or a slot migration.
//!
//! Nothing here consults the clock, the guards or any limit.

use crate::cache::entry::{Header, Kind};
use crate::cache::time::{Millis, NEVER};
use crate::command::Error;
use crate::host::{CachedKey, Ctx, Str};
use crate::syntax::Value;

pub fn apply(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    if !ctx.is_replayed() {
        return Err(Error::Internal);
    }
    let expires_at = match &args[3..] {
        [] => NEVER,
        [instant] => Value::new("the expiry", instant.bytes()).integer(0..=NEVER)?,
        _ => return Err(Error::Arity("cache.apply")),
    };
    let value = args[2].bytes();
    let header = Header::decode(args[1].bytes(), value)?;
    store(ctx, &args[0], (header, value), expires_at)
}

/// The client's options come along, but the header has all that they led to.
pub fn apply_fill(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    if !ctx.is_replayed() {
        return Err(Error::Internal);
    }
    let header = Header::decode(args[1].bytes(), &[])?;
    let value = match (header.kind, &args[2..]) {
        (Kind::Value, [value, ..]) => value.bytes(),
        (Kind::Null, _) => &[],
        _ => return Err(Error::Arity("cache.applyfill")),
    };
    store(ctx, &args[0], (header, value), header.life.stale_until)
}

fn store(
    ctx: Ctx<'_>,
    name: &Str,
    (header, value): (Header, &[u8]),
    expires_at: Millis,
) -> Result<(), Error> {
    if !CachedKey::to_store(ctx, name).apply(header, value, expires_at) {
        return Err(Error::OutOfMemory);
    }
    ctx.replicate_verbatim();
    ctx.reply_ok();
    Ok(())
}
