//! Each command on a key, step by step: ask the server, let the engine decide, tell the server.
//!
//! The server may run other modules' code whenever it is asked or told anything, and that code may
//! call us again. [`Site::decide`] borrows the whole site, so nothing can be asked or told while
//! the engine is in use, and what the key holds is read anew for each decision.

use super::engine::{Engine, Facts, Step, Want, Written};
use super::entry::Stamp;
use super::guard::{GuardId, Match, Pattern};
use super::key::{Edit, Held, Key, ListEpoch};
use super::memory::Room;
use super::reply::{Outcome, Refusal, Status};
use super::request::{Fill, Request};
use super::screening::{FilterName, FilterState, Question, Verdict};
use super::time::{Millis, NEVER};
use super::token::{Ticket, Token};

/// One key in a server, with the filters beside it and the caller who names it.
pub trait Site<'k> {
    fn key(&self) -> Key<'k>;
    fn with_engine<T>(&mut self, work: impl FnOnce(&mut Engine) -> T) -> T;
    /// The same, with what the key holds.
    fn decide<T>(&mut self, decide: impl FnOnce(&mut Engine, Held<'_>) -> T) -> T;

    /// [`NEVER`] for a key without an expiry.
    fn expires_at(&mut self) -> Millis;
    fn room(&mut self, now: Millis) -> Room;
    /// False inside `MULTI` or a script, and when too many calls are blocked already.
    fn may_block(&mut self) -> bool;
    fn ask_filter(&mut self, question: &Question<'_>) -> Verdict;

    fn edit(&mut self, edit: Edit<'_>);
    /// These two are local to the node, and are not replicated.
    fn restamp(&mut self, stamp: Stamp);
    fn mark_null(&mut self, listed: ListEpoch, demote: bool);
    fn block(&mut self, ticket: Ticket);
    /// Adds the id if the filter exists. A filter that cannot take it stops being trusted.
    fn teach_filter(&mut self, filter: &FilterName, id: &[u8]);
    fn touch_filter(&mut self, filter: &FilterName);
    fn warn_of_filter(&mut self, pattern: &Pattern, filter: &FilterName, state: FilterState);
}

/// `CACHE.GETORLOCK`.
#[inline(always)]
pub fn read<'k>(
    site: &mut impl Site<'k>,
    request: &Request,
    now: Millis,
) -> Result<Outcome, Refusal> {
    let found = find_guard(site, now);
    if !request.force && site.decide(|engine, held| engine.is_simple_hit(found.guard, held, now)) {
        return Ok(Outcome::Reply(Status::Hit.into()));
    }
    read_on(site, found, request, now)
}

/// `CACHE.GET`; `None` is a miss.
pub fn peek<'k>(site: &mut impl Site<'k>, now: Millis) -> Result<Option<Status>, Refusal> {
    let found = find_guard(site, now);
    if site.decide(|engine, held| engine.is_simple_hit(found.guard, held, now)) {
        return Ok(Some(Status::Hit));
    }
    match screen(site, found, None, now) {
        Step::Answer(status) => Ok(Some(status)),
        Step::WrongType => Err(Refusal::WrongType),
        _ => Ok(None),
    }
}

/// Comes first, since it needs nothing of the entry, which is still on its way from memory.
#[inline(always)]
fn find_guard<'k>(site: &mut impl Site<'k>, now: Millis) -> Match<'k, GuardId> {
    let key = site.key();
    let (found, idle_filter) = site.with_engine(|engine| engine.find_guard(key, now));
    if let Some(filter) = idle_filter {
        site.touch_filter(&filter);
    }
    found
}

#[inline(always)]
fn screen<'k>(
    site: &mut impl Site<'k>,
    found: Match<'k, GuardId>,
    force: Option<bool>,
    now: Millis,
) -> Step<'k> {
    let key = site.key();
    match site.decide(|engine, held| engine.screen((key, found), held, force, now)) {
        Step::Confirmed(stamp) => {
            site.restamp(stamp);
            Step::Answer(Status::Hit)
        }
        Step::Null { listed, demote } => {
            site.mark_null(listed, demote);
            Step::Answer(Status::Null)
        }
        step => step,
    }
}

