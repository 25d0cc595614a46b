//! Storing rows: fills, and warm-up.

use super::Engine;
use super::lifecycle::Ended;
use super::visit::{Content, Facts, Visit};
use crate::cache::entry::{Entry, Header, Kind, Life};
use crate::cache::guard::{GuardId, Guards, Match};
use crate::cache::key::{Edit, Held, Key};
use crate::cache::loads::Load;
use crate::cache::reply::Refusal;
use crate::cache::request::Fill;
use crate::cache::screening::FilterName;
use crate::cache::stats::Event;
use crate::cache::time::{Millis, NEVER};
use crate::cache::token::Token;

/// What the server is to do after a write.
pub struct Written<'a> {
    pub edit: Edit<'a>,
    /// This id is to join this filter.
    pub teach: Option<(FilterName, &'a [u8])>,
}

impl Engine {
    /// False for a row that may be out of date. The token is handed back whatever the result.
    pub(in crate::cache) fn fill<'a>(
        &mut self,
        (key, held): (Key<'a>, Held<'_>),
        token: Token,
        fill: Fill<'a>,
        facts: Facts,
    ) -> (Result<bool, Refusal>, Written<'a>) {
        let visit = self.begin(key, held, facts.expires_at, facts.now);
        let find = |guards: &Guards| guards.find(key.name);
        let guard = visit
            .flight
            .map_or_else(|| find(&self.guards).guard, |id| self.flights[id].guard);
        let ended = self.hand_back(&visit, token);
        let mut content = Content::AsItIs;
        let result = match &ended {
            Some(ended) => {
                self.learn_from(ended, guard, fill, facts.now);
                match self.latest_end(&visit, ended, guard, fill) {
                    Some(end) if facts.room.takes_writes => {
                        content = self.store(&visit, guard, (fill, end), facts);
                        Ok(true)
                    }
                    Some(_) => {
                        self.answer_waiters(ended.load.flight, (fill.reply(), fill.row), |_, _| {
                            true
                        });
                        Err(Refusal::NoRoom)
                    }
                    None => {
                        self.share_outdated_row(ended, token, fill);
                        Ok(false)
                    }
                }
            }
            None => Ok(false),
        };
        let event = if result == Ok(true) {
            Event::Fill
        } else {
            Event::RefusedFill
        };
        self.stats.count(guard, event);
        // A row that a check has found must not be rejected again, even if it cannot be stored.
        let was_check = ended.is_some_and(|ended| ended.load.check.is_some());
        let exists = fill.row.is_some() && (result == Ok(true) || was_check);
        let found =
            (exists && self.guards[guard].settings.filter.is_some()).then(|| find(&self.guards));
        (result, self.written(&visit, content, found))
    }

    fn learn_from(&mut self, ended: &Ended, guard: GuardId, fill: Fill<'_>, now: Millis) {
        self.stats
            .time_load(guard, now.saturating_sub(ended.load.granted_at));
        self.admission.note_outcome(guard, true);
        // With a void token, the row's own invalidation may just have overtaken the check.
        if let Some(check) = ended
            .load
            .check
            .filter(|_| ended.was_valid && fill.row.is_some())
        {
            self.stats.count(guard, Event::Healed);
            self.checks.found_a_row(&self.guards[guard], check, now);
        }
    }

    /// Until when the row may be stored at most; `None` if it may be out of date already.
    #[inline]
    fn latest_end(
        &self,
        visit: &Visit<'_>,
        ended: &Ended,
        guard: GuardId,
        fill: Fill<'_>,
    ) -> Option<Millis> {
        let Load {
            granted_at, stamp, ..
        } = ended.load;
        if !ended.was_valid || self.stamps.cutoff(visit.key, fill.tags, stamp).is_some() {
            return None;
        }
        let settle = self.guards[guard].settings.settle;
        if fill.snapshot == 0 && settle == 0 {
            return Some(NEVER);
        }
        let invalidated_at = match self.owns(visit.key.name) {
            true => self
                .stamps
                .last_invalidation(visit.key, visit.hash, fill.tags),
            false => visit.now,
        };
        // The token is valid, so a later instant is one that the stamps have rounded up.
        let settled_at = invalidated_at.min(granted_at) + settle;
        if fill.snapshot > 0 && granted_at <= invalidated_at + fill.snapshot {
            None
        } else if settle > 0 && granted_at < settled_at + fill.snapshot {
            (visit.now < settled_at).then_some(settled_at)
        } else {
            Some(NEVER)
        }
    }

    /// A row that cannot be stored is still new enough for the calls that began before it was read.
    fn share_outdated_row(&mut self, ended: &Ended, token: Token, fill: Fill<'_>) {
        let granted_at = ended.load.granted_at;
        self.answer_waiters(
            ended.load.flight,
            (fill.reply(), fill.row),
            |ticket, waiter| {
                let before_snapshot =
                    fill.snapshot == 0 || waiter.blocked_at + fill.snapshot < granted_at;
                ended.was_running && ticket < token && before_snapshot
            },
        );
    }

    pub(in crate::cache) fn put<'a>(
        &mut self,
        (key, held): (Key<'a>, Held<'_>),
        fill: Fill<'a>,
        facts: Facts,
    ) -> Result<Written<'a>, Refusal> {
        if held == Held::Foreign || (held == Held::Missing && self.guards.is_filter(key.name)) {
            return Err(Refusal::WrongType);
        }
        let visit = self.begin(key, held, facts.expires_at, facts.now);
        let found = self.guards.find(key.name);
        self.note_write(&visit, found.guard);
        let content = self.store(&visit, found.guard, (fill, NEVER), facts);
        Ok(self.written(&visit, content, Some(found)))
    }

    /// The row is the key's content from now on, and lives until `end` at most.
    fn store<'a>(
        &mut self,
        visit: &Visit<'_>,
        guard: GuardId,
        (fill, end): (Fill<'a>, Millis),
        facts: Facts,
    ) -> Content<'a> {
        if let Some(id) = visit.flight {
            let flight = &mut self.flights[id];
            flight.void(self.tokens.last());
            flight.backoff_until = 0;
            self.answer_waiters(id, (fill.reply(), fill.row), |_, _| true);
        }
        let (kind, life) = self.life_for(guard, fill, facts.now);
        let life = life.ending_by(end);
        if kind == Kind::Null && !self.memory.fits_null_marker(visit.key.name, facts.room) {
            return Content::Dropped;
        }
        Content::New(Entry {
            header: Header { kind, life },
            tags: fill.tags,
            value: fill.row.unwrap_or_default(),
        })
    }

    fn life_for(&mut self, guard: GuardId, fill: Fill<'_>, now: Millis) -> (Kind, Life) {
        let settings = &self.guards[guard].settings;
        let (kind, ttl, early, stale) = match fill.row {
            Some(_) => (Kind::Value, settings.ttl, settings.early, settings.stale),
            None => (Kind::Null, settings.null_ttl, 0, 0),
        };
        let ttl = fill.ttl.unwrap_or(ttl);
        let ttl = (ttl - self.rng.u64(..=ttl * settings.jitter / 100)).max(1);
        let life = Life {
            refresh_at: now + ttl - ttl * early / 100,
            fresh_until: now + ttl,
            stale_until: now + ttl + stale,
        };
        (kind, life)
    }

    /// The key's row has changed in the database.
    pub(super) fn note_write(&mut self, visit: &Visit<'_>, guard: GuardId) {
        self.feeds.note_invalidation(guard);
        self.stamps
            .invalidate_key(visit.hash, &self.memory, visit.now);
    }

    /// `exists` is the key's match if its id is to join the guard's filter.
    #[inline]
    pub(super) fn written<'a>(
        &mut self,
        visit: &Visit<'_>,
        content: Content<'a>,
        exists: Option<Match<'a, GuardId>>,
    ) -> Written<'a> {
        Written {
            edit: self.finish(visit, content),
            teach: exists.and_then(|found| {
                Some((
                    self.guards[found.guard].filter_for(visit.key.name, found)?,
                    found.id,
                ))
            }),
        }
    }
}
