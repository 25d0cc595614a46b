//! `BF.REBUILD`, `BF.SEAL` and `BF.UNSEAL`.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use cacheguard_harness::{Server, Status, eventually};

use crate::support::*;

#[test]
fn a_rebuild_drops_deleted_ids_and_inherits_the_rate() {
    let (_server, mut client) = start();
    client.sealed("f", &ids(0..1000));
    client.run("PEXPIRE f 3600000");
    let build = client.run("BF.REBUILD f").int();
    assert!((1..1 << 52).contains(&build));
    client.add("f", &ids(0..600));
    let during = client.describe("f");
    assert_eq!(
        (during.int("rebuilding"), during.int("rebuild_items")),
        (1, 600)
    );
    assert_eq!(
        (during.int("items"), &*during.text("state")),
        (1000, "sealed")
    );

    client.run(("BF.SEAL f BUILD", build)).ok();
    let after = client.describe("f");
    assert_eq!(
        (
            after.int("rebuilding"),
            after.int("items"),
            after.int("capacity")
        ),
        (0, 600, 2000)
    );
    assert!(
        (after.float("error_rate") / 1e-15 - 1.0).abs() < 1e-9
            && after.float("estimated_error") < 1e-15
    );
    assert_eq!(client.present("f", &ids(0..1000)), Vec::from_iter(0..600));
    assert!(client.run("PTTL f").int() > 0);
    assert_error(client.run(("BF.SEAL f BUILD", build)), "not under way");
}

#[test]
fn a_rebuild_creates_a_missing_filter() {
    let (_server, mut client) = start();
    let build = client.run("BF.REBUILD f ERROR 0.001 CAPACITY 5000").int();
    assert_eq!(client.state("f"), "open");
    assert_eq!(client.run(("BF.ADDLINES f", "1\n2\n")).int(), 2);
    client.run(("BF.SEAL f EXPECT 2 BUILD", build)).ok();
    let filter = client.describe("f");
    assert_eq!(
        (filter.int("capacity"), filter.float("error_rate")),
        (5000, 0.001)
    );
    assert_eq!(filter.text("state"), "sealed");
}

#[test]
fn a_build_that_was_cut_short_does_not_seal() {
    let (_server, mut client) = start();
    client.sealed("f", &ids(0..1000));
    let build = client.run("BF.REBUILD f").int();
    client.add("f", &ids(0..400));
    let before = client.digest();
    assert_error(
        client.run(("BF.SEAL f BUILD", build)),
        "holds 400 ids where 500",
    );
    assert_error(
        client.run(("BF.SEAL f EXPECT 401 BUILD", build)),
        "holds 400 ids where 401",
    );
    assert_eq!(client.digest(), before);
    client.run(("BF.SEAL f EXPECT 400 BUILD", build)).ok();
}

#[test]
fn a_build_that_was_replaced_abandoned_or_deleted_does_not_seal() {
    let (_server, mut client) = start();
    for interruption in ["BF.REBUILD f", "BF.UNSEAL f", "DEL f"] {
        let build = client.run("BF.REBUILD f").int();
        client.add("f", &ids(0..50));
        client.run(interruption);
        client.add("f", &ids(50..100));
        assert_error(
            client.run(("BF.SEAL f EXPECT 1 BUILD", build)),
            "not under way",
        );
        assert_eq!(client.state("f"), "open");
    }
}

#[test]
fn a_build_that_was_evicted_half_way_does_not_seal() {
    let (_server, mut client) =
        start_with(Server::with().config("maxmemory-policy allkeys-random"));
    let build = client.run("BF.REBUILD f").int();
    client.add("f", &ids(0..500));
    client.run("CONFIG SET maxmemory 1").ok();
    eventually("the filter is evicted", || {
        client.run("EXISTS f").int() == 0
    });
    client.run("CONFIG SET maxmemory 0").ok();
    client.add("f", &ids(500..1000));
    assert_error(client.run(("BF.SEAL f BUILD", build)), "not under way");
}

