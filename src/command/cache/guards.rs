//! Changing and listing guards.

use crate::cache::guard::{Change, Pattern};
use crate::command::Error;
use crate::host::{self, Caller, Ctx, OwnedStr, Str, change_guards, with_engine};

pub fn guard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let change = Change::parse(args.iter().map(Str::bytes))?;
    if let Some(definition) = change_guards(|guards| guards.change(&change))?? {
        host::replicate_guard(ctx, &definition);
    }
    ctx.reply_ok();
    Ok(())
}

pub fn unguard(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let pattern = Pattern::parse(args[0].bytes())?;
    let removed = change_guards(|guards| guards.remove(&pattern))??;
    if removed {
        ctx.replicate_verbatim();
    }
    ctx.reply_integer(removed.into());
    Ok(())
}

pub fn list(ctx: Ctx<'_>, _: &[Str]) -> Result<(), Error> {
    let caller = Caller::of(ctx);
    let may_see = |(name, value): &(&str, Vec<u8>)| {
        *name != "filter" || caller.may_read(&OwnedStr::new(value))
    };
    with_engine(|engine| {
        ctx.reply_map(engine.guards().iter().len());
        for guard in engine.guards().iter() {
            let options = guard.definition.options.named_values();
            let options: Vec<_> = options.filter(may_see).collect();
            ctx.reply_bytes(guard.definition.pattern.text());
            ctx.reply_map(options.len());
            for (name, value) in options {
                ctx.reply_bytes(name.as_bytes());
                ctx.reply_bytes(&value);
            }
        }
    })?;
    Ok(())
}
