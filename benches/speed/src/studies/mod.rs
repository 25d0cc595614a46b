//! Measurements other than the cost of one operation. Each gives one table.

mod groups;
mod growth;
mod memory;
mod persistence;
mod stalls;
mod waiting;

use cacheguard_workload::Table;

use crate::rig::Effort;

pub struct Study {
    pub name: &'static str,
    pub title: &'static str,
    pub run: fn(Effort) -> Table,
}

pub const ALL: [Study; 9] = [
    Study {
        name: "memory",
        title: "Bytes per key",
        run: memory::run,
    },
    Study {
        name: "wake",
        title: "Waking waiters",
        run: waiting::run,
    },
    Study {
        name: "growth",
        title: "Server CPU at ten times the size",
        run: growth::run,
    },
    Study {
        name: "persistence",
        title: "Saving, loading and replicating",
        run: persistence::run,
    },
    Study {
        name: "stalls",
        title: "Longest stall of other clients",
        run: stalls::run,
    },
    Study {
        name: "groups-memory",
        title: "Bytes for stamps and tags",
        run: memory::of_groups,
    },
    Study {
        name: "groups-stalls",
        title: "Longest stall when a group is invalidated",
        run: groups::stalls,
    },
    Study {
        name: "groups-survival",
        title: "Entries amid other tags' invalidations",
        run: groups::survival,
    },
    Study {
        name: "groups-flood",
        title: "A flood of tags",
        run: groups::flood,
    },
];

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}
