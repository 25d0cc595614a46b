//! Invalidations hold on a replica, however it learns of them, and after its promotion.

use cacheguard_soak::{Plan, Traffic, await_drained, await_same_contents, hand_over, promote};

use crate::scene::{assert_carries_on, assert_holds, invalidate, store};
use crate::support::*;

fn assert_follows_and_takes_over(primary: &Server, replica: &Server) {
    replica.sync_with(primary);
    assert_holds(replica);
    promote(replica);
    assert_carries_on(replica);
}

#[test]
fn a_replica_holds_invalidations_wherever_its_sync_falls() {
    let steps = [store, invalidate];
    for done_before in 0..=steps.len() {
        let primary = options().start();
        let (before, after) = steps.split_at(done_before);
        before.iter().for_each(|step| step(&primary));
        let replica = primary.replica();
        after.iter().for_each(|step| step(&primary));
        assert_follows_and_takes_over(&primary, &replica);
    }
}

#[test]
fn a_replica_of_a_replica_holds_invalidations() {
    let primary = options().start();
    let middle = primary.replica();
    store(&primary);
    invalidate(&primary);
    middle.sync_with(&primary);
    assert_follows_and_takes_over(&middle, &middle.replica());
}

#[test]
fn a_replica_that_restarts_and_resumes_holds_invalidations() {
    for away_for_them in [true, false] {
        let primary = options().start();
        let mut replica = primary.replica();
        store(&primary);
        if !away_for_them {
            invalidate(&primary);
        }
        replica.sync_with(&primary);
        replica.client().ok("SAVE");
        replica.stop();
        if away_for_them {
            invalidate(&primary);
        }
        replica.start_again();
        assert_follows_and_takes_over(&primary, &replica);
        assert_eq!(primary.client().info("stats").int("sync_partial_ok"), 1);
    }
}

#[test]
fn a_full_sync_replaces_the_invalidations_that_a_node_had_of_its_own() {
    for load in ["disabled", "swapdb"] {
        let primary = options().start();
        store(&primary);
        invalidate(&primary);
        let replica = options()
            .config(format!("repl-diskless-load {load}"))
            .start();
        let mut client = replica.client();
        for invalidation in INVALIDATIONS {
            client.ok(invalidation);
        }
        client.ok(("REPLICAOF 127.0.0.1", primary.port()));
        assert_follows_and_takes_over(&primary, &replica);
    }
}

#[test]
fn invalidations_hold_across_a_failover_and_back() {
    let first = options().start();
    let second = first.replica();
    store(&first);
    hand_over(&first, &second);
    invalidate(&second);
    hand_over(&second, &first);
    assert_holds(&second);
    assert_carries_on(&first);
}

#[test]
fn what_arrives_outdated_on_a_primary_is_outdated_on_its_replica() {
    for_each_invalidation(|primary, client, invalidation| {
        client.put_tagged("page:1");
        client.put_tagged("page:2");
        let (dump, early) = (client.dump("page:1"), primary.replica());
        client.ok(invalidation);
        let late = primary.replica();
        client.restore("page:restored", &dump);
        client.run("COPY page:1 other:copied").int();
        client.ok("RENAME page:2 other:renamed");
        for replica in [early, late] {
            replica.sync_with(primary);
            for key in ["page:restored", "other:copied", "other:renamed"] {
                assert_eq!(replica.client().peek(key).status, Miss, "{key}");
            }
        }
    });
}

#[test]
fn a_replica_takes_no_invalidation_from_a_client() {
    let (primary, mut client) = serve();
    client.put_tagged("page:1");
    let replica = primary.replica();
    let mut reader = replica.client();
    for invalidation in INVALIDATIONS {
        assert!(reader.run(invalidation).error().starts_with("READONLY"));
    }
    reader.peek("page:1").has(Hit, "old");
}

#[test]
fn the_promises_hold_under_traffic_with_groups_across_a_failover_and_a_crash() {
    let options = || Server::with().module_args(Plan::guard());
    let first = options().start();
    let mut second = options().replica_of(&first).start();
    second.sync_with(&first);
    let plan = Plan {
        groups: true,
        primary_may_crash: true,
        ..Plan::default()
    };
    let traffic = Traffic::start(plan, &[first.port(), second.port()]);
    let work = || {
        traffic.await_more(20, "tag_writes");
        traffic.await_more(1, "guard_writes");
        traffic.await_more(5, "snapshot_fills");
    };
    work();
    hand_over(&first, &second);
    work();
    second.kill();
    promote(&first);
    second.start_again();
    work();
    traffic.finish();
    await_drained(&mut first.client());
    await_same_contents(&first, &second);
}
