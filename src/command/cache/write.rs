//! Finishing a load, and writing.

use super::KeySlot;
use crate::cache::time::{LONGEST, Millis, SECOND};
use crate::cache::{Engine, Fill, KeyRef, Token};
use crate::command::{Error, options};
use crate::host::{self, Ctx, Echo, Given, Str, with_engine};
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

#[inline]
fn on_slot<'a, T>(
    mut slot: KeySlot<'a>,
    work: impl FnOnce(&mut Engine, &mut KeySlot<'a>, KeyRef<'a>, Millis) -> T,
) -> Result<T, Error> {
    let at = slot.at();
    Ok(with_engine(|engine| {
        work(engine, &mut slot, at, host::now())
    })?)
}

fn fill(ctx: Ctx<'_>, args: &[Str], given: Given<'_>) -> Result<(), Error> {
    let row = given.value().map(Str::bytes);
    let rest = &args[2 + usize::from(row.is_some())..];
    let (token, ttl) = (token(&args[1])?, ttl(rest)?);
    let slot = KeySlot::to_store(ctx, &args[0], given);
    let stored = on_slot(slot, |engine, slot, at, now| {
        engine.fill(slot, at, token, Fill { row, ttl }, now)
    })??;
    ctx.reply_integer(stored.into());
    Ok(())
}

pub fn set(ctx: Ctx<'_>, args: &[Str], call: Echo<'_>) -> Result<(), Error> {
    let value = &args[2];
    fill(ctx, args, Given::Set { value, call })
}

pub fn set_null(ctx: Ctx<'_>, args: &[Str], call: Echo<'_>) -> Result<(), Error> {
    fill(ctx, args, Given::SetNull { call })
}

pub fn unlock(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let token = token(&args[1])?;
    let backoff = optional_duration(&args[2..], &["BACKOFF"])?;
    let was_valid = on_slot(KeySlot::quietly(ctx, &args[0]), |engine, slot, at, now| {
        engine.unlock(slot, at, token, backoff, now)
    })?;
    ctx.reply_integer(was_valid.into());
    Ok(())
}

pub fn extend(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let token = token(&args[1])?;
    let duration = Value::new("the extension", args[2].bytes()).duration(0, LONGEST)?;
    let extended = on_slot(KeySlot::quietly(ctx, &args[0]), |engine, slot, at, now| {
        engine.extend(slot, at, token, duration, now)
    })?;
    ctx.reply_integer(extended.into());
    Ok(())
}

pub fn invalidate(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let stale = optional_duration(&args[1..], &["STALE"])?;
    let held_anything = on_slot(KeySlot::quietly(ctx, &args[0]), |engine, slot, at, now| {
        engine.invalidate(slot, at, stale, now)
    })??;
    ctx.reply_integer(held_anything.into());
    Ok(())
}

pub fn put(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (row, ttl) = (Some(args[1].bytes()), ttl(&args[2..])?);
    let slot = KeySlot::to_store(ctx, &args[0], Given::Value(&args[1]));
    on_slot(slot, |engine, slot, at, now| {
        engine.put(slot, at, Fill { row, ttl }, now)
    })??;
    ctx.reply_ok();
    Ok(())
}
