//! `CLIENT PAUSE WRITE`, under which the server aborts if anything is replicated.

use crate::support::*;

const PAUSE: &str = "CLIENT PAUSE 3600000 WRITE";

/// Starts the pause in the same instant as `commands`, so that none of their deadlines comes first.
fn pause_after(client: &mut Client, commands: &[&str]) -> Vec<Reply> {
    let transaction = [&["MULTI"], commands, &[PAUSE, "EXEC"]].concat();
    client.pipeline(transaction).pop().unwrap().array()
}

fn offset(client: &mut Client) -> i64 {
    client.gauge("master_repl_offset")
}

fn pair() -> (Server, Server) {
    let primary = patient().config("repl-ping-replica-period 3600").start();
    let replica = primary.replica();
    (primary, replica)
}

#[test]
fn a_wait_ends_by_its_deadline_during_a_pause() {
    let (primary, replica) = pair();
    let (mut client, mut blocked) = (primary.client(), primary.client());
    client.all(&["CACHE.GUARD * MAXLOADS 1"]);
    client.ask("busy").lock();
    // Ended waits leave empty entries behind, which would be deleted but for the pause.
    eventually("the pause starts during the wait", || {
        client.all(&["CLIENT UNPAUSE"]);
        blocked.send("CACHE.GETORLOCK k WAIT 300ms");
        let mut early = None;
        eventually("the call is under way", || {
            early = blocked.poll();
            early.is_some() || client.stats().int("waiters") == 1
        });
        early.is_none()
    });
    client.all(&[PAUSE]);
    let paused_at = offset(&mut client);
    blocked.recv().triple().is(Limited);
    // Timers that are due run between two commands.
    std::thread::sleep(std::time::Duration::from_millis(5));
    client.all(&["PING", "PING"]);
    assert_eq!(offset(&mut client), paused_at);
    client.all(&["CLIENT UNPAUSE"]);
    eventually("the empty entry is gone", || {
        client.run("EXISTS k").int() == 0
    });
    await_same_contents(&primary, &replica);
}

#[test]
fn a_waiter_whose_turn_comes_during_a_pause_gets_a_lease_that_can_be_filled() {
    let (primary, replica) = pair();
    let mut client = primary.client();
    let token = client.ask("k").lock();
    let [mut first, mut second] = ["k", "k"].map(|key| waiter(&primary, key));
    pause_after(&mut client, &[&format!("CACHE.EXTEND k {token} 20ms")]);
    let paused_at = offset(&mut client);
    eventually("the lease lapses", || {
        client.stats().int("lapsed_leases") == 1
    });
    assert_eq!(offset(&mut client), paused_at);
    client.all(&["CLIENT UNPAUSE"]);
    let token = first.recv().triple().lock();
    assert!(first.fill("k", token, "v"));
    second.recv().triple().has(Hit, "v");
    await_same_contents(&primary, &replica);
}

#[test]
fn tokens_keys_and_connections_may_end_during_a_pause() {
    let (primary, replica) = pair();
    let mut client = primary.client();
    client.all(&["CACHE.GUARD k:* FILTER ids GRACE 10ms", "CACHE.PUT k:old v"]);
    client.seal_with("ids", "new awaited");
    client.ask("k:awaited").lock();
    let leaving = waiter(&primary, "k:awaited");
    let commands = [
        "CACHE.GETORLOCK k:new LEASE 10ms",
        "CACHE.GETORLOCK k:old FORCE LEASE 10ms",
        "CACHE.PUT k:brief v PX 5",
        "PEXPIRE ids 5",
    ];
    pause_after(&mut client, &commands);
    let paused_at = offset(&mut client);
    drop(leaving);
    eventually("only the long lease is left", || {
        let stats = client.stats();
        (stats.int("tokens"), stats.int("waiters")) == (1, 0)
    });
    // Each of these reads an expired key, which the server must not delete now.
    client.run("CACHE.GET k:brief").triple().is(Miss);
    client.all(&[
        "CACHE.EXPLAIN k:new",
        "CACHE.NULLS k:*",
        "BF.EXISTS ids new",
    ]);
    assert_eq!(offset(&mut client), paused_at);
    client.all(&["CLIENT UNPAUSE"]);
    await_same_contents(&primary, &replica);
}

#[test]
fn reads_go_on_during_a_pause_and_writes_follow_it() {
    let server = patient().start();
    let (mut client, mut writer) = (server.client(), server.client());
    pause_after(&mut client, &["CACHE.PUT k v"]);
    writer.send("CACHE.INVALIDATE k");
    client.await_blocked(1);
    client.run("CACHE.GET k").triple().has(Hit, "v");
    client.all(&["CACHE.STATS", "CACHE.GUARDS", "CLIENT UNPAUSE"]);
    assert_eq!(writer.recv().int(), 1);
}

#[test]
fn a_server_shuts_down_cleanly_with_loaders_and_waiters() {
    let (mut primary, _replica) = pair();
    let mut loader = primary.client();
    loader.ask("k").lock();
    let mut blocked = waiter(&primary, "k");
    primary.stop();
    assert!(blocked.try_recv().is_err());
}

#[test]
fn the_promises_hold_under_traffic_across_pauses() {
    let primary = Server::with().module_args(Plan::guard()).start();
    let replica = primary.replica();
    let traffic = Traffic::start(Plan::default(), &[primary.port()]);
    for millis in [5, 20, 50, 400] {
        traffic.await_more(60, "fills");
        primary.client().run(("CLIENT PAUSE", millis, "WRITE")).ok();
    }
    traffic.await_more(60, "fills");
    traffic.finish();
    await_drained(&mut primary.client());
    await_same_contents(&primary, &replica);
}
