//! Finishing a load, and writing.

use super::arguments::{TagList, optional_duration};
use crate::cache::time::{LONGEST, Millis, SECOND};
use crate::cache::{Fill, Refusal, Token, calls};
use crate::command::{Error, options};
use crate::node::{self, KeySite};
use crate::redis::{Ctx, Str, server};
use crate::store::EntryKey;
use crate::syntax::{SyntaxError, Value};

/// Any integer will do: one that was never issued is simply not valid.
fn token(arg: &Str) -> Result<Token, SyntaxError> {
    let value = Value::new("the token", arg.bytes());
    let token = arg.integer().map(i64::cast_unsigned);
    token.ok_or_else(|| value.must_be("the integer that came with the lease"))
}

#[inline]
fn describe_fill<'a>(
    row: Option<&'a Str>,
    (args, allowed): (&[Str], &'static [&'static str]),
    tags: &'a mut TagList,
) -> Result<Fill<'a>, Error> {
    let (mut ttl, mut snapshot) = (None, 0);
    let mut options = options(args, allowed);
    while let Some(name) = options.next_name()? {
        let value = options.value()?;
        match name {
            "TAG" => {
                options.allow_again();
                tags.push(value.bytes)?;
            }
            "SNAPSHOT" => snapshot = value.duration(0, LONGEST)?,
            _ => {
                let unit = if name == "EX" { SECOND } else { 1 };
                if ttl
                    .replace(value.integer(1..=LONGEST / unit)? * unit)
                    .is_some()
                {
                    return Err(SyntaxError::Conflict("EX", "PX").into());
                }
            }
        }
    }
    let (row, tags) = (row.map(Str::bytes), tags.distinct());
    Ok(Fill {
        row,
        ttl,
        tags,
        snapshot,
    })
}

/// Replies 1 or 0, as `call` says.
#[inline]
fn yes_or_no<'a>(
    ctx: Ctx<'a>,
    mut site: KeySite<'a>,
    call: impl FnOnce(&mut KeySite<'a>, Millis) -> Result<bool, Refusal>,
) -> Result<(), Error> {
    let result = call(&mut site, server::command_time()).map_err(Error::from);
    site.finish();
    ctx.reply_integer(result?.into());
    Ok(())
}

fn fill(ctx: Ctx<'_>, args: &[Str], row: Option<&Str>) -> Result<(), Error> {
    let options = (
        &args[2 + usize::from(row.is_some())..],
        &["EX", "PX", "TAG", "SNAPSHOT"][..],
    );
    let (token, mut tags) = (token(&args[1])?, TagList::default());
    let fill = describe_fill(row, options, &mut tags)?;
    let site = KeySite::to_store(ctx, &args[0], row);
    yes_or_no(ctx, site, |site, now| calls::fill(site, token, fill, now))
}

pub fn set(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    fill(ctx, args, Some(&args[2]))
}

pub fn set_null(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    fill(ctx, args, None)
}

fn site<'a>(ctx: Ctx<'a>, name: &'a Str) -> KeySite<'a> {
    KeySite::new(ctx, EntryKey::consult(ctx, name))
}

pub fn unlock(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (token, backoff) = (
        token(&args[1])?,
        optional_duration(&args[2..], &["BACKOFF"])?,
    );
    yes_or_no(ctx, site(ctx, &args[0]), |site, now| {
        Ok(calls::unlock(site, token, backoff, now))
    })
}

pub fn extend(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let token = token(&args[1])?;
    let duration = Value::new("the extension", args[2].bytes()).duration(0, LONGEST)?;
    yes_or_no(ctx, site(ctx, &args[0]), |site, now| {
        Ok(calls::extend(site, token, duration, now))
    })
}

pub fn invalidate(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let stale = optional_duration(&args[1..], &["STALE"])?;
    yes_or_no(ctx, site(ctx, &args[0]), |site, now| {
        calls::invalidate(site, stale, now)
    })
}

pub fn put(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    if node::is_replica() {
        return Err(Error::Replica);
    }
    let (row, mut tags) = (Some(&args[1]), TagList::default());
    let fill = describe_fill(row, (&args[2..], &["EX", "PX", "TAG"]), &mut tags)?;
    let mut site = KeySite::to_store(ctx, &args[0], row);
    let result = calls::put(&mut site, fill, server::command_time());
    site.finish();
    result?;
    ctx.reply_ok();
    Ok(())
}
