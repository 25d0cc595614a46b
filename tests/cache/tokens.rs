//! Finishing a load: which tokens are valid, and for how long.

use std::collections::HashSet;

use crate::support::*;

const VOIDING_WRITES: [&[&str]; 13] = [
    &["CACHE.INVALIDATE k"],
    &["CACHE.INVALIDATE k STALE 1h"],
    &["CACHE.PUT k newer"],
    &["DEL k"],
    &["UNLINK k"],
    &["SET k newer"],
    &["FLUSHALL"],
    &["FLUSHDB ASYNC"],
    &["PEXPIREAT k 1"],
    &["RENAME k away", "RENAME away k"],
    &["MOVE k 1", "SWAPDB 0 1"],
    &["SWAPDB 0 1", "DEL k"],
    &["COPY k twin", "COPY twin k REPLACE"],
];

#[test]
fn every_write_to_the_key_voids_its_token() {
    let (_server, mut client) = start(&[]);
    for writes in VOIDING_WRITES {
        for finish in [
            "SET k TOKEN late",
            "SETNULL k TOKEN",
            "UNLOCK k TOKEN",
            "SET k TOKEN late",
        ] {
            let token = client.lock("k").to_string();
            let replies = client.pipeline(writes.iter().copied());
            assert!(!replies.iter().any(Reply::is_error), "{replies:?}");
            let before = client.peek("k");
            let finish = format!("CACHE.{}", finish.replace("TOKEN", &token));
            assert!(!client.yes_or_no(&finish), "{finish} after {writes:?}");
            assert_eq!(client.peek("k"), before, "{finish} after {writes:?}");
            client.run("FLUSHALL").ok();
        }
    }
    client.await_drained();
}

#[test]
fn a_voided_token_stays_void_under_the_next_lease() {
    let (_server, mut client) = start(&[]);
    for write in ["CACHE.INVALIDATE k", "DEL k", "FLUSHALL"] {
        let old = client.lock("k");
        client.run(write);
        let new = client.lock("k");
        assert!(!client.fill("k", old, "old"), "{write}");
        client.ask("k").is(Wait);
        assert!(client.fill("k", new, "new"));
        client.run("DEL k");
    }
}

#[test]
fn a_late_null_marker_does_not_hide_a_new_row() {
    let (_server, mut client) = start(&[]);
    let before_the_insert = client.lock("k");
    client.invalidate("k");
    let after_the_insert = client.lock("k");
    assert!(client.fill("k", after_the_insert, "row"));
    assert!(!client.fill_null("k", before_the_insert));
    client.ask("k").has(Hit, "row");
}

#[test]
fn a_fill_that_outlived_its_lease_lands_and_voids_its_successor() {
    let (server, mut client) = start(&[]);
    let slow = client.lock("k LEASE 10ms");
    outlast(10);
    let mut other = server.client();
    let successor = other.lock("k");
    assert!(client.fill("k", slow, "slow"));
    assert!(!other.fill("k", successor, "second"));
    client.ask("k").has(Hit, "slow");
    assert_eq!(client.stat("lapsed_leases"), 1);
    client.await_drained();
}

#[test]
fn a_fill_lands_from_another_connection_after_the_first_is_gone() {
    let (server, mut client) = start(&[]);
    let token = server.client().lock("k LEASE 10ms");
    eventually("the load no longer runs", || {
        client.stat("loads_running") == 0
    });
    assert!(client.fill("k", token, "v"));
}

#[test]
fn a_token_ends_when_its_grace_is_over_and_leaves_nothing_behind() {
    let (_server, mut client) = start(&["* GRACE 30ms"]);
    let token = client.lock("k LEASE 10ms");
    outlast(40);
    assert!(!client.fill("k", token, "too late"));
    client.lock("abandoned LEASE 10ms");
    client.await_drained();
    eventually("the keys are gone", || client.run("DBSIZE").int() == 0);
    eventually("no key is tracked", || client.stat("tracked_keys") == 0);
}

#[test]
fn a_token_is_good_once_and_for_its_own_key() {
    let (_server, mut client) = start(&[]);
    let (a, b) = (client.lock("a"), client.lock("b"));
    assert!(!client.fill("a", b, "swapped"));
    assert!(!client.fill("never-locked", a, "v"));
    assert!(!client.exists("never-locked"));
    assert!(client.fill("a", a, "first"));
    assert!(!client.fill("a", a, "second"));
    assert!(client.unlock("b", b));
    assert!(!client.fill("b", b, "after the unlock"));
    client.ask("a").has(Hit, "first");
}