#[inline(never)]
fn read_on<'k>(
    site: &mut impl Site<'k>,
    found: Match<'k, GuardId>,
    request: &Request,
    now: Millis,
) -> Result<Outcome, Refusal> {
    let want = match screen(site, found, Some(request.force), now) {
        Step::Answer(status) => return Ok(Outcome::Reply(status.into())),
        Step::Load(want) => Some(want),
        Step::AskFilter(hash, question) => {
            let (key, verdict) = (site.key(), site.ask_filter(&question));
            let word = (&question.filter, verdict);
            let (want, warning) = site
                .with_engine(|engine| engine.weigh(key, (found.guard, hash), word, request, now));
            if let Some(pattern) = warning {
                site.warn_of_filter(&pattern, &question.filter, verdict.state);
            }
            want
        }
        _ => return Err(Refusal::WrongType),
    };
    match want {
        Some(want) => lease(site, want, *request, now),
        None => Ok(Outcome::Reply(Status::Absent.into())),
    }
}

#[inline(never)]
fn lease<'k>(
    site: &mut impl Site<'k>,
    want: Want,
    mut request: Request,
    now: Millis,
) -> Result<Outcome, Refusal> {
    if request.wait > 0 && !site.may_block() {
        request.wait = 0;
    }
    let (key, facts) = (site.key(), facts(site, now));
    let (outcome, edit) =
        site.decide(|engine, held| engine.lease((key, held), want, &request, facts))?;
    // Before the edit, whose side effects may already end the wait.
    if let Outcome::Blocked(ticket) = outcome {
        site.block(ticket);
    }
    site.edit(edit);
    Ok(outcome)
}

#[inline]
fn facts<'k>(site: &mut impl Site<'k>, now: Millis) -> Facts {
    Facts {
        room: site.room(now),
        expires_at: site.expires_at(),
        now,
    }
}

#[inline]
fn write<'k>(site: &mut impl Site<'k>, written: Written<'_>) {
    site.edit(written.edit);
    if let Some((filter, id)) = written.teach {
        site.teach_filter(&filter, id);
    }
}

/// `CACHE.SET` and `CACHE.SETNULL`. False if the row is not stored because it may be out of date.
pub fn fill<'k>(
    site: &mut impl Site<'k>,
    token: Token,
    fill: Fill<'_>,
    now: Millis,
) -> Result<bool, Refusal> {
    let (key, facts) = (site.key(), facts(site, now));
    let (stored, written) =
        site.decide(|engine, held| engine.fill((key, held), token, fill, facts));
    write(site, written);
    stored
}

pub fn put<'k>(site: &mut impl Site<'k>, fill: Fill<'_>, now: Millis) -> Result<(), Refusal> {
    let (key, facts) = (site.key(), facts(site, now));
    let written = site.decide(|engine, held| engine.put((key, held), fill, facts))?;
    write(site, written);
    Ok(())
}

/// True if the key held a value or a null marker.
pub fn invalidate<'k>(
    site: &mut impl Site<'k>,
    stale: Millis,
    now: Millis,
) -> Result<bool, Refusal> {
    // The expiry matters only to a value that stays.
    let (key, expires_at) = (
        site.key(),
        if stale > 0 { site.expires_at() } else { NEVER },
    );
    let (held_anything, written) =
        site.decide(|engine, held| engine.invalidate((key, held, expires_at), stale, now))?;
    write(site, written);
    Ok(held_anything)
}

/// True if the token was valid.
pub fn unlock<'k>(site: &mut impl Site<'k>, token: Token, backoff: Millis, now: Millis) -> bool {
    decide_and_edit(site, |engine, seen| {
        engine.unlock(seen, token, backoff, now)
    })
}

/// True if the lease was extended.
pub fn extend<'k>(site: &mut impl Site<'k>, token: Token, duration: Millis, now: Millis) -> bool {
    decide_and_edit(site, |engine, seen| {
        engine.extend(seen, token, duration, now)
    })
}

/// For the keys that [`Engine::wake`] returns.
pub fn revisit<'k>(site: &mut impl Site<'k>, now: Millis) {
    decide_and_edit(site, |engine, seen| ((), engine.revisit(seen, now)));
}

fn decide_and_edit<'k, T>(
    site: &mut impl Site<'k>,
    decide: impl FnOnce(&mut Engine, (Key<'_>, Held<'_>, Millis)) -> (T, Edit<'static>),
) -> T {
    let (key, expires_at) = (site.key(), site.expires_at());
    let (result, edit) = site.decide(|engine, held| decide(engine, (key, held, expires_at)));
    site.edit(edit);
    result
}
