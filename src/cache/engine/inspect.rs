//! Looking inside.

use super::Engine;
use super::visit::life_of;
use crate::cache::admission::Scope;
use crate::cache::entry::{Life, State};
use crate::cache::guard::{GuardId, Pattern};
use crate::cache::key::{ClientId, Db, Held, Key, OwnedKey};
use crate::cache::loads::Load;
use crate::cache::screening::{FilterState, Question};
use crate::cache::stats::Report;
use crate::cache::time::Millis;

/// Why a key gets the answer that it gets.
pub struct Explanation<'k> {
    pub pattern: Pattern,
    pub id: &'k [u8],
    pub id_is_valid: bool,
    pub question: Option<Question<'k>>,
    pub entry: &'static str,
    pub life: Life,
    pub lease_until: Millis,
    pub held_back_until: Millis,
    pub loads_running: u64,
    pub waiters: u64,
}

pub struct RunningLoad {
    pub key: OwnedKey,
    pub granted_at: Millis,
    pub client: ClientId,
    pub waiters: u64,
}

impl Engine {
    pub fn explain<'k>(
        &self,
        key: Key<'k>,
        held: Held<'_>,
        expires_at: Millis,
        now: Millis,
    ) -> Explanation<'k> {
        let found = self.guards.find(key.name);
        let guard = &self.guards[found.guard];
        let held = self.outdated(key, &held).unwrap_or(held);
        let hash = self.hasher.hash_one(key);
        let flight = self.flights.find(key, hash).map(|id| &self.flights[id]);
        let own_flight = flight.filter(|_| held.is_tracked());
        let lease = own_flight.and_then(|flight| flight.live_lease(now));
        let backoff_until = own_flight.map_or(0, |flight| flight.backoff_until);
        Explanation {
            pattern: guard.definition.pattern.clone(),
            id: found.id,
            id_is_valid: guard.settings.id.allows(found.id),
            question: self.question(key, found),
            entry: match (held, held.state(now)) {
                (Held::Missing, _) => "none",
                (Held::Plain, _) => "string",
                (Held::Foreign, _) => "wrongtype",
                (_, State::Fresh | State::Early) => "fresh",
                (_, State::Stale) => "stale",
                (_, State::Null) => "null",
                (_, State::Nothing) => "empty",
            },
            life: life_of(&held, expires_at, now).unwrap_or_default(),
            lease_until: lease.map_or(0, |lease| lease.until),
            held_back_until: backoff_until.max(self.cooldowns.end(hash, guard.settings.cooldown)),
            loads_running: flight.map_or(0, |flight| flight.running.into()),
            waiters: flight.map_or(0, |flight| flight.waiters.len() as u64),
        }
    }

    /// Of a guard, or under `*` all; the oldest first.
    pub fn list_loads(&mut self, guard: GuardId, now: Millis) -> Vec<RunningLoad> {
        self.catch_up(now);
        let mut loads: Vec<_> = self.running_loads(guard).collect();
        loads.sort_unstable_by_key(|(token, _)| *token);
        let describe = |(_, load): (_, &Load)| RunningLoad {
            key: self.flights[load.flight].key.clone(),
            granted_at: load.granted_at,
            client: load.client,
            waiters: self.flights[load.flight].waiters.len() as u64,
        };
        loads.into_iter().map(describe).collect()
    }

    /// The filter whose state stands for the guard's, with its database. Before any traffic, that
    /// is the one in `db`.
    pub fn filter_to_report(
        &self,
        guard: GuardId,
        db: Db,
        now: Millis,
    ) -> Option<(Db, Question<'static>)> {
        let unused = || Some((db, self.any_filter(&self.guards[guard])?));
        let used = self.watch.to_report(guard, now);
        let (db, filter) = used
            .filter(|(_, filter)| self.owns(filter))
            .or_else(unused)?;
        let question = Question {
            filter,
            id: &[],
            either_case: false,
            fed_since: self.feeds.fed_since(guard, db),
        };
        Some((db, question))
    }

    /// Of one guard or of all, given the state of each one's filter.
    pub fn report(&self, guard: Option<GuardId>, filters: &[FilterState]) -> Report {
        let scope = guard.map_or(Scope::All, Scope::Own);
        let limits = &self.guards[guard.unwrap_or(GuardId::FALLBACK)].settings;
        let count = |state| filters.iter().filter(|&&other| other == state).count() as u64;
        let [sealed, suspect, open] =
            [FilterState::Sealed, FilterState::Suspect, FilterState::Open].map(count);
        let healed = |guard| self.checks.rows_found_since_seal(guard);
        let mut report = self.stats.report(guard);
        report.extend([
            (
                "healed_since_seal",
                guard.map_or_else(
                    || self.guards.iter().map(|guard| healed(guard.id)).sum(),
                    healed,
                ),
            ),
            ("loads_running", self.admission.seats_taken(scope)),
            ("max_loads", limits.max_loads),
            (
                "waiters",
                guard.map_or(self.waiters.len(), |guard| self.waiters.count_of(guard)),
            ),
            ("filter_sealed", sealed),
            ("filter_suspect", suspect),
            ("filter_open", open),
            (
                "filter_missing",
                filters.len() as u64 - sealed - suspect - open,
            ),
        ]);
        let seats = self.shared_seats(guard.unwrap_or(GuardId::FALLBACK));
        report.extend(seats.map(|seats| ("seats", seats)));
        if guard.is_none() {
            report.extend([
                ("guards", self.guards.iter().len() as u64),
                ("tokens", self.loads.len() as u64),
                ("tracked_keys", self.flights.len() as u64),
                ("listed_nulls", self.nulls.total() as u64),
                ("stamped_tags", self.stamps.stamped_tags()),
            ]);
        }
        report
    }

    pub fn listed_nulls(&self, guard: GuardId, db: Db) -> usize {
        self.nulls.count(guard, db)
    }

    /// Takes the oldest key off the guard's list of null markers that were read, with its marker's end.
    pub fn next_listed_null(&mut self, guard: GuardId, db: Db) -> Option<(OwnedKey, Millis)> {
        let listed = self.nulls.pop(guard, db)?;
        Some((listed.key, listed.until))
    }

    /// Puts a key back, at the end.
    pub fn relist_null(&mut self, guard: GuardId, key: Key<'_>, until: Millis) {
        self.nulls.push(guard, key, until, usize::MAX);
    }

    /// Whether the key still holds a null marker that was read.
    pub fn holds_listed_null(&self, key: Key<'_>, held: Held<'_>, now: Millis) -> bool {
        let held = self.outdated(key, &held).unwrap_or(held);
        matches!(held, Held::Entry(entry) if entry.listed > 0) && held.state(now) == State::Null
    }
}
