//! Each guard's figures, added up over the primaries.

use std::collections::BTreeMap;

use super::survey::{Stats, Survey};
use crate::deployment::FilterState;

/// Replies that spared the database, and those that did not. `wait` and `limited` are asked again.
const HITS: [&str; 5] = ["hit", "stale", "null", "absent", "invalid"];
const MISSES: [&str; 3] = ["lock", "refresh", "miss"];

#[derive(Default)]
pub struct Figures {
    pub hits: u64,
    pub misses: u64,
    pub limited: u64,
    pub loads_running: u64,
    /// 0 is no limit.
    pub max_loads: u64,
    pub waiters: u64,
    pub healed: u64,
    /// The worst on any node.
    pub filter: Option<FilterState>,
}

impl Figures {
    pub fn requests(&self) -> u64 {
        self.hits + self.misses
    }

    pub fn hit_rate(&self) -> Option<f64> {
        (self.requests() > 0).then(|| self.hits as f64 / self.requests() as f64)
    }

    /// Replies are counted from `earlier`, if there is one.
    fn add(&mut self, stats: &Stats, earlier: Option<&Stats>) {
        let since = |names: &[&str]| {
            let (now, before) = (stats.sum(names), earlier.map_or(0, |it| it.sum(names)));
            // A restart sets the counters back.
            now.checked_sub(before).unwrap_or(now)
        };
        self.hits += since(&HITS);
        self.misses += since(&MISSES);
        self.limited += since(&["limited"]);
        self.loads_running += stats.sum(&["loads_running"]);
        self.max_loads = self.max_loads.max(stats.sum(&["max_loads"]));
        self.waiters += stats.sum(&["waiters"]);
        self.healed += stats
            .get("healed_since_seal")
            .or(stats.get("healed"))
            .unwrap_or(0);
    }
}

#[derive(Default)]
pub struct Summary {
    /// By pattern.
    pub guards: BTreeMap<Vec<u8>, Figures>,
    pub total: Figures,
}

impl Summary {
    pub fn of(survey: &Survey, earlier: Option<&Survey>) -> Self {
        let mut summary = Self::default();
        for node in survey.primaries() {
            let before =
                earlier.and_then(|it| it.primaries().find(|it| it.address == node.address));
            summary.total.add(&node.totals, before.map(|it| &it.totals));
            for view in &node.guards {
                let pattern = &view.guard.pattern;
                let before = before.and_then(|it| it.guard(pattern));
                let figures = summary.guards.entry(pattern.clone()).or_default();
                figures.add(&view.stats, before.map(|it| &it.stats));
                figures.filter = figures.filter.max(view.filter);
            }
        }
        summary
    }
}
