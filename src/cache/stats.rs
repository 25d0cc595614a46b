//! Counters, and the report that `CACHE.STATS` and `INFO` show.

use super::load_times::LoadTimes;
use super::reply::Status;

pub type Report = Vec<(&'static str, u64)>;

#[derive(Clone, Copy)]
pub enum Event {
    Fill,
    RefusedFill,
    LapsedLease,
    /// A miss that the guard's filter could not judge.
    Unfiltered,
    /// A real row that the filter had rejected.
    Healed,
}

/// In the order of [`Event`].
const EVENT_NAMES: [&str; 5] = [
    "fills",
    "refused_fills",
    "lapsed_leases",
    "unfiltered",
    "healed",
];

#[derive(Clone, Default)]
pub struct Counters([u64; Status::ALL.len() + EVENT_NAMES.len()]);

impl Counters {
    #[inline]
    pub fn count_reply(&mut self, status: Status) {
        self.0[status as usize] += 1;
    }

    pub fn count(&mut self, event: Event) {
        self.0[Status::ALL.len() + event as usize] += 1;
    }

    pub fn absorb(&mut self, other: &Self) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum += count;
        }
    }

    pub fn report(&self, gauges: Gauges, load_times: &LoadTimes) -> Report {
        let names = Status::ALL.map(Status::name).into_iter().chain(EVENT_NAMES);
        let mut report: Report = names.zip(self.0).collect();
        report.extend([
            ("loads_running", gauges.loads_running),
            ("max_loads", gauges.max_loads),
            ("waiters", gauges.waiters),
            ("load_ms_p50", load_times.percentile(50)),
            ("load_ms_p90", load_times.percentile(90)),
            ("load_ms_p99", load_times.percentile(99)),
        ]);
        report
    }
}

pub struct Gauges {
    pub loads_running: u64,
    pub max_loads: u64,
    pub waiters: u64,
}
