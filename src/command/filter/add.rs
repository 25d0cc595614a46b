//! The commands that add items.

use cacheguard_ids::IdRule;
use smallvec::SmallVec;

use super::{build, values};
use crate::command::{Error, options};
use crate::filter::{Added, Answers, Expansion, Lines, Spec};
use crate::node;
use crate::redis::{Ctx, OwnedStr, Str};
use crate::store::filter_config::{defaults, with_limits};
use crate::store::filter_effects::{self, Ids};
use crate::store::{FilterKey, NoFilter};

/// Opens a filter for adding, first creating it if there is none and `spec` says how.
#[inline(always)]
fn open<'a>(
    ctx: Ctx<'a>,
    name: &'a Str,
    spec: impl FnOnce() -> Option<Spec>,
) -> Result<FilterKey<'a>, Error> {
    let key = FilterKey::write(ctx, name);
    if key.filter().err() == Some(NoFilter::Missing) {
        build::create(ctx, key, spec().ok_or(Error::NoSuchFilter)?)?;
        return Ok(FilterKey::write(ctx, name));
    }
    Ok(key)
}

/// Replicates and announces a run of adds, if it changed anything.
#[inline(always)]
fn announce(ctx: Ctx<'_>, key: FilterKey<'_>, added: Added, ids: Ids<'_>) {
    if added.changed {
        filter_effects::replicate_adds(ctx, &key, added, ids);
        key.changed(filter_effects::ADDED);
    }
}

pub fn add(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut key = open(ctx, &args[0], || Some(defaults()))?;
    let filter = key.filter_mut()?;
    match filter.add_in_place(args[1].bytes()) {
        Some(added) => finish_add(ctx, key, added, args),
        None => add_within_limits(ctx, key, args),
    }
}

/// Kept out of line: building the limits on the usual path costs `BF.ADD` about 3%.
#[cold]
fn add_within_limits(ctx: Ctx<'_>, mut key: FilterKey<'_>, args: &[Str]) -> Result<(), Error> {
    let filter = key.filter_mut()?;
    let added = with_limits(ctx, |limits| filter.add(args[1].bytes(), limits));
    finish_add(ctx, key, added, args)
}

#[inline(always)]
fn finish_add(ctx: Ctx<'_>, key: FilterKey<'_>, added: Added, args: &[Str]) -> Result<(), Error> {
    announce(ctx, key, added, Ids::Items(&args[1..]));
    added.error.map_or(Ok(()), Err)?;
    ctx.reply_bool(added.new > 0);
    Ok(())
}

pub fn add_many(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    add_items(ctx, open(ctx, &args[0], || Some(defaults()))?, &args[1..])
}

pub fn insert(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    const ALLOWED: &[&str] = &[
        "CAPACITY",
        "ERROR",
        "EXPANSION",
        "NOCREATE",
        "NONSCALING",
        "ITEMS",
    ];
    let (mut spec, mut create, mut scaling) = (defaults(), true, true);
    let mut options = options(&args[1..], ALLOWED);
    loop {
        match options.next_name()? {
            Some("CAPACITY") => spec.capacity = values::capacity(options.value()?)?,
            Some("ERROR") => spec.rate = values::error_rate(options.value()?)?,
            Some("EXPANSION") => spec.expansion = values::expansion(options.value()?)?,
            Some("NOCREATE") => create = false,
            Some("NONSCALING") => scaling = false,
            _ => break,
        }
    }
    let items = &args[args.len() - options.rest().count()..];
    if items.is_empty() {
        return Err(Error::Arity("bf.insert"));
    }
    if !scaling {
        spec.expansion = Expansion::NONE;
    }
    add_items(ctx, open(ctx, &args[0], || create.then_some(spec))?, items)
}

/// As in RedisBloom, the reply ends with an error at the first item that is refused.
fn add_items(ctx: Ctx<'_>, mut key: FilterKey<'_>, items: &[Str]) -> Result<(), Error> {
    let filter = key.filter_mut()?;
    let mut answers = SmallVec::<[Answers; 16]>::new();
    let added = with_limits(ctx, |limits| {
        filter.add_each(items.iter().map(Str::bytes), limits, |new| {
            answers.push(new)
        })
    });
    announce(ctx, key, added, Ids::Items(items));
    let accepted: usize = answers.iter().map(Answers::len).sum();
    ctx.reply_array(accepted + usize::from(added.error.is_some()));
    answers
        .into_iter()
        .flatten()
        .for_each(|new| ctx.reply_bool(new));
    Ok(added.error.map_or(Ok(()), Err)?)
}

/// The rule that all guards with this filter have, if they agree.
fn rule_of(filter: &[u8]) -> IdRule {
    node::inspect(|engine| {
        let rules = engine
            .guards()
            .with_filter(filter)
            .map(|guard| guard.settings.id);
        let shared = rules.reduce(|one, other| if one == other { one } else { IdRule::Any });
        shared.unwrap_or(IdRule::Any)
    })
}

pub fn add_lines(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (lines, cleaned) = if ctx.is_replayed() {
        (Lines::decode(args[1].bytes())?, None)
    } else {
        let mut lines = Lines::from_client(args[1].bytes())?;
        let cleaned = lines.clean(rule_of(args[0].bytes()))?.map(OwnedStr::new);
        (lines, cleaned)
    };
    let mut key = open(ctx, &args[0], || {
        let (ids, spec) = (lines.ids().count() as u64, defaults());
        // With no room to spare, the table's next row would add a layer of twice the size.
        let capacity = spec.capacity.at_least(ids + ids / 8);
        Some(Spec { capacity, ..spec })
    })?;
    let filter = key.filter_mut()?;
    let added = with_limits(ctx, |limits| filter.add_each(lines.ids(), limits, |_| {}));
    announce(
        ctx,
        key,
        added,
        Ids::Text(cleaned.as_deref().unwrap_or(&args[1])),
    );
    added.error.map_or(Ok(()), Err)?;
    ctx.reply_integer(added.new as i64);
    Ok(())
}
