//! Changing and listing guards.

use crate::cache::guard::{Definition, GuardChange, Pattern};
use crate::command::Error;
use crate::node;
use crate::redis::{Caller, Ctx, OwnedStr, Str};
use crate::store::guards;

pub fn guard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let change = GuardChange::parse(args.iter().map(Str::bytes))?;
    if let Some(definition) = node::change_guards(|engine, now| engine.change_guard(&change, now))?
    {
        guards::replicate(ctx, &definition);
    }
    ctx.reply_ok();
    Ok(())
}

pub fn unguard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let pattern = Pattern::parse(args[0].bytes())?;
    let removed = node::change_guards(|engine, now| engine.remove_guard(&pattern, now))?;
    if removed {
        ctx.replicate_verbatim();
    }
    ctx.reply_integer(removed.into());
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
