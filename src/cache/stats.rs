//! Counters, and the report that `CACHE.STATS` and `INFO` show.

use super::guard::{GuardId, PerGuard};
use super::load_times::LoadTimes;
use super::reply::Status;
use super::time::Millis;

pub type Report = Vec<(&'static str, u64)>;

#[derive(Clone, Copy)]
pub enum Event {
    /// A read without a lease found nothing.
    Miss,
    Fill,
    RefusedFill,
    Invalidation,
    LapsedLease,
    /// A miss that the guard's filter could not judge.
    Unfiltered,
    /// A real row that the filter had rejected.
    Healed,
}

/// In the order of [`Event`].
const EVENT_NAMES: [&str; 7] = [
    "miss",
    "fills",
    "refused_fills",
    "invalidations",
    "lapsed_leases",
    "unfiltered",
    "healed",
];

type Counters = [u64; Status::ALL.len() + EVENT_NAMES.len()];

#[derive(Default)]
struct Tally {
    counters: Counters,
    times: LoadTimes,
}

#[derive(Default)]
pub struct Stats {
    guards: PerGuard<Tally>,
    /// The load times of all guards, and the counters of those that were removed.
    total: Tally,
}

impl Stats {
    #[inline]
    pub fn count_reply(&mut self, guard: GuardId, status: Status) {
        self.guards[guard].counters[status as usize] += 1;
    }

    #[inline]
    pub fn count(&mut self, guard: GuardId, event: Event) {
        self.guards[guard].counters[Status::ALL.len() + event as usize] += 1;
    }

    pub fn time_load(&mut self, guard: GuardId, took: Millis) {
        self.guards[guard].times.record(took);
        self.total.times.record(took);
    }

    pub fn load_times(&self, guard: GuardId) -> &LoadTimes {
        &self.guards[guard].times
    }

    pub fn guard_added(&mut self, guard: GuardId) {
        self.guards.reset(guard);
    }

    /// Its counts stay in the total, which never falls.
    pub fn guard_removed(&mut self, guard: GuardId) {
        add(&mut self.total.counters, &self.guards[guard].counters);
        self.guards.reset(guard);
    }

    /// Of one guard, or of all.
    pub fn report(&self, guard: Option<GuardId>) -> Report {
        let tally = guard.map_or(&self.total, |guard| &self.guards[guard]);
        let mut counters = tally.counters;
        if guard.is_none() {
            for other in self.guards.values() {
                add(&mut counters, &other.counters);
            }
        }
        let names = Status::ALL.map(Status::name).into_iter().chain(EVENT_NAMES);
        let mut report: Report = names.zip(counters).collect();
        report.extend([
            ("load_ms_p50", tally.times.percentile(50)),
            ("load_ms_p90", tally.times.percentile(90)),
            ("load_ms_p99", tally.times.percentile(99)),
        ]);
        report
    }
}

fn add(sums: &mut Counters, counts: &Counters) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum += count;
    }
}
