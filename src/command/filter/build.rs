//! `BF.RESERVE`, `BF.REBUILD`, `BF.SEAL` and `BF.UNSEAL`.

use super::values;
use crate::command::{Error, options};
use crate::filter::{Expansion, Filter, Spec, State};
use crate::node;
use crate::redis::{Ctx, Str, server};
use crate::store::filter_config::{defaults, with_limits};
use crate::store::filter_effects as effects;
use crate::store::{FilterKey, NoFilter};
use crate::syntax::Quoted;
use crate::syntax::{SyntaxError, Value};

pub(super) fn require_missing(key: &FilterKey<'_>) -> Result<(), Error> {
    match key.filter() {
        Err(NoFilter::Missing) => Ok(()),
        Err(instead) => Err(instead.into()),
        Ok(_) => Err(Error::FilterExists),
    }
}

pub(super) fn create(ctx: Ctx<'_>, mut key: FilterKey<'_>, spec: Spec) -> Result<(), Error> {
    let filter = with_limits(ctx, |limits| Filter::new(spec, server::random(), limits))?;
    effects::replicate_new(ctx, key.name(), &filter.header());
    key.store(filter);
    key.changed(effects::RESERVED);
    Ok(())
}

pub fn reserve(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let rate = values::error_rate(Value::new("error rate", args[1].bytes()))?;
    let capacity = values::capacity(Value::new("capacity", args[2].bytes()))?;
    let (mut expansion, mut scaling) = (None, true);
    let mut options = options(&args[3..], &["EXPANSION", "NONSCALING"]);
    while let Some(name) = options.next_name()? {
        match name {
            "EXPANSION" => expansion = Some(values::expansion(options.value()?)?),
            _ => scaling = false,
        }
    }
    let expansion = match (expansion, scaling) {
        (_, true) => expansion.unwrap_or(defaults().expansion),
        (None | Some(Expansion::NONE), false) => Expansion::NONE,
        (Some(_), false) => return Err(SyntaxError::Conflict("EXPANSION", "NONSCALING").into()),
    };
    let key = FilterKey::write(ctx, &args[0]);
    require_missing(&key)?;
    create(
        ctx,
        key,
        Spec {
            rate,
            capacity,
            expansion,
        },
    )?;
    ctx.reply_ok();
    Ok(())
}

pub fn rebuild(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (mut capacity, mut rate) = (None, None);
    let mut options = options(&args[1..], &["CAPACITY", "ERROR"]);
    while let Some(name) = options.next_name()? {
        match name {
            "CAPACITY" => capacity = Some(values::capacity(options.value()?)?),
            _ => rate = Some(values::error_rate(options.value()?)?),
        }
    }
    let as_asked = |spec: Spec| Spec {
        rate: rate.unwrap_or(spec.rate),
        capacity: capacity.unwrap_or(spec.capacity),
        ..spec
    };
    let (id, seed) = (node::unique_id(), server::random());
    let now = node::trust(ctx, &args[0]).now;
    let start = |filter: &mut Filter| {
        let spec = as_asked(filter.successor(defaults().capacity));
        with_limits(ctx, |limits| filter.rebuild(spec, seed, id, now, limits)).map(|()| spec)
    };

    let mut key = FilterKey::write(ctx, &args[0]);
    let spec = match key.filter_mut() {
        Ok(filter) => start(filter)?,
        Err(NoFilter::Missing) => {
            let spec = as_asked(defaults());
            let mut filter =
                with_limits(ctx, |limits| Filter::new(spec, server::random(), limits))?;
            let header = filter.header();
            // Nothing is stored until both generations have been allowed.
            let spec = start(&mut filter)?;
            effects::replicate_new(ctx, &args[0], &header);
            key.store(filter);
            spec
        }
        Err(instead) => return Err(instead.into()),
    };
    effects::replicate_build(ctx, &args[0], spec, seed, id);
    key.changed(effects::REBUILT);
    ctx.reply_integer(id as i64);
    Ok(())
}

pub fn seal(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (mut build, mut expect) = (None, None);
    let mut options = options(&args[1..], &["BUILD", "EXPECT"]);
    while let Some(name) = options.next_name()? {
        let number = Some(values::whole(options.value()?)?);
        match name {
            "BUILD" => build = number,
            _ => expect = number,
        }
    }
    if let Some(pattern) = node::inspect(|engine| engine.passes_over(args[0].bytes())) {
        return Err(Error::FilterInOtherSlot(Quoted::new(pattern.text())));
    }
    let mut key = FilterKey::write(ctx, &args[0]);
    let (filter, trust) = (key.filter_mut()?, node::trust(ctx, &args[0]));
    let was_sealed = filter.state(trust.since) == State::Sealed;
    filter.seal(build, expect, trust.now)?;
    node::with_engine(|engine| engine.filter_sealed(args[0].bytes()));
    if build.is_some() || !was_sealed {
        effects::replicate_seal(ctx, &args[0], build);
        key.changed(c"bf.seal");
    }
    ctx.reply_ok();
    Ok(())
}

pub fn unseal(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut key = FilterKey::write(ctx, &args[0]);
    if key.filter_mut()?.unseal() {
        ctx.replicate(c"CACHE.BFUNSEAL", &[&args[0]]);
        key.changed(c"bf.unseal");
    }
    ctx.reply_ok();
    Ok(())
}
