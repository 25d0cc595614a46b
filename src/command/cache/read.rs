//! Reading.

use crate::cache::time::{HOUR, LONGEST};
use crate::cache::{Held, MAX_BATCH, Outcome, Refusal, Reply, Request, Status, calls};
use crate::command::{Error, options};
use crate::node::{self, KeySite, config, reply_triple};
use crate::redis::{Ctx, Str, server};
use crate::store::EntryKey;

/// No invalidation would reach what was loaded into a replica, even a writable one.
#[inline]
fn request_on_primary(ctx: Ctx<'_>) -> Result<Request, Error> {
    if node::is_replica() {
        return Err(Error::Replica);
    }
    Ok(Request {
        client: ctx.client(),
        suspect_verify_rate: config::SUSPECT_VERIFY_RATE.get(),
        ..Request::default()
    })
}

fn read_options(ctx: Ctx<'_>, request: &mut Request, args: &[Str]) -> Result<(), Error> {
    let mut options = options(args, &["WAIT", "LEASE", "FORCE", "NESTED", "BATCH"]);
    while let Some(name) = options.next_name()? {
        match name {
            "WAIT" => request.wait = options.value()?.duration(0, HOUR)?,
            "LEASE" => request.lease = Some(options.value()?.duration(1, LONGEST)?),
            "FORCE" => request.force = true,
            "NESTED" => request.nested = true,
            _ => {
                let id = options.value()?.bytes;
                // All scripts run as one client, so their callers' batches could not be told apart.
                request.batch = (!ctx.is_in_script())
                    .then(|| node::with_engine(|engine| engine.batch_id(Some(id))));
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn site<'a>(ctx: Ctx<'a>, name: &'a Str) -> KeySite<'a> {
    KeySite::new(ctx, EntryKey::read(ctx, name))
}

pub fn get_or_lock(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut site = site(ctx, &args[0]);
    let mut request = request_on_primary(ctx)?;
    if args.len() > 1 {
        read_options(ctx, &mut request, &args[1..])?;
    }
    let outcome = calls::read(&mut site, &request, server::command_time());
    if let Ok(Outcome::Reply(reply)) = outcome {
        site.reply(reply);
    }
    site.finish();
    Ok(outcome.map(drop)?)
}

/// Decides every key before it replies, so that an error comes alone and loses no token.
pub fn get_or_lock_many(ctx: Ctx<'_>, names: &[Str]) -> Result<(), Error> {
    let mut request = request_on_primary(ctx)?;
    if names.len() > MAX_BATCH {
        return Err(Error::BatchTooLarge(MAX_BATCH));
    }
    let no_room = Reply::retry(Status::Limited, 1);
    let mut sites: Vec<_> = names
        .iter()
        .map(|name| (site(ctx, name), no_room))
        .collect();
    if sites
        .iter_mut()
        .any(|(site, _)| site.entry.held() == Held::Foreign)
    {
        return Err(Error::WrongType);
    }
    request.batch = Some(node::with_engine(|engine| engine.batch_id(None)));
    let (now, mut any_answer) = (server::command_time(), false);
    for (site, reply) in &mut sites {
        if let Ok(Outcome::Reply(decided)) = calls::read(site, &request, now) {
            (*reply, any_answer) = (decided, true);
        }
    }
    // The others' answers must get through. Asked for again, keys without room get the error.
    if any_answer {
        ctx.reply_array(sites.len());
        sites
            .iter_mut()
            .for_each(|(site, reply)| site.reply(*reply));
    }
    sites.iter_mut().for_each(|(site, _)| site.finish());
    any_answer
        .then_some(())
        .ok_or_else(|| Refusal::NoRoom.into())
}

pub fn get(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut site = site(ctx, &args[0]);
    match calls::peek(&mut site, server::command_time())? {
        Some(status) => site.reply(status.into()),
        None => reply_triple(ctx, "miss", None, 0),
    }
    site.finish();
    Ok(())
}

pub fn plain_get(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut site = site(ctx, &args[0]);
    let status = calls::peek(&mut site, server::command_time())?;
    let send = |value: &[u8]| ctx.reply_bytes(value);
    if status != Some(Status::Hit) || site.entry.with_value(send).is_none() {
        ctx.reply_nil();
    }
    site.finish();
    Ok(())
}
