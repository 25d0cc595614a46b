//! Changing and listing guards.

use crate::cache::guard::{Definition, GuardChange, Pattern};
use crate::cluster::Change;
use crate::command::Error;
use crate::node::{self, Success, cluster};
use crate::redis::{Caller, Ctx, OwnedStr, Str};

pub fn guard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let change = GuardChange::parse(args.iter().map(Str::bytes))?;
    if cluster::acts_for_cluster(ctx) {
        node::inspect(|engine| engine.guards().check_room_for(&change.pattern))?;
        let change = Change::Guard {
            pattern: change.pattern.text().into(),
            reset: change.reset,
            options: change.options.named_values().collect(),
        };
        return Ok(cluster::submit(ctx, change, Success::Ok)?);
    }
    node::change_guard(ctx, &change)?;
    ctx.reply_ok();
    Ok(())
}

pub fn unguard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let pattern = Pattern::parse(args[0].bytes())?;
    if cluster::acts_for_cluster(ctx) && !pattern.is_fallback() {
        let exists = node::inspect(|engine| engine.guards().named(pattern.text()).is_ok());
        let change = Change::Unguard(pattern.text().into());
        return Ok(cluster::submit(ctx, change, Success::Count(exists.into()))?);
    }
    ctx.reply_integer(node::remove_guard(ctx, &pattern)?.into());
    Ok(())
}

pub fn list(ctx: Ctx<'_>, _: &[Str]) -> Result<(), Error> {
    let caller = Caller::of(ctx);
    let may_see = |(name, value): &(String, Vec<u8>)| {
        name != "filter" || caller.may_read(&OwnedStr::new(value))
    };
    let guards: Vec<_> = node::inspect(|engine| {
        engine
            .guards()
            .iter()
            .map(|guard| guard.definition.clone())
            .collect()
    });
    ctx.reply_map(guards.len());
    for Definition { pattern, options } in guards {
        let options: Vec<_> = options.named_values().filter(may_see).collect();
        ctx.reply_bytes(pattern.text());
        ctx.reply_map(options.len());
        for (name, value) in options {
            ctx.reply_bytes(name.as_bytes());
            ctx.reply_bytes(&value);
        }
    }
    Ok(())
}
