//! What invalidating groups costs everyone else: in time, in memory, and in entries lost.

use std::ops::Range;
use std::time::Duration;

use cacheguard_harness::{Client, Server, Status};
use cacheguard_workload::{Table, duration, grouped};

use super::stalls::stall_of;
use super::verdict;
use crate::data::Id;
use crate::rig::{Effort, Side, timed};
use crate::traffic::cache::{Way, stocked};
use crate::traffic::groups::{
    COMMON_TAG, Fills, INVALIDATIONS_A_SECOND, Invalidator, REMEMBERED, invalidate_other_tags,
    own_tag, stamped_and_stocked,
};
use crate::traffic::preload;

const MILLION: u64 = 1_000_000;

fn count(server: &Server, entries: Range<u64>, status: Status) -> u64 {
    let read = |entry| ("CACHE.GET", [b"product:", Id::new(entry).bytes()].concat());
    let replies = server.client().pipeline(entries.map(read));
    let matching = replies.iter().filter(|it| it.triple().status == status);
    matching.count() as u64
}

pub fn stalls(effort: Effort) -> Table {
    const ALLOWANCE: Duration = Duration::from_millis(2);
    let mut table = Table::new(&["command", "longest wait meanwhile", "target"]);
    let mut row = |name: &str, stall: Duration| {
        let target = format!("2 ms {}", verdict(stall < ALLOWANCE));
        table.row(&[&name, &duration(stall), &target]);
    };
    let server = stocked(Side::Ours, Way::Cacheguard, 0, 0);
    for (command, left) in [
        (format!("CACHE.INVALIDATETAG {COMMON_TAG}"), Status::Miss),
        ("CACHE.INVALIDATEALL product:*".into(), Status::Miss),
        (
            "CACHE.INVALIDATEALL product:* STALE 1m".into(),
            Status::Stale,
        ),
    ] {
        let [stall] = effort.slow_medians(|| {
            server.client().run("FLUSHALL SYNC").ok();
            preload(&server, Fills::tagged(1), 0..MILLION);
            let stall = stall_of(&server, &command);
            assert_eq!(count(&server, 0..1000, left), 1000);
            [stall]
        });
        row(&format!("`{command}`, a million entries"), stall);
    }
    let [stall] = effort.slow_medians(|| [slowest_while_tags_pile_up()]);
    row("the slowest of 2.5 million `CACHE.INVALIDATETAG`", stall);
    table
}

/// The table of tags grows from nothing to its limit, and then forgets. This asks the slow log, since
/// the longest of so many round trips would show the machine's own hiccups.
fn slowest_while_tags_pile_up() -> Duration {
    let server = Side::Ours.start();
    let mut admin = server.client();
    admin
        .run("CONFIG SET slowlog-log-slower-than 20 slowlog-max-len 100000")
        .ok();
    invalidate_other_tags(&server, REMEMBERED * 5 / 2);
    let log = admin.run("SLOWLOG GET -1").array();
    let micros = log.iter().map(|entry| entry.array()[2].parse());
    Duration::from_micros(micros.max().unwrap_or_default())
}

/// Nobody reads the entries meanwhile, which might renew their claim.
pub fn survival(effort: Effort) -> Table {
    const ENTRIES: u64 = 10_000;
    const SECONDS: u64 = 90;
    let server = stamped_and_stocked(ENTRIES, 10);
    let mut sent = SECONDS * INVALIDATIONS_A_SECOND;
    let took = timed(|| {
        if effort.quick {
            invalidate_other_tags(&server, sent);
        } else {
            let invalidator = Invalidator::start(&server, "CACHE.INVALIDATETAG");
            std::thread::sleep(Duration::from_secs(SECONDS));
            sent = invalidator.stop();
        }
    });
    let hits = count(&server, 0..ENTRIES, Status::Hit);
    let mut table = Table::new(&[
        "other tags invalidated",
        "in",
        "entries with ten tags",
        "still hit",
        "target",
    ]);
    let target = format!("all: {}", verdict(hits == ENTRIES));
    table.row(&[
        &grouped(sent),
        &duration(took),
        &grouped(ENTRIES),
        &grouped(hits),
        &target,
    ]);
    table
}

pub fn flood(_: Effort) -> Table {
    const LIMIT: i64 = 64 << 20;
    const STEPS: u64 = 10;
    const UNTAGGED: u64 = 100_000;
    const TAGGED_A_STEP: u64 = 1000;
    let server = stocked(Side::Ours, Way::Cacheguard, 0, 0);
    let mut admin = server.client();
    admin
        .run(("CONFIG SET maxmemory-policy allkeys-lru maxmemory", LIMIT))
        .ok();
    preload(&server, Fills::tagged(0), 0..UNTAGGED);
    let used = |admin: &mut Client| admin.info("memory").int("used_memory");
    let before = used(&mut admin);

    // Each step outdates some entries, and then buries their tags under a million others.
    let (mut outdated, mut most) = (UNTAGGED..UNTAGGED, before);
    for _ in 0..STEPS {
        let entries = outdated.end..outdated.end + TAGGED_A_STEP;
        outdated.end = entries.end;
        preload(&server, Fills::tagged(2), entries.clone());
        let calls = entries.map(|entry| ("CACHE.INVALIDATETAG", own_tag(entry, 1)));
        admin.pipeline(calls).iter().for_each(|reply| reply.ok());
        invalidate_other_tags(&server, MILLION);
        most = most.max(used(&mut admin));
    }

    let mut table = Table::new(&["after 10 million tags under `maxmemory 64mb`", "", "target"]);
    let mib = |bytes: i64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    table.row(&[&"memory before", &mib(before), &""]);
    table.row(&[
        &"memory at most",
        &mib(most),
        &format!("64 MiB {}", verdict(most <= LIMIT)),
    ]);
    let remembered = admin.stats().int("stamped_tags") as u64;
    table.row(&[&"tags remembered", &grouped(remembered), &""]);
    let lost = UNTAGGED - count(&server, 0..UNTAGGED, Status::Hit);
    for (name, faults) in [
        (
            "hits on 10,000 outdated entries",
            count(&server, outdated, Status::Hit),
        ),
        ("misses on 100,000 entries without tags", lost),
    ] {
        table.row(&[
            &name,
            &grouped(faults),
            &format!("0 {}", verdict(faults == 0)),
        ]);
    }
    table
}
