//! Looking inside.

use super::KeySlot;
use crate::cache::entry::State;
use crate::cache::time::{Millis, NEVER};
use crate::cache::{Engine, Explanation, FilterState, Held, Report};
use crate::command::{Error, options};
use crate::host::{self, Caller, Ctx, OwnedStr, Str, with_engine};

const DEFAULT_NULLS: u64 = 100;
const MAX_NULLS: u64 = 1_000_000;

pub fn total_report(engine: &Engine) -> Report {
    let mut report = engine.total_report();
    report.push(("panics", host::panics()));
    report
}

pub fn stats(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let report = with_engine(|engine| match args {
        [] => Ok(total_report(engine)),
        [pattern] => Ok(Engine::guard_report(
            engine.guards().named(pattern.bytes())?,
        )),
        _ => Err(Error::Arity("cache.stats")),
    })??;
    ctx.reply_map(report.len());
    for (name, number) in report {
        ctx.reply_bytes(name.as_bytes());
        ctx.reply_integer(number as i64);
    }
    Ok(())
}

pub fn nulls(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut count = DEFAULT_NULLS;
    let mut options = options(&args[1..], &["COUNT"]);
    while options.next_name()?.is_some() {
        count = options.value()?.integer(1..=MAX_NULLS)?;
    }
    let (caller, now) = (Caller::of(ctx), host::now());
    let taken = with_engine(|engine| {
        let guard = engine.guards().named(args[0].bytes())?.id;
        Ok::<_, Error>(engine.take_nulls(guard, ctx.db(), count as usize, |key| {
            let name = OwnedStr::new(key);
            let claim = || Engine::claim_null(&mut KeySlot::quietly(ctx, &name), now);
            caller.may_read(&name).then(claim)
        }))
    })??;
    ctx.reply_array(taken.len());
    taken
        .iter()
        .for_each(|place| ctx.reply_bytes(place.at().key));
    Ok(())
}

/// The server refuses this when memory is full; see [`Ctx::has_room`].
pub fn room(ctx: Ctx<'_>, _: &[Str]) -> Result<(), Error> {
    ctx.reply_ok();
    Ok(())
}

pub fn phrase(ctx: Ctx<'_>, _: &[Str]) -> Result<(), Error> {
    ctx.say_cued_phrase().then_some(()).ok_or(Error::Internal)
}

/// Completes "the filter ...".
pub fn why_unusable(state: FilterState) -> Option<&'static str> {
    Some(match state {
        FilterState::Missing => "is missing: load it and BF.SEAL it",
        FilterState::OtherSlot => "has another hash tag than the key, and so counts as missing",
        FilterState::WrongType => "is a key of another type",
        FilterState::RedisBloom => {
            "belongs to RedisBloom: copy it with BF.SCANDUMP and CACHE.BFLOADCHUNK"
        }
        FilterState::Open => "is open: BF.SEAL it once it holds every id",
        FilterState::Sealed | FilterState::Suspect => return None,
    })
}

enum Field<'a> {
    Bytes(Option<&'a [u8]>),
    Integer(i64),
}

pub fn explain(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut slot = KeySlot::quietly(ctx, &args[0]);
    let (at, now) = (slot.at(), host::now());
    with_engine(|engine| {
        let explanation = engine.explain(&mut slot, at, now);
        let fields = fields(&explanation, &Caller::of(ctx), now);
        ctx.reply_map(fields.len());
        for (name, field) in fields {
            ctx.reply_bytes(name.as_bytes());
            match field {
                Field::Bytes(bytes) => ctx.reply_bytes_or_nil(bytes),
                Field::Integer(number) => ctx.reply_integer(number),
            }
        }
    })?;
    Ok(())
}

fn fields<'a>(
    key: &'a Explanation<'_>,
    caller: &Caller,
    now: Millis,
) -> [(&'static str, Field<'a>); 14] {
    let word = |word: Option<&'static str>| Field::Bytes(word.map(str::as_bytes));
    let left = |until: Millis| {
        Field::Integer(if until == NEVER {
            -1
        } else {
            until.saturating_sub(now) as i64
        })
    };
    let name = key.filter.as_ref().map(|(name, _)| name.as_slice());
    let name = name.filter(|name| caller.may_read(&OwnedStr::new(name)));
    let verdict = key.filter.as_ref().map(|(_, verdict)| *verdict);
    let problem = verdict.and_then(|verdict| why_unusable(verdict.state));
    let trusted = verdict.filter(|_| problem.is_none());
    let says = trusted.map(|verdict| if verdict.may_contain { "maybe" } else { "no" });
    let filter_state = verdict.map_or("none", |verdict| match verdict.state {
        FilterState::Missing | FilterState::OtherSlot => "missing",
        FilterState::WrongType | FilterState::RedisBloom => "wrongtype",
        FilterState::Open => "open",
        FilterState::Sealed => "sealed",
        FilterState::Suspect => "suspect",
    });
    let entry = match (key.held, key.state) {
        (Held::Missing, _) => "none",
        (Held::Plain, _) => "string",
        (Held::Foreign, _) => "wrongtype",
        (_, State::Fresh | State::Early) => "fresh",
        (_, State::Stale) => "stale",
        (_, State::Null) => "null",
        (_, State::Nothing) => "empty",
    };
    [
        ("guard", Field::Bytes(Some(key.pattern))),
        ("id", Field::Bytes(Some(key.id))),
        ("id_valid", Field::Integer(key.id_is_valid.into())),
        ("filter", Field::Bytes(name)),
        ("filter_state", word(Some(filter_state))),
        ("filter_says", word(says)),
        ("filter_problem", word(problem)),
        ("entry", word(Some(entry))),
        ("ttl_ms", left(key.life.fresh_until)),
        ("stale_ms", left(key.life.stale_until)),
        ("lease_ms", left(key.lease_until)),
        ("backoff_ms", left(key.held_back_until)),
        ("loads_running", Field::Integer(key.loads_running as i64)),
        ("waiters", Field::Integer(key.waiters as i64)),
    ]
}
