//! Reading.

use super::KeySlot;
use crate::cache::time::{HOUR, LONGEST};
use crate::cache::{Batch, Held, Outcome, Reply, Request, Slot, Status};
use crate::command::{Error, options};
use crate::host::{self, CachedKey, Ctx, Str, config, with_engine};

const MAX_BATCH: usize = 10_000;

#[inline]
fn plain_request(ctx: Ctx<'_>) -> Request {
    Request {
        client: ctx.client(),
        suspect_verify_rate: config::SUSPECT_VERIFY_RATE.get(),
        ..Request::default()
    }
}

fn read_options(request: &mut Request, args: &[Str]) -> Result<(), Error> {
    let mut options = options(args, &["WAIT", "LEASE", "FORCE", "NESTED"]);
    while let Some(name) = options.next_name()? {
        match name {
            "WAIT" => request.wait = options.value()?.duration(0, HOUR)?,
            "LEASE" => request.lease = Some(options.value()?.duration(1, LONGEST)?),
            "FORCE" => request.force = true,
            _ => request.nested = true,
        }
    }
    Ok(())
}

pub fn get_or_lock(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut request = plain_request(ctx);
    if args.len() > 1 {
        read_options(&mut request, &args[1..])?;
    }
    let mut slot = KeySlot::for_reading(ctx, &args[0]);
    let (at, now) = (slot.at(), host::now());
    with_engine(|engine| {
        match engine.read(&mut slot, at, &request, None, now)? {
            Outcome::Reply(reply) => slot.reply(reply),
            Outcome::Blocked(ticket) => ctx.block(ticket),
        }
        Ok(())
    })?
}

/// Decides every key before it replies, so that an error comes alone and loses no token.
pub fn get_or_lock_many(ctx: Ctx<'_>, names: &[Str]) -> Result<(), Error> {
    if names.len() > MAX_BATCH {
        return Err(Error::BatchTooLarge(MAX_BATCH));
    }
    let mut slots = Vec::with_capacity(names.len());
    CachedKey::read_each(ctx, names, |name, key| {
        slots.push((
            KeySlot::new(ctx, name, key),
            Reply::retry(Status::Limited, 1),
        ));
    });
    if slots.iter().any(|(slot, _)| slot.held() == Held::Foreign) {
        return Err(Error::WrongType);
    }
    let (request, now) = (plain_request(ctx), host::now());
    let lacking_memory = with_engine(|engine| {
        let (mut batch, mut room, mut lacking_memory) = (Batch::default(), None, 0);
        for (slot, reply) in &mut slots {
            // An earlier lease may have been for the same key.
            if room == Some(true) && slot.held() == Held::Missing {
                slot.key.look_again();
            }
            slot.room.set(room);
            let at = slot.at();
            match engine.read(slot, at, &request, Some(&mut batch), now) {
                Ok(Outcome::Reply(decided)) => *reply = decided,
                _ => lacking_memory += 1,
            }
            room = slot.room.get();
        }
        lacking_memory
    })?;
    // The others' answers must get through. Asked for again, these keys get the error.
    if lacking_memory == slots.len() {
        return Err(Error::OutOfMemory);
    }
    ctx.reply_array(slots.len());
    slots.iter().for_each(|(slot, reply)| slot.reply(*reply));
    Ok(())
}

fn peek<'a>(ctx: Ctx<'a>, name: &'a Str) -> Result<(KeySlot<'a>, Option<Status>), Error> {
    let mut slot = KeySlot::for_reading(ctx, name);
    let at = slot.at();
    let status = with_engine(|engine| engine.peek(&mut slot, at, host::now()))??;
    Ok((slot, status))
}

pub fn get(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    match peek(ctx, &args[0])? {
        (slot, Some(status)) => slot.reply(status.into()),
        (_, None) => {
            ctx.open_triple("miss");
            ctx.reply_nil();
            ctx.reply_integer(0);
        }
    }
    Ok(())
}

pub fn plain_get(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (slot, status) = peek(ctx, &args[0])?;
    let send = |value: &[u8]| ctx.reply_bytes(value);
    if status != Some(Status::Hit) || slot.key.with_value(send).is_none() {
        ctx.reply_nil();
    }
    Ok(())
}
