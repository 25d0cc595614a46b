//! Whether any cost grows faster than its job.

use cacheguard_workload::{Table, duration};

use crate::data::VALUE_BYTES;
use crate::race::{Contender, Mode, race};
use crate::rig::{Effort, Side, median};
use crate::traffic::cache::{Hits, MissThenFill, Way, delete_keys, stocked};
use crate::traffic::filter::{self, FILTER, Lookups};

/// What is timed, the two sizes, how much the job grows, and a contender for a scale of 1 or 10.
type Case = (&'static str, &'static str, u32, fn(u64) -> Contender);

const MANY_KEYS: &str = "100,000 and 1,000,000 keys";
const LARGE_VALUES: &str = "values of 100 kB and 1 MB, not pipelined";

const CASES: [Case; 7] = [
    ("hit", MANY_KEYS, 1, |scale| {
        hits(Side::Ours, 100_000 * scale, VALUE_BYTES)
    }),
    ("`GET`, for comparison", MANY_KEYS, 1, |scale| {
        hits(Side::Plain, 100_000 * scale, VALUE_BYTES)
    }),
    ("hit", LARGE_VALUES, 10, |scale| {
        hits(Side::Ours, 100, 100_000 * scale as usize)
    }),
    ("`GET`, for comparison", LARGE_VALUES, 10, |scale| {
        hits(Side::Plain, 100, 100_000 * scale as usize)
    }),
    ("miss, then fill", LARGE_VALUES, 10, |scale| {
        fills(100, 100_000 * scale as usize, 0)
    }),
    (
        "miss, then fill",
        "10,000 and 100,000 loads running",
        1,
        |scale| fills(20_000, VALUE_BYTES, 10_000 * scale),
    ),
    ("`BF.MEXISTS`, per id", "10 and 100 layers", 10, layers),
];

pub fn run(effort: Effort) -> Table {
    let mut table = Table::new(&[
        "operation",
        "sizes",
        "small",
        "large",
        "cost grows",
        "job grows",
    ]);
    for (operation, sizes, job, contender) in CASES {
        // A pipeline of large values also times the growth of output buffers: see the row `large`.
        let mode = if sizes == LARGE_VALUES {
            Mode::Unpipelined
        } else {
            Mode::Pipelined
        };
        let results = race(&mut [1, 10].map(contender), mode, effort.rounds.min(5));
        let growth = format!("{:.1}x", median(results[0].speedups(&results[1])));
        table.row(&[
            &operation,
            &sizes,
            &duration(results[0].cpu()),
            &duration(results[1].cpu()),
            &growth,
            &format!("{job}x"),
        ]);
    }
    table
}

fn hits(side: Side, keys: u64, bytes: usize) -> Contender {
    let way = if side == Side::Ours {
        Way::Cacheguard
    } else {
        Way::Strings
    };
    let reads = (100_000_000 / bytes as u64).min(100_000);
    Contender::new(
        "",
        &stocked(side, way.clone(), keys, bytes),
        reads,
        Hits {
            way,
            keys,
            bytes,
            batch: 1,
        },
    )
}

fn fills(keys: u64, bytes: usize, running: u64) -> Contender {
    let server = stocked(Side::Ours, Way::Cacheguard, 0, 0);
    server
        .client()
        .pipeline((0..running).map(|load| format!("CACHE.GETORLOCK product:slow{load} LEASE 1h")));
    let traffic = MissThenFill {
        way: Way::Cacheguard,
        keys,
        bytes: Some(bytes),
    };
    Contender::new("", &server, keys, traffic).before_round(move |admin| {
        delete_keys(admin, keys);
        assert_eq!(admin.stats().int("loads_running"), running as i64);
    })
}

fn layers(scale: u64) -> Contender {
    let server = Side::Ours.start();
    server
        .client()
        .run(("BF.RESERVE", FILTER, 0.01, 1000, "EXPANSION", 1))
        .ok();
    filter::add(&server, 10_000 * scale);
    let state = server.client().run(("BF.STATE", FILTER)).fields();
    assert!(
        state.int("layers").abs_diff(10 * scale as i64) <= 1,
        "{state:?}"
    );
    Contender::new("", &server, 200_000, Lookups::new(10_000 * scale, 1000))
}
