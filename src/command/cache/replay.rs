//! Applying what comes from a primary, the AOF or a slot migration.
//!
//! Nothing here consults the guards or any limit.

use crate::cache::entry::{ARRIVED, Entry, Kind};
use crate::cache::time::{Millis, NEVER};
use crate::cache::{Change, Edit, HeldEntry, Key};
use crate::cluster::Records;
use crate::command::Error;
use crate::node;
use crate::redis::{Ctx, Str, server};
use crate::store::{EntryKey, groups};
use crate::syntax::Value;

fn require_replayed(ctx: Ctx<'_>) -> Result<(), Error> {
    ctx.is_replayed().then_some(()).ok_or(Error::Internal)
}

fn optional_instant(args: &[Str], command: &'static str) -> Result<Option<Millis>, Error> {
    match args {
        [] => Ok(None),
        [instant] => Ok(Some(
            Value::new("the time", instant.bytes()).integer(0..=NEVER)?,
        )),
        _ => Err(Error::Arity(command)),
    }
}

pub fn apply(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    require_replayed(ctx)?;
    let expires_at = optional_instant(&args[3..], "cache.apply")?.unwrap_or(NEVER);
    store(
        ctx,
        &args[0],
        Entry::decode(args[1].bytes(), args[2].bytes())?,
        expires_at,
    )
}

/// Only 0.2.0 wrote this: a client's fill, with the entry's head in the token's place.
pub fn apply_fill(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    require_replayed(ctx)?;
    let entry = Entry::decode(args[1].bytes(), &[])?;
    let value = match (entry.header.kind, &args[2..]) {
        (Kind::Value, [value, ..]) => value.bytes(),
        (Kind::Null, _) => &[],
        _ => return Err(Error::Arity("cache.applyfill")),
    };
    store(
        ctx,
        &args[0],
        Entry { value, ..entry },
        entry.header.life.stale_until,
    )
}

fn store(ctx: Ctx<'_>, name: &Str, entry: Entry<'_>, expires_at: Millis) -> Result<(), Error> {
    let stamp = node::with_engine(|engine| engine.current_stamp());
    let mut key = EntryKey::to_store(ctx, name);
    if let Some(outdated) = outdated_on_arrival(ctx, name, entry) {
        // Our replicas cannot tell an import from a fill, so they get the entry as we have judged it.
        let (change, tracked) = (Change::Store(outdated, stamp), false);
        key.edit(
            Edit::Keep {
                change,
                expires_at,
                tracked,
            },
            None,
        );
        node::cluster::withdraw_from_replicas(ctx, name);
    } else if key.apply(entry, (stamp, false), expires_at) {
        ctx.replicate_verbatim();
    } else {
        return Err(Error::OutOfMemory);
    }
    ctx.reply_ok();
    key.announce();
    Ok(())
}

/// An entry from another primary counts as older than every invalidation that this node knows of.
fn outdated_on_arrival<'a>(ctx: Ctx<'_>, name: &Str, entry: Entry<'a>) -> Option<Entry<'a>> {
    node::is_importing().then_some(())?;
    let (db, name) = (ctx.db(), name.bytes());
    let arrived = HeldEntry {
        header: entry.header,
        tags: entry.tags,
        stamp: ARRIVED,
        tracked: false,
        listed: 0,
    };
    let header = node::inspect(|engine| engine.outdated_header(Key { db, name }, &arrived))?;
    Some(entry.with_header(header))
}

pub fn apply_group(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    require_replayed(ctx)?;
    let group = groups::decode(args[0].bytes(), args[1].bytes())?;
    let stale_until = optional_instant(&args[2..], "cache.applygroup")?;
    let (db, now) = (ctx.db(), server::command_time());
    node::with_engine(|engine| match stale_until {
        Some(stale_until) => engine.invalidate_group(db, &group, stale_until, now),
        None => engine.recall_group(db, &group),
    });
    ctx.replicate_verbatim();
    ctx.reply_ok();
    Ok(())
}

pub fn apply_records(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    require_replayed(ctx)?;
    let records = Records::from_bytes(args[0].bytes());
    let damaged =
        || Value::new("the records", args[0].bytes()).must_be("as this build writes them");
    node::cluster::keep_records(records.ok_or_else(damaged)?);
    ctx.replicate_verbatim();
    ctx.reply_ok();
    Ok(())
}
