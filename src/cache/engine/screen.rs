//! The first half of a read: whether the key, the id rule or the filter has the answer.

use super::Engine;
use crate::cache::checks::{Check, Decision};
use crate::cache::entry::{Stamp, State};
use crate::cache::guard::{GuardId, IdRule, Match, Pattern};
use crate::cache::key::{Held, Key, ListEpoch};
use crate::cache::memory::Eviction;
use crate::cache::reply::Status;
use crate::cache::request::Request;
use crate::cache::screening::{FilterName, FilterState, Question, Verdict};
use crate::cache::stats::Event;
use crate::cache::time::Millis;

/// What a read needs next.
pub enum Step<'k> {
    Answer(Status),
    /// The answer is `hit`. With this stamp, the entry's next reads have fewer marks to look at, and
    /// it outlives the forgetting of older ones.
    Confirmed(Stamp),
    /// The answer is `null`. The marker is to get this mark, and perhaps to be evicted first again.
    Null {
        listed: ListEpoch,
        demote: bool,
    },
    Miss,
    WrongType,
    /// With the key's hash.
    AskFilter(u64, Question<'k>),
    Load(Want),
}

/// A load is wanted; leases and limits will decide who gets it.
#[derive(Clone, Copy)]
pub struct Want {
    pub(super) guard: GuardId,
    pub(super) check: Option<Check>,
    /// The check must wait until others have ended.
    pub(super) deferred: bool,
}

impl Want {
    fn under(guard: GuardId) -> Self {
        Self {
            guard,
            check: None,
            deferred: false,
        }
    }
}

