//! A server that starts from another's files holds what that one holds.

use std::fs;

use crate::aof::{self, AS_COMMANDS, with_aof};
use crate::history::History;
use crate::support::*;

/// It declares no guard, and has the lowest limit on filters.
fn heir() -> Options {
    Server::with().config("cacheguard.max-filter-bytes 1024")
}

/// What `server` would be if it crashed now.
fn from_aof_of(server: &Server) -> Server {
    let files = aof::files(server).into_iter();
    let copy = |options: Options, (name, contents)| options.file(name, contents);
    files.fold(with_aof(heir()), copy).start()
}

#[track_caller]
fn assert_aof_is_whole(server: &Server) {
    server.client().all(&["PING", "PING"]);
    let restarted = from_aof_of(server);
    await_same_contents(server, &restarted);
    assert_eq!(restarted.client().gauge("unexpected_error_replies"), 0);
}

#[test]
fn a_snapshot_holds_the_result_of_any_sequence_of_commands() {
    let server = patient().start();
    let mut history = History::new(&server, 30);
    for _ in 0..5 {
        history.play(400);
        server.client().all(&["SAVE"]);
        let snapshot = fs::read(server.dir().join("dump.rdb")).unwrap();
        await_same_contents(&server, &heir().file("dump.rdb", snapshot).start());
    }
    history.assert_varied();
}

fn aof_is_whole_across_rewrites(seed: u64, format: &str) {
    let server = with_aof(patient()).config(format).start();
    let (mut history, mut client) = (History::new(&server, seed), server.client());
    for _ in 0..2 {
        history.play(600);
        assert_aof_is_whole(&server);
        client.rewrite_aof();
        assert_aof_is_whole(&server);
        client.all(&["CONFIG SET rdb-key-save-delay 1000", "BGREWRITEAOF"]);
        history.play(400);
        client.await_rewrite();
        client.all(&["CONFIG SET rdb-key-save-delay 0"]);
        assert_aof_is_whole(&server);
    }
    history.assert_varied();
}

#[test]
fn an_aof_with_a_preamble_is_whole_before_during_and_after_a_rewrite() {
    aof_is_whole_across_rewrites(31, "aof-use-rdb-preamble yes");
}

#[test]
fn an_aof_of_commands_is_whole_before_during_and_after_a_rewrite() {
    aof_is_whole_across_rewrites(32, AS_COMMANDS);
}

#[test]
fn an_aof_that_is_switched_on_later_has_the_guards() {
    let server = patient().config(AS_COMMANDS).start();
    let mut client = server.client();
    client.all(&["CACHE.GUARD a:* TTL 2h", "CONFIG SET appendonly yes"]);
    client.await_rewrite();
    assert_aof_is_whole(&server);
}

#[test]
fn a_replicas_aof_has_the_guards_after_a_resync_and_after_a_rewrite() {
    let primary = patient().start();
    let mut history = History::new(&primary, 33);
    history.play(300);
    let replica = with_aof(Server::with()).config(AS_COMMANDS);
    let replica = replica.replica_of(&primary).start();
    replica.sync_with(&primary);
    replica.client().await_rewrite();
    assert_aof_is_whole(&replica);
    history.play(300);
    replica.sync_with(&primary);
    replica.client().rewrite_aof();
    assert_aof_is_whole(&replica);
    await_same_contents(&primary, &replica);
}

#[test]
fn an_aof_rewritten_while_writes_are_paused_has_the_guards() {
    let server = with_aof(patient()).config(AS_COMMANDS).start();
    let mut client = server.client();
    client.all(&["CACHE.GUARD a:* TTL 2h", "CLIENT PAUSE 3600000 WRITE"]);
    client.rewrite_aof();
    client.all(&["CLIENT UNPAUSE"]);
    eventually("the guards are in the AOF", || {
        from_aof_of(&server).client().patterns() == ["*", "a:*"]
    });
}

#[test]
fn a_guard_removed_as_a_rewrite_starts_stays_removed() {
    let server = with_aof(patient()).config(AS_COMMANDS).start();
    let mut client = server.client();
    client.all(&["CACHE.GUARD a:* TTL 2h", "CACHE.GUARD b:* TTL 2h"]);
    client.pipeline([
        "BGREWRITEAOF",
        "CACHE.UNGUARD a:*",
        "CACHE.GUARD b:* RATE 5",
    ]);
    client.await_rewrite();
    assert_aof_is_whole(&server);
    assert_eq!(client.patterns(), ["*", "b:*"]);
}

/// Another module may own `BF.*` on a replica, or after a restart.
#[test]
fn nothing_is_replicated_under_a_bf_name() {
    let server = with_aof(patient()).start();
    History::new(&server, 34).play(1500);
    let calls = aof::latest_calls(&server);
    assert!(calls.contains_key("cache.bfmadd"));
    assert_eq!(calls.keys().find(|name| name.starts_with("bf.")), None);
}

#[test]
fn declared_guards_reach_the_aof() {
    for format in ["aof-use-rdb-preamble yes", AS_COMMANDS] {
        let options = || with_aof(Server::with()).config(format);
        let mut server = options().module_args("guard a:* RATE 5").start();
        assert_aof_is_whole(&server);
        server.kill();
        server.reconfigure(options().module_args("guard b:* RATE 6"));
        server.start_again();
        assert_aof_is_whole(&server);
        assert_eq!(server.client().patterns(), ["*", "a:*", "b:*"]);
    }
}

#[test]
fn a_crash_voids_tokens_and_makes_a_sealed_filter_suspect() {
    let mut server = with_aof(patient()).start();
    let mut client = server.client();
    client.seal_with("ids", "1");
    let token = client.ask("k").lock();
    let before = Contents::of(&server);
    server.kill();
    server.start_again();
    assert_eq!(Contents::of(&server), before);
    let mut client = server.client();
    assert_eq!(client.filter_state("ids"), "suspect");
    assert!(!client.fill("k", token, "late"));
    assert_ne!(client.ask("k").lock(), token);
}

/// Without this, the comparisons in this suite could pass on a digest that sees nothing.
#[test]
fn the_digest_sees_each_part_of_an_entry_and_of_a_filter() {
    let server = patient().start();
    let mut client = server.client();
    let changes = [
        "CACHE.PUT k one",
        "CACHE.INVALIDATE k STALE 20m",
        "CACHE.INVALIDATE k STALE 10m",
        "CACHE.PUT k two",
        "BF.ADD ids 1",
        "BF.ADD ids 2",
        "BF.SEAL ids",
        "BF.REBUILD ids",
        "BF.ADD ids 1",
    ];
    let digests = changes.map(|change| {
        client.all(&[change]);
        client.run("DEBUG DIGEST").text()
    });
    assert_eq!(
        std::collections::BTreeSet::from(digests).len(),
        changes.len()
    );
}