#[test]
fn no_token_is_issued_twice_across_restarts() {
    let mut server = Server::with().module_args("guard * MAXLOADS 0").start();
    let mut seen = HashSet::new();
    for _ in 0..3 {
        let rounds = ["CACHE.GETORLOCK k", "DEL k"].repeat(2000);
        for reply in server.client().pipeline(rounds).iter().step_by(2) {
            assert!(seen.insert(reply.triple().lock()));
        }
        server.kill();
        server.start_again();
    }
}

#[test]
fn a_copy_of_a_key_carries_no_lease() {
    let (_server, mut client) = start(&[]);
    let token = client.lock("k");
    assert_eq!(client.run("COPY k copied").int(), 1);
    let dump = client.run("DUMP k");
    client.run(("RESTORE restored 0", dump.bytes())).ok();
    for copy in ["copied", "restored"] {
        assert!(!client.fill(copy, token, "v"));
        client.lock(copy);
    }
    assert!(client.fill("k", token, "v"));
}

#[test]
fn a_renamed_key_carries_no_lease() {
    let (_server, mut client) = start(&[]);
    let token = client.lock("k");
    client.run("RENAME k renamed").ok();
    assert!(!client.fill("renamed", token, "v"));
    client.lock("renamed");
}

#[test]
fn unlocking_keeps_an_old_value_and_removes_an_empty_entry() {
    let (_server, mut client) = start(&["* JITTER 0"]);
    client.put("k old EX 600");
    let deadline = client.run("PEXPIRETIME k");
    let token = client.ask("k FORCE").is(Refresh).number;
    assert!(client.unlock("k", token));
    client.ask("k").has(Hit, "old");
    assert_eq!(client.run("PEXPIRETIME k"), deadline);

    let token = client.lock("empty");
    assert!(client.unlock("empty", token));
    assert!(!client.exists("empty"));
}

#[test]
fn a_late_unlock_never_ends_the_next_lease() {
    let (_server, mut client) = start(&[]);
    let lapsed = client.lock("k LEASE 10ms");
    outlast(10);
    let current = client.lock("k");
    assert!(client.unlock("k", lapsed));
    client.ask("k").is(Wait);
    assert!(client.fill("k", current, "v"));
}

#[test]
fn extending_moves_the_end_of_the_lease_either_way() {
    let (_server, mut client) = start(&[]);
    let token = client.lock("k LEASE 10ms");
    outlast(10);
    assert!(client.yes_or_no(("CACHE.EXTEND k", token, "2h")));
    assert_counts_down_from(client.explain("k").int("lease_ms"), 2 * HOUR);
    assert!(client.pttl("k") > HOUR, "the key must outlive its lease");
    client.ask("k").is(Wait);
    assert!(client.yes_or_no(("CACHE.EXTEND k", token, "10ms")));
    outlast(10);
    client.lock("k");
}

#[test]
fn only_the_latest_lease_of_a_running_load_can_be_extended() {
    let (server, mut client) = start(&[]);
    let superseded = client.lock("k LEASE 10ms");
    outlast(10);
    let latest = client.lock("k");
    assert!(!client.yes_or_no(("CACHE.EXTEND k", superseded, "1h")));
    client.invalidate("k");
    assert!(!client.yes_or_no(("CACHE.EXTEND k", latest, "1h")));

    let orphan = server.client().lock("orphan LEASE 10ms");
    eventually("the orphan no longer runs", || {
        client.stat("loads_running") == 2
    });
    assert!(!client.yes_or_no(("CACHE.EXTEND orphan", orphan, "1h")));
}

#[test]
fn a_fill_refused_for_lack_of_memory_still_hands_back_its_token() {
    let (_server, mut client) = start(&[]);
    client.put("warm v");
    let token = client.lock("k");
    client.run("CONFIG SET maxmemory 1").ok();
    assert!(
        client
            .run(("CACHE.SET k", token, "v"))
            .error()
            .starts_with("OOM")
    );
    assert_eq!(client.stat("loads_running"), 0);
    assert!(
        client
            .run("CACHE.GETORLOCK cold")
            .error()
            .starts_with("OOM")
    );
    client.ask("warm").has(Hit, "v");
    assert!(client.invalidate("warm"));
}
