//! Measurements other than the cost of one operation. Each gives one table.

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

pub const ALL: [Study; 5] = [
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
];
