//! Whether a load may start, and when to ask again if not.

use super::Engine;
use super::flight::Lease;
use super::loads::{Batch, Loader};
use crate::cache::guard::{GuardId, Load, Settings};
use crate::cache::reply::{Reply, Status};
use crate::cache::slot::KeyRef;
use crate::cache::time::{Millis, SECOND};

/// Bounds the tables even when no guard sets a limit and no token ever comes back.
const MAX_TRACKED: usize = 1_000_000;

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
        at: KeyRef<'_>,
        loader: Loader,
        batch: &Batch,
        now: Millis,
    ) -> Option<Obstacle> {
        let on_key = self.obstacle_on_key(at, loader, now);
        if on_key.is_some() {
            return on_key;
        }
        if self.tables_are_full() {
            return Some(Obstacle::Full);
        }
        if batch.seat_for(loader.guard).is_some() {
            return None;
        }
        if !loader.nested && !self.has_free_seat(loader.guard) {
            return Some(Obstacle::Full);
        }
        let allowed_at = self.rate_allows_at(loader.guard, now);
        (now < allowed_at).then_some(Obstacle::Until(allowed_at))
    }

    pub(super) fn obstacle_on_key(
        &self,
        at: KeyRef<'_>,
        loader: Loader,
        now: Millis,
    ) -> Option<Obstacle> {
        let flight = self.flights.get(&at)?;
        if let Some(lease) = flight.live_lease(now) {
            return Some(Obstacle::Leased(lease));
        }
        if now < flight.held_back_until() {
            return Some(Obstacle::Until(flight.held_back_until()));
        }
        let limits = [loader.guard, GuardId::FALLBACK].map(|id| self.guards[id].settings.max_loads);
        let share = (limits.into_iter().flatten().min()? / 4).max(2);
        (!loader.nested && u64::from(flight.running) >= share).then_some(Obstacle::Full)
    }

    pub(super) fn tables_are_full(&self) -> bool {
        self.loads.len() >= MAX_TRACKED || self.flights.len() >= MAX_TRACKED + self.waiters.len()
    }

    /// Visits the limits that bind a guard's loads: its own, and those of `*` on all loads.
    fn each_limit(&mut self, guard: GuardId, mut visit: impl FnMut(&Settings, &mut Load)) {
        if guard != GuardId::FALLBACK {
            let guard = &mut self.guards[guard];
            visit(&guard.settings, &mut guard.activity.load);
        }
        visit(&self.guards[GuardId::FALLBACK].settings, &mut self.total);
    }

    pub(super) fn has_free_seat(&mut self, guard: GuardId) -> bool {
        let mut free = true;
        self.each_limit(guard, |settings, load| {
            free &= settings.max_loads.is_none_or(|limit| load.running < limit);
        });
        free
    }

    pub(super) fn rate_allows_at(&mut self, guard: GuardId, now: Millis) -> Millis {
        let mut allowed_at = now;
        self.each_limit(guard, |settings, load| {
            if let Some(rate) = settings.rate {
                allowed_at = allowed_at.max(load.starts.ready_at(rate, 0, now));
            }
        });
        allowed_at
    }

    pub(super) fn count_start(&mut self, guard: GuardId, now: Millis) {
        self.guards[guard].activity.load.running += 1;
        self.total.running += 1;
        self.each_limit(guard, |settings, load| {
            if let Some(rate) = settings.rate {
                load.starts.take(rate, now);
            }
        });
    }

    pub(super) fn count_stop(&mut self, guard: GuardId) {
        if self.guards.exists(guard) {
            self.guards[guard].activity.load.running -= 1;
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