#[test]
fn a_full_filter_is_replaced_by_one_that_scales() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE f 0.001 10 NONSCALING").ok();
    client.add("f", &ids(0..10));
    client.run("BF.SEAL f").ok();
    let build = client.run("BF.REBUILD f").int();
    client.add("f", &ids(0..5000));
    assert_eq!(client.state("f"), "open");
    client.assert_holds("f", &ids(0..5000));
    client.run(("BF.SEAL f EXPECT 5000 BUILD", build)).ok();
    assert_eq!(client.state("f"), "sealed");
    assert!(client.describe("f").float("estimated_error") < 0.001);
}

#[test]
fn a_rebuild_that_spans_a_restart_seals_as_suspect() {
    let (mut server, mut client) = start_with(Server::with().config("appendonly yes"));
    let build = client.run("BF.REBUILD f").int();
    client.add("f", &ids(0..50));
    server.restart();
    let mut client = server.client();
    client.add("f", &ids(50..100));
    client.run(("BF.SEAL f EXPECT 100 BUILD", build)).ok();
    assert_eq!(client.state("f"), "suspect");
    client.run("BF.SEAL f").ok();
    assert_eq!(client.state("f"), "sealed");
    assert_ne!(client.run("BF.REBUILD f").int(), build);
}

#[test]
fn rebuilds_under_constant_reads_and_inserts_give_no_error_and_no_wrong_absent() {
    let (server, mut client) = start();
    client.run("CACHE.GUARD k:* FILTER f").ok();
    client.sealed("f", &ids(0..1000));
    // The rows are 0, 1, ...: `committed` to the database, then `announced` to the cache.
    let (committed, announced) = (AtomicU64::new(1000), AtomicU64::new(1000));
    let (reads, done) = (AtomicU64::new(0), AtomicBool::new(false));
    let insert = |client: &mut cacheguard_harness::Client| {
        let id = committed.fetch_add(1, SeqCst);
        client.run(format!("CACHE.INVALIDATE k:{id}")).int();
        announced.store(id + 1, SeqCst);
    };
    let read = |client: &mut cacheguard_harness::Client| {
        let rows = announced.load(SeqCst);
        for id in [rows - 1, fastrand::u64(..rows)] {
            let answer = client.run(format!("CACHE.GETORLOCK k:{id}")).triple();
            client
                .run(("CACHE.UNLOCK", format!("k:{id}"), answer.lock()))
                .int();
        }
        client
            .run("CACHE.GETORLOCK k:made-up")
            .triple()
            .is(Status::Absent);
        reads.fetch_add(1, SeqCst);
    };
    std::thread::scope(|scope| {
        let mut traffic = [server.client(), server.client()].into_iter();
        for step in [&insert as &(dyn Fn(&mut _) + Sync), &read] {
            let (mut client, done) = (traffic.next().unwrap(), &done);
            scope.spawn(move || {
                while !done.load(SeqCst) {
                    step(&mut client);
                }
            });
        }
        let rebuilds = scope.spawn(|| {
            for _ in 0..10 {
                let build = client.run("BF.REBUILD f CAPACITY 300").int();
                let (rows, reads_before) = (committed.load(SeqCst), reads.load(SeqCst));
                for piece in ids(0..rows).chunks(200) {
                    client.run(("BF.ADDLINES f", piece.join("\n"))).int();
                }
                eventually("traffic has met the rebuild", || {
                    announced.load(SeqCst) > rows + 10 && reads.load(SeqCst) > reads_before + 10
                });
                client.run(("BF.SEAL f BUILD", build, "EXPECT", rows)).ok();
            }
        });
        let outcome = rebuilds.join();
        done.store(true, SeqCst);
        outcome.unwrap();
    });
    client.assert_holds("f", &ids(0..announced.load(SeqCst)));
}
