//! Listing and ending running loads.

use super::arguments::{self, optional_duration};
use crate::cache::guard::GuardId;
use crate::cache::{ClientId, RunningLoad};
use crate::command::Error;
use crate::node;
use crate::redis::{Caller, Ctx, OwnedStr, Str, server};

pub fn list(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (guard, options) = match args {
        [first, rest @ ..] if !first.bytes().eq_ignore_ascii_case(b"COUNT") => {
            (arguments::guard(first)?, rest)
        }
        _ => (GuardId::FALLBACK, args),
    };
    let (count, caller, now) = (
        arguments::count(options)?,
        Caller::of(ctx),
        server::command_time(),
    );
    let loads = node::with_engine(|engine| engine.list_loads(guard, now)).into_iter();
    let may_see = |load: &RunningLoad| caller.may_read(&OwnedStr::new(load.key.key().name));
    let loads: Vec<_> = loads.filter(may_see).take(count).collect();
    ctx.reply_array(loads.len());
    for load in loads {
        ctx.reply_map(4);
        ctx.reply_bytes(b"key");
        ctx.reply_bytes(load.key.key().name);
        ctx.reply_bytes(b"age_ms");
        ctx.reply_integer(now.saturating_sub(load.granted_at) as i64);
        ctx.reply_bytes(b"client");
        ctx.reply_bytes(describe(ctx, load.client).as_bytes());
        ctx.reply_bytes(b"waiters");
        ctx.reply_integer(load.waiters as i64);
    }
    Ok(())
}

/// As `CLIENT LIST` does. The server allows no space or control character in a name.
fn describe(ctx: Ctx<'_>, client: ClientId) -> String {
    let name = ctx.name_of(client);
    let name = String::from_utf8_lossy(name.as_ref().map_or(&[], |name| name.bytes()));
    let address = ctx.address_of(client).unwrap_or_default();
    format!("id={client} name={name} addr={address}")
}

pub fn revoke(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (guard, older) = (
        arguments::guard(&args[0])?,
        optional_duration(&args[1..], &["OLDER"])?,
    );
    let ended = node::with_engine(|engine| engine.revoke(guard, older, server::command_time()));
    ctx.reply_integer(ended as i64);
    Ok(())
}