impl Engine {
    /// Also names a filter to keep from eviction: hits never consult it, so it would look idle.
    #[inline(always)]
    pub(in crate::cache) fn find_guard<'k>(
        &mut self,
        key: Key<'k>,
        now: Millis,
    ) -> (Match<'k, GuardId>, Option<FilterName>) {
        let found = self.guards.find(key.name);
        (found, self.filter_to_touch(key, found, now))
    }

    /// Answers most reads: a fresh value that no group invalidation has come after.
    #[inline(always)]
    pub(in crate::cache) fn is_simple_hit(
        &mut self,
        guard: GuardId,
        held: Held<'_>,
        now: Millis,
    ) -> bool {
        let is_hit = matches!(held, Held::Entry(entry)
            if entry.header.state(now) == State::Fresh && self.stamps.is_latest(entry.tags, entry.stamp));
        if is_hit {
            self.stats.count_reply(guard, Status::Hit);
        }
        is_hit
    }

    #[inline]
    fn answer_now(&mut self, guard: GuardId, status: Status) -> Step<'static> {
        self.stats.count_reply(guard, status);
        Step::Answer(status)
    }

    #[inline(always)]
    fn filter_to_touch(
        &mut self,
        key: Key<'_>,
        found: Match<'_, GuardId>,
        now: Millis,
    ) -> Option<FilterName> {
        let guard = &self.guards[found.guard];
        guard.settings.filter.as_ref()?;
        let which = (!found.hash_tag.is_empty())
            .then(|| self.hasher.hash_one((guard.id, key.db, found.hash_tag)));
        if !self.watch.touch_is_due(guard.id, key.db, which, now) {
            return None;
        }
        let filter = guard.filter_for(key.name, found)?;
        self.watch.note_use(guard.id, key.db, &filter, now);
        Some(filter)
    }

    /// `force` is `None` for a read that takes no lease.
    #[inline]
    pub(in crate::cache) fn screen<'k>(
        &mut self,
        (key, found): (Key<'k>, Match<'k, GuardId>),
        held: Held<'_>,
        force: Option<bool>,
        now: Millis,
    ) -> Step<'k> {
        let (guard, held) = (found.guard, self.outdated(key, &held).unwrap_or(held));
        match (held.state(now), force) {
            (State::Nothing, _) if matches!(held, Held::Foreign) => Step::WrongType,
            (State::Nothing, Some(_)) => self.screen_miss(key, found),
            (State::Nothing, None) => {
                self.stats.count(guard, Event::Miss);
                Step::Miss
            }
            (State::Null, Some(false) | None) => self.answer_null(key, held, guard, now),
            (State::Stale, None) => self.answer_now(guard, Status::Stale),
            (State::Fresh, Some(false) | None) if matches!(held, Held::Entry(_)) => {
                self.stats.count_reply(guard, Status::Hit);
                Step::Confirmed(self.stamps.current())
            }
            (State::Fresh, Some(false)) | (_, None) => self.answer_now(guard, Status::Hit),
            (_, Some(_)) => Step::Load(Want::under(guard)),
        }
    }

    fn answer_null(
        &mut self,
        key: Key<'_>,
        held: Held<'_>,
        guard: GuardId,
        now: Millis,
    ) -> Step<'static> {
        self.stats.count_reply(guard, Status::Null);
        let Held::Entry(marker) = held else {
            return Step::Answer(Status::Null);
        };
        let (mut listed, until) = (marker.listed, marker.header.life.fresh_until);
        if listed != self.nulls.epoch()
            && self
                .nulls
                .push(guard, key, until, self.memory.bytes_for_null_lists())
        {
            listed = self.nulls.epoch();
            self.agenda.tidy_soon(now);
            self.outbox.has_news = true;
        }
        let demote = self.memory.evicts(Eviction::LeastUsed);
        Step::Null { listed, demote }
    }

    #[inline]
    fn screen_miss<'k>(&mut self, key: Key<'k>, found: Match<'k, GuardId>) -> Step<'k> {
        if self.is_behind {
            return Step::Load(Want::under(found.guard));
        }
        if !self.guards[found.guard].settings.id.allows(found.id) {
            return self.answer_now(found.guard, Status::Invalid);
        }
        match self.question(key, found) {
            Some(question) => {
                let hash = self.hasher.hash_one(key);
                self.checks.prefetch(hash);
                Step::AskFilter(hash, question)
            }
            None => Step::Load(Want::under(found.guard)),
        }
    }

    #[inline]
    pub(super) fn question<'k>(
        &self,
        key: Key<'k>,
        found: Match<'k, GuardId>,
    ) -> Option<Question<'k>> {
        let guard = &self.guards[found.guard];
        Some(Question {
            filter: guard.filter_for(key.name, found)?,
            id: found.id,
            either_case: matches!(guard.settings.id, IdRule::Uuid | IdRule::Email),
            fed_since: self.feeds.fed_since(guard.id, key.db),
        })
    }

    /// What follows from the filter's word: `None` is `absent`. Also gives the guard's pattern if
    /// the log should say that its filter is of no use.
    #[inline]
    pub(in crate::cache) fn weigh(
        &mut self,
        key: Key<'_>,
        (guard, hash): (GuardId, u64),
        (filter, verdict): (&FilterName, Verdict),
        request: &Request,
        now: Millis,
    ) -> (Option<Want>, Option<Pattern>) {
        let mut want = Want::under(guard);
        if verdict.state != FilterState::Sealed {
            self.watch.note_trouble(guard, key.db, filter, now);
        }
        let least_rate = match verdict.state {
            FilterState::Sealed => 0,
            FilterState::Suspect => request.suspect_verify_rate,
            _ => {
                self.stats.count(guard, Event::Unfiltered);
                let pattern = || self.guards[guard].definition.pattern.clone();
                return (Some(want), self.watch.may_warn(guard, now).then(pattern));
            }
        };
        if verdict.rejects && request.force {
            want.check = Some(Check::Forced);
        } else if verdict.rejects {
            match self
                .checks
                .consider(&self.guards[guard], hash, least_rate, &self.memory, now)
            {
                Decision::Check(check) => want.check = Some(check),
                Decision::Later => (want.check, want.deferred) = (Some(Check::Alarm), true),
                Decision::Absent => {
                    self.stats.count_reply(guard, Status::Absent);
                    return (None, None);
                }
            }
        }
        (Some(want), None)
    }
}
