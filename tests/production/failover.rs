//! The primary changes while loads run and clients wait.

use cacheguard_soak::{hand_over, promote};

use crate::support::*;

fn pair(options: impl Fn() -> Options) -> (Server, Server) {
    let primary = options().start();
    let replica = options().replica_of(&primary).start();
    replica.sync_with(&primary);
    (primary, replica)
}

fn for_traffic() -> Options {
    Server::with().module_args(Plan::guard())
}

fn lossy() -> Plan {
    Plan {
        primary_may_crash: true,
        ..Plan::default()
    }
}

fn work(traffic: &Traffic) {
    traffic.await_more(150, "fills");
    traffic.await_more(30, "writes");
}

#[test]
fn failover_sends_waiters_away_and_voids_tokens_on_both_nodes() {
    let (first, second) = pair(patient);
    let (mut loader, mut other) = (first.client(), second.client());
    let tokens = ["a", "b"].map(|key| loader.ask(key).lock());
    let mut waiters = ["a", "a", "b"].map(|key| waiter(&first, key));
    hand_over(&first, &second);
    waiters.iter_mut().for_each(assert_sent_away);
    assert_eq!(
        code(&loader.run(("CACHE.SET a", tokens[0], "late"))),
        "READONLY"
    );
    assert!(!other.fill("a", tokens[0], "late"));
    let token = other.ask("a").lock();
    assert!(other.fill("a", token, "new"));

    hand_over(&second, &first);
    assert!(!loader.fill("b", tokens[1], "late"));
    assert!(!loader.fill("a", tokens[0], "late"));
    loader.ask("a").has(Hit, "new");
    await_drained(&mut loader);
    await_same_contents(&first, &second);
}

#[test]
fn a_demoted_primary_changes_nothing_when_its_old_loads_end() {
    let (first, second) = pair(|| patient().module_args("guard k:* GRACE 1ms"));
    let mut loader = first.client();
    loader.all(&["CACHE.PUT k:old v EX 7200"]);
    loader.ask("k:old FORCE LEASE 1s").is(Refresh);
    loader.ask("k:new LEASE 1s").lock();
    hand_over(&first, &second);
    second
        .client()
        .all(&["CACHE.PUT k:new v", "CACHE.PUT k:old w"]);
    await_drained(&mut loader);
    await_same_contents(&first, &second);
    assert_eq!(loader.run("DBSIZE").int(), 2);
}

#[test]
fn a_row_whose_add_died_with_the_primary_heals_on_the_promoted_replica() {
    let (mut primary, replica) = pair(|| patient().module_args("guard k:* FILTER ids"));
    primary.client().all(&["BF.RESERVE ids 0.000001 100"]);
    primary.client().seal_with("ids", "1");
    replica.sync_with(&primary);
    let mut client = replica.client();
    client.all(&[
        "CONFIG SET masteruser nobody masterauth wrong",
        "CLIENT KILL TYPE master",
    ]);
    primary.client().all(&["CACHE.INVALIDATE k:2"]);
    primary.kill();
    promote(&replica);

    assert_eq!(client.filter_state("ids"), "suspect");
    let token = client.ask("k:2").lock();
    assert!(client.fill("k:2", token, "row"));
    assert_eq!(client.stats().int("healed"), 1);
    client.all(&["BF.SEAL ids", "DEL k:2"]);
    client.ask("k:2").lock();
    client.ask("k:3").is(Absent);
}

#[test]
fn a_rebuild_that_spans_a_failover_seals_as_suspect() {
    let (first, second) = pair(patient);
    let build = first.client().run("BF.REBUILD ids").int();
    first.client().all(&["BF.MADD ids 1 2 3"]);
    hand_over(&first, &second);
    let mut client = second.client();
    client.run(("BF.SEAL ids BUILD", build)).ok();
    assert_eq!(client.filter_state("ids"), "suspect");
    await_same_contents(&first, &second);
}

#[test]
fn the_promises_hold_under_traffic_across_failover_and_back() {
    let (first, second) = pair(for_traffic);
    let traffic = Traffic::start(Plan::default(), &[first.port(), second.port()]);
    work(&traffic);
    hand_over(&first, &second);
    work(&traffic);
    hand_over(&second, &first);
    work(&traffic);
    traffic.finish();
    await_drained(&mut first.client());
    await_drained(&mut second.client());
    await_same_contents(&first, &second);
}

#[test]
fn the_promises_hold_under_traffic_when_the_primary_is_killed() {
    let (mut first, second) = pair(for_traffic);
    let traffic = Traffic::start(lossy(), &[first.port(), second.port()]);
    work(&traffic);
    first.kill();
    promote(&second);
    first.reconfigure(for_traffic().replica_of(&second));
    first.start_again();
    work(&traffic);
    traffic.finish();
    await_drained(&mut second.client());
    await_same_contents(&first, &second);
}

#[test]
fn the_promises_hold_under_traffic_when_sentinel_replaces_the_primary() {
    let (mut primary, replica) = pair(for_traffic);
    let monitor = format!("sentinel monitor cache 127.0.0.1 {} 1", primary.port());
    let sentinel = Server::with().sentinel().config(monitor).start();
    let mut watcher = sentinel.client();
    eventually("Sentinel knows the replica", || {
        let replicas = watcher.run("SENTINEL REPLICAS cache").array();
        replicas
            .iter()
            .any(|it| it.fields().text("master-link-status") == "ok")
    });
    let traffic = Traffic::start(lossy(), &[primary.port(), replica.port()]);
    work(&traffic);
    primary.kill();
    // Only now, since a stalled machine would pass for a dead primary.
    watcher.all(&["SENTINEL SET cache down-after-milliseconds 500 failover-timeout 2000"]);
    traffic.await_more(150, "fills");
    traffic.finish();
    let mut client = replica.client();
    assert_eq!(client.info("replication").text("role"), "master");
    assert_eq!(client.filter_state(&Plan::filter(0)), "suspect");
    await_drained(&mut client);
}
