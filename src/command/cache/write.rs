//! Finishing a load, and writing.

use super::KeySlot;
use crate::cache::entry::Header;
use crate::cache::time::{LONGEST, Millis, NEVER, SECOND};
use crate::cache::{Engine, Fill, KeyRef, Token};
use crate::command::{Error, options};
use crate::host::{self, CachedKey, Ctx, Str, with_engine};
use crate::syntax::{self, SyntaxError, Value};

/// Any integer will do: one that was never issued is simply not valid.
fn token(arg: &Str) -> Result<Token, SyntaxError> {
    let value = Value::new("the token", arg.bytes());
    let token = syntax::parse(value.bytes).map(i64::cast_unsigned);
    token.ok_or_else(|| value.must_be("the integer that came with the lease"))
}

fn ttl(args: &[Str]) -> Result<Option<Millis>, SyntaxError> {
    let mut ttl = None;
    let mut options = options(args, &["EX", "PX"]);
    while let Some(name) = options.next_name()? {
        let unit = if name == "EX" { SECOND } else { 1 };
        let span = options.value()?.integer(1..=LONGEST / unit)? * unit;
        if ttl.replace(span).is_some() {
            return Err(SyntaxError::Conflict("EX", "PX"));
        }
    }
    Ok(ttl)
}

/// The value of a command's one option; 0 if it is not given.
fn optional_duration(args: &[Str], name: &'static [&'static str]) -> Result<Millis, SyntaxError> {
    let mut span = 0;
    let mut options = options(args, name);
    while options.next_name()?.is_some() {
        span = options.value()?.duration(0, LONGEST)?;
    }
    Ok(span)
}

fn on_key<'a, T>(
    ctx: Ctx<'a>,
    (name, value): (&'a Str, Option<&'a Str>),
    work: impl FnOnce(&mut Engine, &mut KeySlot<'a>, KeyRef<'a>, Millis) -> T,
) -> Result<T, Error> {
    let mut slot = match value {
        Some(_) => KeySlot::new(ctx, name, CachedKey::to_store(ctx, name)),
        None => KeySlot::quietly(ctx, name),
    };
    slot.value_arg = value;
    let at = slot.at();
    Ok(with_engine(|engine| {
        work(engine, &mut slot, at, host::now())
    })?)
}

fn fill(ctx: Ctx<'_>, args: &[Str], value: Option<&Str>, rest: &[Str]) -> Result<(), Error> {
    let (token, ttl) = (token(&args[1])?, ttl(rest)?);
    let row = value.map(Str::bytes);
    let stored = on_key(ctx, (&args[0], value), |engine, slot, at, now| {
        engine.fill(slot, at, token, Fill { row, ttl }, now)
    })??;
    ctx.reply_integer(stored.into());
    Ok(())
}

pub fn set(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    fill(ctx, args, Some(&args[2]), &args[3..])
}

pub fn set_null(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    fill(ctx, args, None, &args[2..])
}

pub fn unlock(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let token = token(&args[1])?;
    let backoff = optional_duration(&args[2..], &["BACKOFF"])?;
    let was_valid = on_key(ctx, (&args[0], None), |engine, slot, at, now| {
        engine.unlock(slot, at, token, backoff, now)
    })?;
    ctx.reply_integer(was_valid.into());
    Ok(())
}

pub fn extend(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let token = token(&args[1])?;
    let duration = Value::new("the extension", args[2].bytes()).duration(0, LONGEST)?;
    let extended = on_key(ctx, (&args[0], None), |engine, slot, at, now| {
        engine.extend(slot, at, token, duration, now)
    })?;
    ctx.reply_integer(extended.into());
    Ok(())
}

pub fn invalidate(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let stale = optional_duration(&args[1..], &["STALE"])?;
    let held_anything = on_key(ctx, (&args[0], None), |engine, slot, at, now| {
        engine.invalidate(slot, at, stale, now)
    })??;
    ctx.reply_integer(held_anything.into());
    Ok(())
}

pub fn put(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (row, ttl) = (Some(args[1].bytes()), ttl(&args[2..])?);
    on_key(ctx, (&args[0], Some(&args[1])), |engine, slot, at, now| {
        engine.put(slot, at, Fill { row, ttl }, now)
    })??;
    ctx.reply_ok();
    Ok(())
}

/// Consults neither the clock, nor the guards, nor any limit.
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
    if !CachedKey::to_store(ctx, &args[0]).apply(header, value, expires_at) {
        return Err(Error::OutOfMemory);
    }
    ctx.replicate_verbatim();
    ctx.reply_ok();
    Ok(())
}
