//! Whether the database can take another load: seats, rates, and refreshes that give way.

use ahash::RandomState;
use hashbrown::HashMap;
use slab::Slab;

use super::guard::{GuardId, Guards, PerGuard, Settings};
use super::key::ClientId;
use super::rate::{Bucket, Rate};
use super::request::BatchId;
use super::time::Millis;

pub const MAX_BATCH: usize = 10_000;

/// After this many failed loads in a row, a guard's refreshes give way.
const FAILURES_TO_GIVE_WAY: u32 = 5;
/// While they give way, this much time lies between two of them.
const TRICKLE: Millis = 100;

/// Whose `MAXLOADS` and `RATE`.
#[derive(Clone, Copy)]
pub enum Scope {
    Own(GuardId),
    /// Those of `*`, on all loads.
    All,
}

/// A load's claim on one of `MAXLOADS`. It must go back through [`Admission::leave`].
#[must_use]
pub struct Seat(usize);

/// The loads that share a seat.
pub type Batch = (ClientId, BatchId, GuardId);

struct Occupants {
    guard: GuardId,
    batch: Option<Batch>,
    running: u32,
    /// Also counts those that have left, so that a batch cannot keep a seat for good.
    admitted: usize,
}

#[derive(Default)]
struct Usage {
    seats: u64,
    /// In a cluster, the seats that this node may use.
    share: Option<u64>,
    shortages: u64,
    starts: Bucket,
    /// Until then, a caller without any value is expected back for a seat.
    seat_wanted_until: Millis,
}

#[derive(Default)]
struct GuardUsage {
    usage: Usage,
    failures_in_a_row: u32,
    next_trickle: Millis,
}

pub struct Admission {
    seats: Slab<Occupants>,
    batches: HashMap<Batch, usize, RandomState>,
    guards: PerGuard<GuardUsage>,
    all: Usage,
    /// Each gets an equal share of every `RATE`.
    primaries: u64,
}

/// `*` has no limits of its own beside those on all loads.
fn limits(scope: Scope, guards: &Guards) -> Option<&Settings> {
    match scope {
        Scope::Own(GuardId::FALLBACK) => None,
        Scope::Own(guard) => Some(&guards[guard].settings),
        Scope::All => Some(&guards[GuardId::FALLBACK].settings),
    }
}

impl Admission {
    pub fn new(hasher: &RandomState) -> Self {
        Self {
            seats: Slab::new(),
            batches: HashMap::with_hasher(hasher.clone()),
            guards: PerGuard::default(),
            all: Usage::default(),
            primaries: 1,
        }
    }

    fn usage(&mut self, scope: Scope) -> &mut Usage {
        match scope {
            Scope::Own(guard) => &mut self.guards[guard].usage,
            Scope::All => &mut self.all,
        }
    }

    fn seen_usage(&self, scope: Scope) -> &Usage {
        match scope {
            Scope::Own(guard) => &self.guards[guard].usage,
            Scope::All => &self.all,
        }
    }

    fn rate(&self, scope: Scope, guards: &Guards) -> Option<Rate> {
        let per_second = limits(scope, guards)?.rate;
        Some(Rate::new(per_second, per_second / 10)?.shared_by(self.primaries))
    }

    pub fn seats_taken(&self, scope: Scope) -> u64 {
        self.seen_usage(scope).seats
    }

    /// `None` without a limit.
    pub fn seats_allowed(&self, scope: Scope, guards: &Guards) -> Option<u64> {
        let most = limits(scope, guards)?.max_loads;
        (most > 0).then(|| most.min(self.seen_usage(scope).share.unwrap_or(most)))
    }

    pub fn has_free_seat(&self, scope: Scope, guards: &Guards) -> bool {
        self.seats_allowed(scope, guards)
            .is_none_or(|most| self.seats_taken(scope) < most)
    }

    pub fn set_share(&mut self, scope: Scope, seats: u64) {
        self.usage(scope).share = Some(seats);
    }

    pub fn share_rates(&mut self, primaries: u64) {
        self.primaries = primaries;
    }

    pub fn note_shortage(&mut self, scope: Scope) {
        self.usage(scope).shortages += 1;
    }

    pub fn shortages(&self, scope: Scope) -> u64 {
        self.seen_usage(scope).shortages
    }

    /// How many of the seats one key's loads may take.
    pub fn seats_for_one_key(guard: GuardId, guards: &Guards) -> Option<u64> {
        let limits = [guard, GuardId::FALLBACK].map(|id| guards[id].settings.max_loads);
        let lowest = limits.into_iter().filter(|&limit| limit > 0).min()?;
        Some((lowest / 4).max(2))
    }

