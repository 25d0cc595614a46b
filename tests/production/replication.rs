//! A replica holds what its primary holds, however it came to.

use crate::history::History;
use crate::support::*;

/// It has a guard of its own and the lowest limits, none of which may change what it applies.
fn unlike_its_primary(primary: &Server) -> Options {
    Server::with()
        .module_args("guard local:* TTL 1s")
        .config("cacheguard.max-filter-bytes 1024\nmaxmemory 1")
        .replica_of(primary)
}

/// A replica answers nobody, so a command that it refuses shows only here.
#[track_caller]
fn assert_in_step(replica: &Server, primary: &Server) {
    replica.sync_with(primary);
    await_same_contents(primary, replica);
    assert_eq!(replica.client().gauge("unexpected_error_replies"), 0);
}

/// The primary keeps writing, but the replica cannot come back until `meanwhile` is done.
fn while_cut_off(replica: &Server, primary: &Server, meanwhile: impl FnOnce()) {
    replica
        .client()
        .all(&["CONFIG SET masteruser nobody masterauth wrong"]);
    assert_eq!(primary.client().run("CLIENT KILL TYPE replica").int(), 1);
    meanwhile();
    replica
        .client()
        .run(("CONFIG SET masteruser", "", "masterauth", ""))
        .ok();
}

fn force_full_resync(primary: &Server) {
    primary.client().all(&["DEBUG CHANGE-REPL-ID"]);
}

#[test]
fn a_replica_and_its_own_replica_follow_any_sequence_of_commands() {
    let primary = patient().start();
    let replica = unlike_its_primary(&primary).start();
    replica.sync_with(&primary);
    let second = replica.replica();
    for seed in 0..3 {
        let mut history = History::new(&primary, seed);
        for _ in 0..5 {
            history.play(400);
            assert_in_step(&replica, &primary);
        }
        history.assert_varied();
        assert_in_step(&second, &primary);
    }
    assert_eq!(primary.client().gauge("sync_full"), 1);
}

#[test]
fn a_partial_resync_delivers_what_the_replica_missed() {
    let primary = patient().config("repl-backlog-size 16mb").start();
    let replica = primary.replica();
    let mut history = History::new(&primary, 10);
    history.play(500);
    replica.sync_with(&primary);
    while_cut_off(&replica, &primary, || history.play(1000));
    assert_in_step(&replica, &primary);
    let syncs = ["sync_full", "sync_partial_ok"].map(|name| primary.client().gauge(name));
    assert_eq!(syncs, [1, 1]);
}

fn full_resyncs_agree(seed: u64, sending: &str, loading: &str) {
    let primary = patient().config(sending).start();
    let mut history = History::new(&primary, seed);
    history.play(700);
    let replica = unlike_its_primary(&primary).config(loading).start();
    // The effects that follow must fit the filters as they were loaded.
    history.play(300);
    assert_in_step(&replica, &primary);
    while_cut_off(&replica, &primary, || {
        history.play(700);
        force_full_resync(&primary);
    });
    assert_in_step(&replica, &primary);
    history.play(300);
    assert_in_step(&replica, &primary);
    assert_eq!(primary.client().gauge("sync_full"), 2);
}

#[test]
fn a_full_resync_through_the_disk_delivers_everything() {
    full_resyncs_agree(20, "repl-diskless-sync no", "repl-diskless-load disabled");
}

#[test]
fn a_diskless_full_resync_delivers_everything() {
    full_resyncs_agree(21, "repl-diskless-sync yes", "repl-diskless-load swapdb");
}

#[test]
fn a_resync_drops_the_guards_that_the_primary_lacks() {
    for loading in ["disabled", "swapdb"] {
        let primary = Server::start();
        let config = format!("repl-diskless-load {loading}");
        let replica = Server::with().config(config).start();
        let mut client = replica.client();
        client.all(&["CACHE.GUARD own:* PLAINGET yes", "CACHE.GUARD * RATE 5"]);
        client.run(("REPLICAOF 127.0.0.1", primary.port())).ok();
        assert_in_step(&replica, &primary);
        assert_eq!(client.patterns(), ["*"]);
    }
}

