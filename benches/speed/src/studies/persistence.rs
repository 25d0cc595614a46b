//! Saving, loading, dumping and replicating, at two sizes.

use std::rc::Rc;
use std::time::Duration;

use cacheguard_harness::{Client, PATIENCE, Server, eventually};
use cacheguard_workload::{Table, duration};
use rustix::process::{Signal, kill_process};

use crate::data::VALUE_BYTES;
use crate::rig::{Effort, Side, cpu_time, pid, pin, timed};
use crate::traffic::cache::{MissThenFill, Store, Way, stocked};
use crate::traffic::{filter, preload};

const KEYS: u64 = 20_000;
const IDS: u64 = 3_000_000;

/// The times of the four steps, for a side and a scale of 1 or 10.
type Measure = fn(Effort, Side, u64) -> [Duration; 4];

pub fn run(effort: Effort) -> Table {
    let mut table = Table::new(&[
        "data",
        "step",
        "small",
        "large",
        "cost grows",
        "large, as strings or in RedisBloom",
    ]);
    let cases: [(_, _, _, Measure); 2] = [
        (
            "20,000 and 200,000 values",
            "replica applies as many fills",
            Side::Plain,
            values,
        ),
        (
            "filter of 3 and 30 million",
            "`BF.SCANDUMP`, server CPU",
            Side::RedisBloom,
            filters,
        ),
    ];
    for (data, last_step, rival, measure) in cases {
        let [small, large] = [1, 10].map(|scale| measure(effort, Side::Ours, scale));
        let theirs = rival.is_available().then(|| measure(effort, rival, 10));
        for (index, step) in [
            "`SAVE`",
            "load at start",
            "full sync of a replica",
            last_step,
        ]
        .into_iter()
        .enumerate()
        {
            let (small, large) = (small[index], large[index]);
            let growth = format!("{:.1}x", large.div_duration_f64(small));
            let theirs = theirs
                .map(|theirs| duration(theirs[index]))
                .unwrap_or_default();
            table.row(&[
                &if index == 0 { data } else { "" },
                &step,
                &duration(small),
                &duration(large),
                &growth,
                &theirs,
            ]);
        }
    }
    table
}

fn values(effort: Effort, side: Side, scale: u64) -> [Duration; 4] {
    let (keys, bytes) = (KEYS * scale, VALUE_BYTES);
    let way = if side == Side::Ours {
        Way::Cacheguard
    } else {
        Way::Strings
    };
    steps(
        effort,
        side,
        stocked(side, way, keys, bytes),
        |primary, replica| {
            let (mut admin, mut follower) = (primary.client(), replica.client());
            admin.run("FLUSHALL SYNC").ok();
            replica.sync_with(primary);
            kill_process(pid(replica), Signal::STOP).expect("the replica is ours");
            match side {
                Side::Ours => preload(
                    primary,
                    MissThenFill {
                        way: Way::Cacheguard,
                        keys,
                        bytes: Some(bytes),
                    },
                    0..keys,
                ),
                _ => preload(
                    primary,
                    Store {
                        way: Way::Strings,
                        bytes,
                    },
                    0..keys,
                ),
            }
            let offset = |client: &mut Client| client.info("replication").int("master_repl_offset");
            let written = offset(&mut admin);
            kill_process(pid(replica), Signal::CONT).expect("the replica is ours");
            time_until(|| offset(&mut follower) >= written)
        },
    )
}

fn filters(effort: Effort, side: Side, scale: u64) -> [Duration; 4] {
    steps(
        effort,
        side,
        filter::nearly_full(side, IDS * scale),
        |primary, _| {
            // The clock would also count this client's parsing of the chunks.
            let mut admin = primary.client();
            let before = cpu_time(&mut admin);
            filter::scandump(&mut admin);
            cpu_time(&mut admin) - before
        },
    )
}

fn steps(
    effort: Effort,
    side: Side,
    primary: Rc<Server>,
    last_step: impl Fn(&Server, &Server) -> Duration,
) -> [Duration; 4] {
    let mut primary = Rc::into_inner(primary).expect("the server is not shared");
    let size = |server: &Server| server.client().run("DBSIZE").int();
    let keys = size(&primary);
    effort.slow_medians(|| {
        eventually("the last sync's child is gone", || {
            primary
                .client()
                .info("persistence")
                .int("rdb_bgsave_in_progress")
                == 0
        });
        let save = timed(|| primary.client().run("SAVE").ok());
        primary.restart();
        pin(&primary);
        // It inherits the generator's core.
        let replica = side.options().start();
        let mut follower = replica.client();
        follower.run(("REPLICAOF 127.0.0.1", primary.port())).ok();
        let sync =
            time_until(|| follower.info("replication").get("master_link_status") == Some("up"));
        assert_eq!(size(&replica), keys);
        let last = last_step(&primary, &replica);
        assert_eq!(size(&replica), keys);
        [save, logged_load_time(&primary), sync, last]
    })
}

/// Polls more finely than the harness does, since here the wait is the measurement.
fn time_until(mut holds: impl FnMut() -> bool) -> Duration {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "the replica is stuck");
        std::thread::sleep(Duration::from_millis(1));
    }
    start.elapsed()
}

fn logged_load_time(server: &Server) -> Duration {
    let log = server.log();
    let (_, rest) = log
        .rsplit_once("DB loaded from disk: ")
        .expect("a snapshot was loaded");
    let seconds = rest
        .split(' ')
        .next()
        .and_then(|seconds| seconds.parse().ok());
    Duration::from_secs_f64(seconds.expect("a number of seconds"))
}
