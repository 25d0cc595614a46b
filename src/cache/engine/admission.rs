//! Whether a load may start, and when to ask again if not.

use super::Engine;
use super::flight::Lease;
use super::hashed::At;
use super::loads::{Batch, Loader};
use crate::cache::guard::{GuardId, Load, Settings};
use crate::cache::rate::{Bucket, Rate};
use crate::cache::reply::{Reply, Status};
use crate::cache::time::{Millis, SECOND};

/// Bounds the tables even when no guard sets a limit and no token ever comes back. Eviction cannot
/// reach them, so they must leave most of `maxmemory` to the keys.
pub fn load_budget(maxmemory: Option<u64>) -> u64 {
    const MOST: u64 = 512 << 20;
    maxmemory.map_or(MOST, |bytes| (bytes / 4).clamp(1 << 20, MOST))
}

/// Whose `MAXLOADS` and `RATE`.
#[derive(Clone, Copy)]
pub enum Scope {
    Own(GuardId),
    /// Those of `*`, on all loads.
    All,
}

#[derive(Clone, Copy)]
pub enum Obstacle {
    Leased(Lease),
    /// A back-off, a cool-down or the rate.
    Until(Millis),
    /// Some running load has to stop first.
    Full,
}

impl Engine {
    pub(super) fn obstacle(
        &mut self,
        at: At<'_>,
        loader: Loader,
        batch: Option<&Batch>,
        now: Millis,
    ) -> Option<Obstacle> {
        let on_key = self.obstacle_on_key(at, loader, now);
        if on_key.is_some() {
            return on_key;
        }
        if self.tables_are_full() {
            return Some(Obstacle::Full);
        }
        if batch.is_some_and(|batch| batch.seat_for(loader.guard).is_some()) {
            return None;
        }
        let scopes = [Scope::Own(loader.guard), Scope::All];
        if !loader.nested && !scopes.iter().all(|&scope| self.has_free_seat(scope)) {
            return Some(Obstacle::Full);
        }
        let allowed_at = scopes.map(|scope| self.rate_allows_at(scope, now));
        let allowed_at = allowed_at[0].max(allowed_at[1]);
        (now < allowed_at).then_some(Obstacle::Until(allowed_at))
    }

    pub(super) fn obstacle_on_key(
        &self,
        at: At<'_>,
        loader: Loader,
        now: Millis,
    ) -> Option<Obstacle> {
        let flight = self.flights.get(&at);
        if let Some(lease) = flight.and_then(|flight| flight.live_lease(now)) {
            return Some(Obstacle::Leased(lease));
        }
        let backoff_end = flight.map_or(0, |flight| flight.backoff_until);
        let held_until = backoff_end.max(self.cooldown_end(at));
        if now < held_until {
            return Some(Obstacle::Until(held_until));
        }
        let flight = flight?;
        let limits = [loader.guard, GuardId::FALLBACK].map(|id| self.guards[id].settings.max_loads);
        let share = (limits.into_iter().flatten().min()? / 4).max(2);
        (!loader.nested && u64::from(flight.running) >= share).then_some(Obstacle::Full)
    }

    /// By the present setting, so that lowering it acts at once.
    pub(super) fn cooldown_end(&self, at: At<'_>) -> Millis {
        if self.cooldowns.is_empty() {
            return 0;
        }
        let started = self.cooldowns.started(at.hash);
        let span = || {
            self.guards[self.guards.find(at.key).guard]
                .settings
                .cooldown
        };
        started.map_or(0, |start| start + span())
    }

    pub(super) fn tables_are_full(&self) -> bool {
        self.load_bytes >= self.load_budget
    }

    /// Tells the engine the server's `maxmemory`.
    pub fn fit_memory(&mut self, maxmemory: Option<u64>, now: Millis) {
        self.load_budget = load_budget(maxmemory);
        self.advance(now);
        self.promote_waiters(now);
    }

    /// `*` has no limits of its own beside those on all loads.
    fn limits(&mut self, scope: Scope) -> Option<(&Settings, &mut Load)> {
        match scope {
            Scope::Own(GuardId::FALLBACK) => None,
            Scope::Own(guard) => {
                let guard = &mut self.guards[guard];
                Some((&guard.settings, &mut guard.activity.load))
            }
            Scope::All => Some((&self.guards[GuardId::FALLBACK].settings, &mut self.total)),
        }
    }

    pub(super) fn has_free_seat(&mut self, scope: Scope) -> bool {
        self.limits(scope).is_none_or(|(settings, load)| {
            settings.max_loads.is_none_or(|most| load.running < most)
        })
    }

    fn rate(&mut self, scope: Scope) -> Option<(Rate, &mut Bucket)> {
        let (settings, load) = self.limits(scope)?;
        Some((settings.rate?, &mut load.starts))
    }

    pub(super) fn rate_allows_at(&mut self, scope: Scope, now: Millis) -> Millis {
        self.rate(scope)
            .map_or(now, |(rate, starts)| starts.ready_at(rate, 0, now))
    }

    pub(super) fn count_start(&mut self, guard: GuardId, now: Millis) {
        self.guards[guard].activity.load.running += 1;
        self.total.running += 1;
        for scope in [Scope::Own(guard), Scope::All] {
            if let Some((rate, starts)) = self.rate(scope) {
                starts.take(rate, now);
            }
        }
    }

    pub(super) fn count_stop(&mut self, guard: GuardId) {
        if self.guards.exists(guard) {
            self.guards[guard].activity.load.running -= 1;
            self.contend(guard);
        }
        self.total.running -= 1;
    }

    pub(super) fn retry_reply(&mut self, obstacle: Obstacle, guard: GuardId, now: Millis) -> Reply {
        let times = &self.guards[guard].activity.load.times;
        match obstacle {
            Obstacle::Leased(lease) => {
                let delay = times.retry_delay(now.saturating_sub(lease.granted_at));
                Reply::retry(Status::Wait, delay.min(lease.until - now))
            }
            Obstacle::Until(instant) => Reply::retry(Status::Limited, instant - now),
            Obstacle::Full => {
                // Spread out, or the pollers would return together and leave seats idle between.
                let typical = times.typical().min(SECOND);
                Reply::retry(Status::Limited, self.rng.u64(typical / 2..=typical))
            }
        }
    }
}