    pub fn rate_allows_at(&mut self, scope: Scope, guards: &Guards, now: Millis) -> Millis {
        self.rate(scope, guards)
            .map_or(now, |rate| self.usage(scope).starts.ready_at(rate, now))
    }

    /// Whether the batch has a seat that another load can share.
    pub fn is_seated(&self, batch: Batch) -> bool {
        self.batches.contains_key(&batch)
    }

    /// Whoever calls has checked the limits.
    pub fn seat(
        &mut self,
        guard: GuardId,
        batch: Option<Batch>,
        guards: &Guards,
        now: Millis,
    ) -> Seat {
        if let Some(batch) = batch
            && let Some(&number) = self.batches.get(&batch)
        {
            let occupants = &mut self.seats[number];
            occupants.running += 1;
            occupants.admitted += 1;
            if occupants.admitted == MAX_BATCH {
                occupants.batch = None;
                self.batches.remove(&batch);
            }
            return Seat(number);
        }
        for scope in [Scope::Own(guard), Scope::All] {
            self.usage(scope).seats += 1;
            if let Some(rate) = self.rate(scope, guards) {
                self.usage(scope).starts.take(rate, now);
            }
        }
        let number = self.seats.insert(Occupants {
            guard,
            batch,
            running: 1,
            admitted: 1,
        });
        self.batches.extend(batch.map(|batch| (batch, number)));
        Seat(number)
    }

    /// Returns the guard that has a seat free now, if this load was the last on it.
    pub fn leave(&mut self, seat: Seat) -> Option<GuardId> {
        self.seats[seat.0].running -= 1;
        if self.seats[seat.0].running > 0 {
            return None;
        }
        let Occupants { guard, batch, .. } = self.seats.remove(seat.0);
        if let Some(batch) = batch {
            self.batches.remove(&batch);
        }
        self.guards[guard].usage.seats -= 1;
        self.all.seats -= 1;
        Some(guard)
    }

    /// Counts the seat against the guard that covers its key now.
    pub fn move_seat(&mut self, seat: &Seat, guard: GuardId) {
        let occupants = &mut self.seats[seat.0];
        let former = std::mem::replace(&mut occupants.guard, guard);
        if let Some(batch) = occupants.batch.take_if(|_| former != guard) {
            self.batches.remove(&batch);
        }
        self.guards[former].usage.seats -= 1;
        self.guards[guard].usage.seats += 1;
    }

    pub fn guard_added(&mut self, guard: GuardId) {
        self.guards.reset(guard);
    }

    pub fn note_seat_wanted(&mut self, scope: Scope, until: Millis) {
        let usage = self.usage(scope);
        usage.seat_wanted_until = usage.seat_wanted_until.max(until.saturating_add(TRICKLE));
    }

    pub fn note_outcome(&mut self, guard: GuardId, succeeded: bool) {
        let failures = &mut self.guards[guard].failures_in_a_row;
        *failures = if succeeded {
            0
        } else {
            failures.saturating_add(1)
        };
    }

    /// For a load whose caller has an old value to use. If it may go, the next must wait its turn.
    pub fn admit_refresh(&mut self, guard: GuardId, now: Millis) -> bool {
        let own = &mut self.guards[guard];
        let gives_way = own.failures_in_a_row >= FAILURES_TO_GIVE_WAY
            || now < own.usage.seat_wanted_until.max(self.all.seat_wanted_until);
        if gives_way && now < own.next_trickle {
            return false;
        }
        own.next_trickle = now + TRICKLE;
        true
    }

    pub fn shrink(&mut self) {
        if self.seats.len() <= self.seats.capacity() / 8 {
            self.seats.shrink_to_fit();
            self.batches.shrink_to_fit();
        }
    }

    pub fn check_invariants(&self, running_loads: usize) {
        let seats = || self.seats.iter().map(|(_, occupants)| occupants);
        debug_assert_eq!(self.all.seats, self.seats.len() as u64);
        debug_assert_eq!(
            self.all.seats,
            self.guards.values().map(|own| own.usage.seats).sum::<u64>()
        );
        debug_assert_eq!(
            running_loads,
            seats().map(|seat| seat.running as usize).sum::<usize>()
        );
        debug_assert_eq!(
            self.batches.len(),
            seats().filter(|seat| seat.batch.is_some()).count()
        );
    }
}