/// While `swapdb` loads the same history anew, the replica goes on serving the old data.
#[test]
fn a_diskless_load_that_fails_leaves_the_old_guards_and_data() {
    let primary = patient()
        .config("repl-backlog-size 16kb\nrdbcompression no")
        .start();
    let loading = "repl-diskless-load swapdb\nloading-process-events-interval-bytes 1024";
    let replica = Server::with().config(loading).replica_of(&primary).start();
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.all(&["CACHE.GUARD old:* FILTER ids", "CACHE.PUT old:1 kept"]);
    writer.seal_with("ids", "1");
    replica.sync_with(&primary);
    let before = Contents::of(&replica);
    while_cut_off(&replica, &primary, || {
        writer.all(&["CACHE.UNGUARD old:*", "CACHE.GUARD new:* TTL 1h"]);
        let value = "x".repeat(20_000);
        for number in 0..600 {
            writer.run(("CACHE.PUT", number, &value)).ok();
        }
        writer.all(&["CONFIG SET rdb-key-save-delay 50000"]);
    });
    eventually("the replica is loading", || {
        reader.gauge("async_loading") == 1 && reader.gauge("loading_loaded_bytes") > 20_000
    });
    assert_eq!(reader.patterns(), ["*", "old:*"]);
    reader.run("CACHE.GET old:1").triple().has(Hit, "kept");
    // The password keeps the replica from trying again.
    writer.all(&["CONFIG SET requirepass secret", "CLIENT KILL TYPE replica"]);
    eventually("the load has failed", || reader.gauge("async_loading") == 0);
    assert_eq!(Contents::of(&replica), before);
}

#[test]
fn declared_guards_reach_a_replica_and_its_own_do_not_last() {
    let primary = Server::with().module_args("guard a:* MAXLOADS 7").start();
    let replica = unlike_its_primary(&primary).start();
    assert_in_step(&replica, &primary);
    assert_eq!(replica.client().patterns(), ["*", "a:*"]);
}

#[test]
fn newly_declared_guards_reach_a_replica_that_resumes_its_stream() {
    let options = || Server::with().config("save 3600 1");
    let mut primary = options().module_args("guard a:* MAXLOADS 7").start();
    let replica = primary.replica();
    primary.client().all(&["CACHE.PUT a:1 v"]);
    replica.sync_with(&primary);
    primary.stop();
    primary.reconfigure(options().module_args("guard a:* MAXLOADS 9 guard b:* RATE 5"));
    primary.start_again();
    assert_in_step(&replica, &primary);
    assert_eq!(replica.client().patterns(), ["*", "a:*", "b:*"]);
    assert_eq!(primary.client().gauge("sync_full"), 0);
}

#[test]
fn a_restarted_replica_that_resumes_its_stream_keeps_to_its_primarys_guards() {
    let primary = patient().module_args("guard a:* TTL 1h").start();
    let mut replica = unlike_its_primary(&primary).config("save 3600 1").start();
    primary
        .client()
        .all(&["CACHE.GUARD a:* TTL 2h", "CACHE.PUT a:1 v"]);
    replica.sync_with(&primary);
    replica.restart();
    assert_in_step(&replica, &primary);
    assert_eq!(primary.client().gauge("sync_partial_ok"), 1);
}

#[test]
fn a_replica_serves_reads_and_grants_no_lease() {
    let primary = patient().module_args("guard k:* PLAINGET yes").start();
    let replica = primary.replica();
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.all(&[
        "CACHE.PUT k:fresh v",
        "CACHE.PUT k:stale v",
        "CACHE.INVALIDATE k:stale STALE 1h",
    ]);
    let token = writer.ask("k:null").lock();
    writer.run(("CACHE.SETNULL k:null", token));
    writer.ask("k:loading").lock();
    writer.seal_with("ids", "1");
    replica.sync_with(&primary);
    for (key, status) in [
        ("fresh", Hit),
        ("stale", Stale),
        ("null", Null),
        ("loading", Miss),
    ] {
        reader.run(format!("CACHE.GET k:{key}")).triple().is(status);
    }
    assert_eq!(reader.run("GET k:fresh").text(), "v");
    assert_eq!(reader.run("BF.EXISTS ids 1").int(), 1);
    for write in [
        "CACHE.GETORLOCK k:1",
        "CACHE.INVALIDATE k:1",
        "CACHE.GUARD x*",
        "BF.SEAL ids",
    ] {
        assert_eq!(code(&reader.run(write)), "READONLY");
    }
}
