//! `CACHE.BFAPPLY`, whose forms [`filter_effects`](crate::store::filter_effects) lists.

use super::values;
use crate::command::Error;
use crate::filter::{Filter, Limits, Lines, Spec};
use crate::node;
use crate::redis::{Ctx, Str};
use crate::store::FilterKey;
use crate::store::filter_effects::{ADDED, REBUILT, RESERVED};
use crate::syntax::Value;

pub fn apply(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    if !ctx.is_replayed() {
        return Err(Error::Internal);
    }
    let mut key = FilterKey::write(ctx, &args[0]);
    let event = match (args[1].bytes(), &args[2..]) {
        (b"NEW", [header]) => {
            key.store(Filter::from_header(header.bytes(), &Limits::NONE)?);
            RESERVED
        }
        (b"BITS", [offset, piece]) => {
            key.filter_mut()?
                .merge(values::whole(value(offset))?, piece.bytes())?;
            ADDED
        }
        (b"BUILD", [id, seed, rate, capacity, expansion]) => {
            let spec = Spec {
                rate: values::error_rate(value(rate))?,
                capacity: values::capacity(value(capacity))?,
                expansion: values::expansion(value(expansion))?,
            };
            let id = value(id).integer(0..=Filter::MAX_BUILD_ID)?;
            let now = node::trust(ctx, &args[0]).now;
            let seed = value(seed).integer(0..=u64::MAX)?;
            key.filter_mut()?
                .rebuild(spec, seed, id, now, &Limits::NONE)?;
            REBUILT
        }
        (b"ADD", [current, next, items @ ..]) => {
            let limits = replaying(current, next)?;
            key.filter_mut()?
                .add_each(items.iter().map(Str::bytes), &limits, |_| {});
            ADDED
        }
        (b"LINES", [current, next, text]) => {
            let (limits, lines) = (replaying(current, next)?, Lines::decode(text.bytes())?);
            key.filter_mut()?.add_each(lines.ids(), &limits, |_| {});
            ADDED
        }
        _ => {
            return Err(value(&args[1])
                .must_be("an effect that this build knows")
                .into());
        }
    };
    ctx.replicate_verbatim();
    key.changed(event);
    ctx.reply_ok();
    Ok(())
}

fn value(arg: &Str) -> Value<'_> {
    Value::new("the argument", arg.bytes())
}

fn replaying(current: &Str, next: &Str) -> Result<Limits<'static>, Error> {
    let layers = |arg| values::whole(value(arg)).map(|count| count as usize);
    Ok(Limits::replaying([layers(current)?, layers(next)?]))
}
