//! What comes back after a restart.

use crate::support::*;

fn key(name: &str) -> Vec<u8> {
    [HOSTILE, name.as_bytes()].concat()
}

fn snapshot(client: &mut Client) -> Vec<Reply> {
    let keys = [
        "fresh",
        "stale",
        "null",
        "converted",
        "invalidated",
        "unlocked",
    ]
    .map(key);
    let mut replies = client.pipeline(keys.iter().map(|key| ("CACHE.GET", key)));
    replies.extend(client.pipeline(keys.iter().map(|key| ("PEXPIRETIME", key))));
    replies.push(client.run("CACHE.GUARDS"));
    replies
}

fn survives_a_restart(config: &str, persist: impl FnOnce(&mut Client)) {
    let options = Server::with().config(config);
    let (mut server, mut client) = start_with(options, &["removed:* TTL 1s"]);
    client
        .run(("CACHE.GUARD", key("*"), "FILTER", HOSTILE, "STALE", "1m"))
        .ok();
    client.run("CACHE.UNGUARD removed:*");
    let lock = |client: &mut Client, name| {
        client
            .run(("CACHE.GETORLOCK", key(name), "FORCE"))
            .triple()
            .number
    };
    for name in ["fresh", "stale", "invalidated"] {
        let token = lock(&mut client, name);
        assert!(client.yes_or_no(("CACHE.SET", key(name), token, HOSTILE)));
    }
    assert!(client.yes_or_no(("CACHE.INVALIDATE", key("stale"), "STALE", "2m")));
    assert!(client.yes_or_no(("CACHE.INVALIDATE", key("invalidated"))));
    let token = lock(&mut client, "null");
    assert!(client.yes_or_no(("CACHE.SETNULL", key("null"), token)));
    client
        .run(("SET", key("converted"), HOSTILE, "EX", 600))
        .ok();
    for name in ["converted", "unlocked"] {
        let token = lock(&mut client, name);
        assert!(client.yes_or_no(("CACHE.UNLOCK", key(name), token)));
    }
    let in_flight = client.lock("loading");
    let before = snapshot(&mut client);
    before[0].triple().has(Hit, HOSTILE);

    persist(&mut client);
    server.restart();
    let mut client = server.client();
    assert_eq!(snapshot(&mut client), before);
    assert!(!client.fill("loading", in_flight, "from before the restart"));
    assert_ne!(client.lock("loading"), in_flight);
}

fn rewrite_the_aof(client: &mut Client) {
    client.run("BGREWRITEAOF").text();
    await_the_rewrite(client);
}

fn await_the_rewrite(client: &mut Client) {
    eventually("the AOF is rewritten", || {
        let info = client.info("persistence");
        info.int("aof_rewrite_in_progress") + info.int("aof_rewrite_scheduled") == 0
    });
    assert_eq!(
        client.info("persistence").text("aof_last_bgrewrite_status"),
        "ok"
    );
}

#[test]
fn entries_and_guards_come_back_from_a_snapshot_with_the_same_deadlines() {
    survives_a_restart("", |client| client.run("SAVE").ok());
}

#[test]
fn entries_and_guards_come_back_from_the_aof_with_the_same_deadlines() {
    survives_a_restart("appendonly yes", |_| ());
}

#[test]
fn entries_and_guards_come_back_from_a_rewritten_aof() {
    survives_a_restart("appendonly yes", rewrite_the_aof);
}

#[test]
fn entries_and_guards_come_back_from_an_aof_rewritten_as_commands() {
    survives_a_restart("appendonly yes\naof-use-rdb-preamble no", rewrite_the_aof);
}

#[test]
fn a_life_goes_on_ending_while_the_server_is_down() {
    for persistence in ["save 3600 1", "appendonly yes"] {
        let options = Server::with().config(persistence);
        let (mut server, mut client) = start_with(options, &["lingering* STALE 1h"]);
        client.put("lingering v PX 200");
        client.put("gone v PX 200");
        server.stop();
        outlast(200);
        server.start_again();
        server.client().peek("lingering").has(Stale, "v");
        server.client().peek("gone").is(Miss);
    }
}

#[test]
fn a_fill_replays_although_the_empty_entry_before_it_has_expired() {
    let (mut server, mut client) =
        start_with(Server::with().config("appendonly yes"), &["* GRACE 100ms"]);
    eventually("a fill lands in time", || {
        let token = client.lock("k LEASE 100ms");
        client.fill("k", token, "v")
    });
    server.stop();
    outlast(200);
    server.start_again();
    server.client().ask("k").has(Hit, "v");
}

#[test]
fn a_change_of_guards_counts_toward_a_save_point() {
    let (_server, mut client) = start(&[]);
    client.run("SAVE").ok();
    client.guard("k:* TTL 1s");
    assert!(
        client
            .info("persistence")
            .int("rdb_changes_since_last_save")
            > 0
    );
}

/// The way out that the manual describes, for a server that runs with `before` and then `after`.
fn leave(before: &str, after: &str, persist: impl FnOnce(&mut Client)) {
    let options = Server::with()
        .config(before)
        .module_args("guard k:* FILTER ids PLAINGET yes");
    let (mut server, mut client) = start_with(options, &[]);
    client.pipeline([
        "SET mine kept",
        "BF.ADD ids 1",
        "CACHE.PUT k:1 v",
        "CACHE.GETORLOCK k:2",
    ]);
    for kind in ["cg-cached", "cg-filter"] {
        let (_, keys): (u64, Vec<String>) = client.run(("SCAN 0 COUNT 100 TYPE", kind)).parse();
        assert!(client.run(("DEL", keys)).int() > 0);
    }
    client.run("CACHE.UNGUARD k:*");
    client.guard("* RESET");
    persist(&mut client);
    server.reconfigure(Server::with().config(after).without_module());
    server.restart();
    assert_eq!(server.client().run("GET mine").text(), "kept");
    assert_eq!(server.client().run("DBSIZE").int(), 1);
}

#[test]
fn a_server_can_leave_the_module_by_an_aof_of_commands() {
    leave("", "appendonly yes", |client| {
        client
            .run("CONFIG SET aof-use-rdb-preamble no appendonly yes")
            .ok();
        await_the_rewrite(client);
    });
    leave("appendonly yes", "appendonly yes", |client| {
        client.run("CONFIG SET aof-use-rdb-preamble no").ok();
        rewrite_the_aof(client);
    });
}

#[cacheguard_needs::needs(redis_7_2)]
#[test]
fn from_redis_7_2_a_server_can_leave_the_module_by_a_snapshot() {
    leave("", "", |client| client.run("SAVE").ok());
    leave("appendonly yes", "appendonly yes", rewrite_the_aof);
}
