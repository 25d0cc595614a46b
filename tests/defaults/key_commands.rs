//! Entries, plain strings and filters share one keyspace, with the server's own commands.

use crate::cache_support::*;
use crate::filter_support::assert_error;
use crate::support::{await_same_contents, needs};

#[test]
fn a_lease_converts_a_plain_string_and_keeps_its_value_and_expiry() {
    let (_server, mut client) = start(&[]);
    client.run("SET k tea EX 3600").ok();
    let token = client.ask("k FORCE").has(Refresh, "tea").number;
    assert!(client.unlock("k", token));
    client.ask("k").has(Hit, "tea");
    assert_counts_down_from(client.pttl("k"), HOUR);
    assert_error(client.run("GET k"), "WRONGTYPE");
    client.guard("* PLAINGET yes");
    assert_eq!(client.run("GET k").text(), "tea");
}

#[test]
fn the_key_of_a_filter_is_never_leased() {
    let guards = ["q:* FILTER q:ids", "a:* FILTER ids", "t:{}:* FILTER ids:{}"];
    let (_server, mut client) = start(&guards);
    for filter in ["q:ids", "ids", "ids:{7}"] {
        client.ask(filter).is(Invalid);
        client.ask(&format!("{filter} FORCE")).is(Invalid);
        client.ask_many(filter)[0].is(Invalid);
        assert!(client.run(("BF.REBUILD", filter)).int() > 0);
    }
    client.lock("q:idsx");
}

#[test]
fn a_cache_command_leaves_a_filter_at_its_key_alone() {
    let (_server, mut client) = start(&["q:* FILTER q:ids"]);
    client.run("BF.ADD q:ids 1").int();
    for command in ["GETORLOCK q:ids", "INVALIDATE q:ids", "PUT q:ids v"] {
        client.run(format!("CACHE.{command}"));
        assert_eq!(client.run("BF.EXISTS q:ids 1").int(), 1, "{command}");
    }
}

/// On Valkey the module cannot listen for `PERSIST`, as the next test would show.
#[needs(not_valkey)]
#[test]
fn an_entry_goes_at_the_end_of_its_life_despite_persist() {
    let (server, mut client) = start(&[]);
    let replica = server.replica();
    client.atomically(["CACHE.PUT brief v PX 50", "PERSIST brief"]);
    client.put("lasting v EX 3600");
    let expiry = client.run("PEXPIRETIME lasting");
    client.run("PERSIST lasting").int();
    eventually("only the lasting entry is left, with its expiry", || {
        client.run("DBSIZE").int() == 1 && client.run("PEXPIRETIME lasting") == expiry
    });
    await_same_contents(&server, &replica);
}

#[test]
fn moving_or_copying_a_key_leaves_the_caller_in_its_database() {
    let (_server, mut client) = start(&[]);
    client.run("MSET here v moved v").ok();
    for command in ["MOVE moved 1", "COPY here copied DB 2"] {
        assert_eq!(client.run(command).int(), 1);
        assert!(client.exists("here"), "{command}");
    }
}

#[test]
fn a_dump_from_before_a_group_invalidation_stays_outdated_when_the_aof_is_read() {
    let (mut server, mut client) = start_with(Server::with().config("appendonly yes"), &["k:*"]);
    client.put("k:1 old");
    let dump = client.run("DUMP k:1");
    client.run("CACHE.INVALIDATEALL k:*").ok();
    client
        .run(("RESTORE k:1", HOUR, dump.bytes(), "REPLACE"))
        .ok();
    outlast(20);
    // Timers that are due run between two commands.
    client.run("PING");
    server.restart();
    server.client().peek("k:1").is(Miss);
}

#[test]
fn an_entry_that_is_restored_without_an_expiry_goes_at_the_end_of_its_life() {
    let (_server, mut client) = start(&[]);
    let dumps = client.atomically([
        "CACHE.PUT value v PX 50",
        "DUMP value",
        "CACHE.GETORLOCK empty LEASE 1ms",
        "DUMP empty",
    ]);
    client.run("SELECT 1").ok();
    for (key, dump) in [("value", &dumps[1]), ("empty", &dumps[3])] {
        client.run(("RESTORE", key, 0, dump.bytes())).ok();
    }
    eventually("both are gone", || client.run("DBSIZE").int() == 0);
}

#[needs(not_valkey)]
#[test]
fn persist_still_works_on_strings_and_filters() {
    let (_server, mut client) = start(&[]);
    client.atomically([
        "SET string v EX 100",
        "BF.ADD filter 1",
        "EXPIRE filter 100",
        "CACHE.PUT entry v",
        "PERSIST string",
        "PERSIST filter",
        "PERSIST entry",
    ]);
    eventually("the entry expires again", || client.pttl("entry") > 0);
    assert_eq!([client.pttl("string"), client.pttl("filter")], [-1, -1]);
}
