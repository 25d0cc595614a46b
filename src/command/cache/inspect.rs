//! Looking inside.

use super::arguments;
use crate::cache::calls::Site;
use crate::cache::time::{Millis, NEVER};
use crate::cache::{Explanation, FilterState, Verdict};
use crate::command::Error;
use crate::node::{self, KeySite};
use crate::redis::{Caller, Ctx, OwnedStr, Str, server};
use crate::store::EntryKey;

pub fn stats(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let report = match args {
        [] => node::report(ctx, None),
        [pattern] => node::report(ctx, Some(arguments::guard(pattern)?)),
        _ => return Err(Error::Arity("cache.stats")),
    };
    ctx.reply_map(report.len());
    for (name, number) in report {
        ctx.reply_bytes(name.as_bytes());
        ctx.reply_integer(number as i64);
    }
    Ok(())
}

pub fn nulls(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (count, guard) = (arguments::count(&args[1..])?, arguments::guard(&args[0])?);
    let (caller, db, now) = (Caller::of(ctx), ctx.db(), server::command_time());
    let (mut taken, mut may_pass_over) = (Vec::new(), 10 * count.max(100));
    // There the server looks for every key in the one slot that the caller has named.
    let can_look = !(ctx.is_clustered() && ctx.is_in_transaction_or_script());
    for _ in 0..node::inspect(|engine| engine.listed_nulls(guard, db)) {
        if taken.len() == count || may_pass_over == 0 {
            break;
        }
        let Some((key, until)) = node::with_engine(|engine| engine.next_listed_null(guard, db))
        else {
            break;
        };
        let name = OwnedStr::new(key.key().name);
        if !caller.may_read(&name) {
            // It stays listed for someone who may.
            node::with_engine(|engine| engine.relist_null(guard, key.key(), until));
            may_pass_over -= 1;
            continue;
        }
        if !can_look {
            // At worst this costs a needless recheck. The recheck's new marker can be listed again.
            taken.extend((now < until).then_some(key));
            continue;
        }
        let mut site = KeySite::new(ctx, EntryKey::observe(ctx, &name));
        if site.decide(|engine, held| engine.holds_listed_null(key.key(), held, now)) {
            // The next read lists it anew.
            site.mark_null(0, false);
            taken.push(key);
        }
    }
    ctx.reply_array(taken.len());
    taken.iter().for_each(|key| ctx.reply_bytes(key.key().name));
    Ok(())
}

/// The server refuses this when it would refuse a `SET`; see [`room`](crate::store::room).
pub fn room(ctx: Ctx<'_>, _: &[Str]) -> Result<(), Error> {
    ctx.reply_ok();
    Ok(())
}

enum Field<'a> {
    Bytes(Option<&'a [u8]>),
    Integer(i64),
}

pub fn explain(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut site = KeySite::new(ctx, EntryKey::observe(ctx, &args[0]));
    let (key, expires_at, now) = (site.key(), site.expires_at(), server::command_time());
    let explanation = site.decide(|engine, held| engine.explain(key, held, expires_at, now));
    let verdict = explanation
        .question
        .as_ref()
        .map(|question| site.ask_filter(question));
    let fields = fields(&explanation, verdict, &Caller::of(ctx), now);
    ctx.reply_map(fields.len());
    for (name, field) in fields {
        ctx.reply_bytes(name.as_bytes());
        match field {
            Field::Bytes(bytes) => ctx.reply_bytes_or_nil(bytes),
            Field::Integer(number) => ctx.reply_integer(number),
        }
    }
    Ok(())
}

fn fields<'a>(
    key: &'a Explanation<'_>,
    verdict: Option<Verdict>,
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
    let name = key.question.as_ref().map(|question| &*question.filter);
    let name = name.filter(|name| caller.may_read(&OwnedStr::new(name)));
    let problem = verdict.and_then(|verdict| verdict.state.why_unusable());
    let trusted = verdict.filter(|_| problem.is_none());
    let says = trusted.map(|verdict| if verdict.rejects { "no" } else { "maybe" });
    let filter_state = verdict.map_or("none", |verdict| match verdict.state {
        FilterState::Missing | FilterState::OtherSlot => "missing",
        FilterState::WrongType | FilterState::RedisBloom => "wrongtype",
        FilterState::Open => "open",
        FilterState::Sealed => "sealed",
        FilterState::Suspect => "suspect",
    });
    [
        ("guard", Field::Bytes(Some(key.pattern.text()))),
        ("id", Field::Bytes(Some(key.id))),
        ("id_valid", Field::Integer(key.id_is_valid.into())),
        ("filter", Field::Bytes(name)),
        ("filter_state", word(Some(filter_state))),
        ("filter_says", word(says)),
        ("filter_problem", word(problem)),
        ("entry", word(Some(key.entry))),
        ("ttl_ms", left(key.life.fresh_until)),
        ("stale_ms", left(key.life.stale_until)),
        ("lease_ms", left(key.lease_until)),
        ("backoff_ms", left(key.held_back_until)),
        ("loads_running", Field::Integer(key.loads_running as i64)),
        ("waiters", Field::Integer(key.waiters as i64)),
    ]
}
