//! What stands between a caller and a lease, and when to ask again.

use super::Engine;
use crate::cache::admission::{Admission, Scope};
use crate::cache::flights::{FlightId, Lease};
use crate::cache::guard::GuardId;
use crate::cache::reply::{Reply, Status};
use crate::cache::time::{Millis, SECOND};
use crate::cache::waiters::Loader;

#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    Leased(Lease),
    /// A back-off, a cool-down or the rate.
    Until(Millis),
    NoSeat(Scope),
    /// Some other load has to end first: the key has its share of the seats, or the tables are full.
    Crowded,
}

/// A key that someone wants to load.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub hash: u64,
    pub guard: GuardId,
    pub flight: Option<FlightId>,
}

impl Engine {
    pub(super) fn target(&self, flight: FlightId) -> Target {
        Target {
            hash: self.flights[flight].hash,
            guard: self.flights[flight].guard,
            flight: Some(flight),
        }
    }

    #[inline]
    pub(super) fn obstacle(
        &mut self,
        target: Target,
        loader: Loader,
        now: Millis,
    ) -> Option<Obstacle> {
        if let Some(obstacle) = self.obstacle_on_key(target, loader, now) {
            return Some(obstacle);
        }
        if self.tables_are_full() {
            return Some(Obstacle::Crowded);
        }
        let batch = loader.batch.map(|id| (loader.client, id, target.guard));
        if batch.is_some_and(|batch| self.admission.is_seated(batch)) {
            return None;
        }
        let scopes = [Scope::Own(target.guard), Scope::All];
        let is_full = |&scope: &Scope| !self.admission.has_free_seat(scope, &self.guards);
        if let Some(scope) = scopes.into_iter().find(is_full).filter(|_| !loader.nested) {
            self.admission.note_shortage(scope);
            return Some(Obstacle::NoSeat(scope));
        }
        let [own, all] =
            scopes.map(|scope| self.admission.rate_allows_at(scope, &self.guards, now));
        (now < own.max(all)).then_some(Obstacle::Until(own.max(all)))
    }

    #[inline]
    pub(super) fn obstacle_on_key(
        &self,
        target: Target,
        loader: Loader,
        now: Millis,
    ) -> Option<Obstacle> {
        let flight = target.flight.map(|flight| &self.flights[flight]);
        if let Some(lease) = flight.and_then(|flight| flight.live_lease(now)) {
            return Some(Obstacle::Leased(lease));
        }
        let backoff_end = flight.map_or(0, |flight| flight.backoff_until);
        let cooldown = self.guards[target.guard].settings.cooldown;
        let held_until = backoff_end.max(self.cooldowns.end(target.hash, cooldown));
        if now < held_until {
            return Some(Obstacle::Until(held_until));
        }
        let running = u64::from(flight?.running);
        let share = Admission::seats_for_one_key(target.guard, &self.guards)?;
        (!loader.nested && running >= share).then_some(Obstacle::Crowded)
    }

    /// Bounds the tables even when no guard sets a limit and no token ever comes back.
    pub(super) fn tables_are_full(&self) -> bool {
        self.flights.bytes() + self.loads.bytes() >= self.memory.bytes_for_loads()
    }

    pub(super) fn retry_reply(&mut self, obstacle: Obstacle, guard: GuardId, now: Millis) -> Reply {
        let times = self.stats.load_times(guard);
        match obstacle {
            Obstacle::Leased(lease) => {
                let delay = times.retry_delay(now.saturating_sub(lease.granted_at));
                Reply::retry(Status::Wait, delay.min(lease.until - now))
            }
            Obstacle::Until(instant) => Reply::retry(Status::Limited, instant - now),
            Obstacle::NoSeat(_) | Obstacle::Crowded => {
                // Spread out, or the pollers would return together and leave seats idle between.
                let typical = times.typical().min(SECOND);
                let delay = self.rng.u64(typical / 2..=typical);
                if let Obstacle::NoSeat(scope) = obstacle {
                    self.admission.note_seat_wanted(scope, now + delay);
                }
                Reply::retry(Status::Limited, delay)
            }
        }
    }
}
