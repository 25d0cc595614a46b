//! The decision table of `CACHE.GETORLOCK`, row by row. Its filter row is in `filtered`.

use crate::support::*;

/// Takes the one slot that there is, so that a limit says no from here on.
fn exhaust_the_limit(client: &mut Client) {
    client.guard("* MAXLOADS 1");
    client.lock("occupant");
}

#[test]
fn a_miss_is_loaded_filled_served_and_invalidated_in_both_protocols() {
    let server = Server::start();
    for mut client in [server.client(), server.client3()] {
        client.peek("k").is(Miss);
        let token = client.lock("k LEASE 1h");
        client.ask("k").is(Wait);
        client.peek("k").is(Miss);
        assert!(client.fill("k", token, "tea"));
        client.ask("k").has(Hit, "tea");
        client.peek("k").has(Hit, "tea");
        assert_eq!(client.run("TYPE k").text(), "cg-cached");
        assert!(client.invalidate("k"));
    }
}

#[test]
fn two_hundred_racing_clients_get_exactly_one_lock() {
    let (server, _client) = start(&[]);
    let mut racers = crowd(&server, ["CACHE.GETORLOCK k"; 200]);
    let replies: Vec<_> = racers.iter_mut().map(|it| it.recv().triple()).collect();
    assert_eq!((count(&replies, Lock), count(&replies, Wait)), (1, 199));
}

#[test]
fn a_forced_fresh_value_is_refreshed_by_one_caller_and_a_hit_for_the_rest() {
    let (_server, mut client) = start(&[]);
    client.put("k old");
    let token = client.ask("k FORCE").has(Refresh, "old").number;
    client.ask("k FORCE").has(Hit, "old");
    client.ask("k").has(Hit, "old");
    assert!(client.fill("k", token, "new"));
    exhaust_the_limit(&mut client);
    client.ask("k FORCE WAIT 1h").has(Hit, "new");
}

#[test]
fn a_stale_value_is_refreshed_by_one_caller_and_stale_for_the_rest() {
    let (_server, mut client) = start(&[]);
    client.put_stale("k");
    client.peek("k").has(Stale, "old");
    client.ask("k").has(Refresh, "old");
    client.ask("k WAIT 1h").has(Stale, "old");
    client.put_stale("other");
    client.guard("* MAXLOADS 1");
    client.ask("other WAIT 1h").has(Stale, "old");
}

#[test]
fn a_null_marker_gives_a_lock_only_to_one_forced_caller() {
    let (_server, mut client) = start(&[]);
    client.put_null("k");
    client.ask("k").is(Null);
    client.peek("k").is(Null);
    let token = client.lock("k FORCE");
    client.ask("k FORCE WAIT 1h").is(Null);
    client.ask("k").is(Null);
    assert!(client.fill_null("k", token));
    exhaust_the_limit(&mut client);
    client.ask("k FORCE WAIT 1h").is(Null);
}

#[test]
fn a_bad_id_is_invalid_even_when_forced_unless_something_is_stored() {
    let (_server, mut client) = start(&["k:* ID uint"]);
    client.ask("k:x").is(Invalid);
    client.ask("k:x FORCE WAIT 1h").is(Invalid);
    client.put("k:x stored");
    client.ask("k:x").has(Hit, "stored");
}

#[test]
fn a_held_lease_comes_before_a_limit() {
    let (_server, mut client) = start(&[]);
    exhaust_the_limit(&mut client);
    client.ask("occupant").is(Wait);
    client.ask("k").is(Limited);
    client.ask("k FORCE").is(Limited);
}

#[test]
fn other_types_are_wrongtype_and_stay_as_they_are() {
    let (_server, mut client) = start(&[]);
    for create in [
        "RPUSH k a",
        "HSET k a b",
        "SADD k a",
        "ZADD k 1 a",
        "XADD k * a b",
    ] {
        assert!(!client.run(create).is_error());
        let before = client.run("DUMP k");
        for read in [
            "CACHE.GETORLOCK k",
            "CACHE.GETORLOCK k FORCE WAIT 1h",
            "CACHE.GET k",
        ] {
            assert!(client.run(read).error().starts_with("WRONGTYPE"), "{read}");
        }
        assert_eq!(client.explain("k").text("entry"), "wrongtype");
        assert_eq!(client.run("DUMP k"), before);
        client.run("DEL k").int();
    }
}

#[test]
fn a_reply_without_a_token_writes_nothing_and_leaves_watch_alone() {
    let (server, mut client) = start(&["id:* ID uint"]);
    client.put("fresh v");
    client.put_null("null");
    client.put_stale("stale");
    client.run("SET plain v").ok();
    exhaust_the_limit(&mut client);
    let keys = "fresh null stale plain occupant cold id:x";
    let mut watcher = server.client();
    watcher.run(format!("WATCH {keys}")).ok();
    let changes = |client: &mut Client| {
        client
            .info("persistence")
            .int("rdb_changes_since_last_save")
    };
    let before = changes(&mut client);

    let expected = [Hit, Null, Stale, Hit, Wait, Limited, Invalid];
    let singly: Vec<_> = keys.split(' ').map(|key| client.ask(key)).collect();
    assert_eq!(statuses(&singly), expected);
    assert_eq!(statuses(&client.ask_many(keys)), expected);
    for key in keys.split(' ') {
        client.peek(key);
        client.explain(key);
        assert!(!client.fill(key, 12345, "refused"));
    }

    assert_eq!(changes(&mut client), before);
    assert_eq!(client.run("DBSIZE").int(), 5);
    assert_eq!(watcher.atomically(["PING"]).len(), 1);
}

#[test]
fn a_fill_and_an_invalidation_break_watch() {
    let (server, mut client) = start(&[]);
    let mut watcher = server.client();
    let token = client.lock("k");
    for write in [
        &format!("CACHE.SET k {token} v"),
        "CACHE.PUT k w",
        "CACHE.INVALIDATE k",
    ] {
        watcher.run("WATCH k").ok();
        assert!(!client.run(write).is_error());
        assert!(watcher.pipeline(["MULTI", "EXEC"])[1].is_nil(), "{write}");
    }
}

#[test]
fn any_bytes_make_a_key_or_a_value() {
    let (_server, mut client) = start(&[]);
    let large = HOSTILE.repeat(40_000);
    for bytes in [b"", b"null".as_slice(), b"0", b"007", HOSTILE, &large] {
        let token = client.run(("CACHE.GETORLOCK", bytes)).triple().lock();
        assert_eq!(client.run(("CACHE.SET", bytes, token, bytes)).int(), 1);
        client
            .run(("CACHE.GETORLOCK", bytes))
            .triple()
            .has(Hit, bytes);
    }
}

#[test]
fn each_logical_database_has_its_own_leases() {
    let (server, mut client) = start(&[]);
    let mut elsewhere = server.client();
    elsewhere.run("SELECT 3").ok();
    let (here, there) = (client.lock("k"), elsewhere.lock("k"));
    assert!(!client.fill("k", there, "misplaced"));
    assert!(!client.invalidate("other"));
    assert!(client.fill("k", here, "here"));
    elsewhere.ask("k").is(Wait);
}

#[test]
fn values_come_back_whole_on_both_sides_of_each_power_of_256() {
    let (_server, mut client) = start(&["* STALE 1h"]);
    for length in [255, 256, 65_535, 65_536, (1 << 24) - 1, 1 << 24] {
        let value = &HOSTILE.repeat(length / HOSTILE.len() + 1)[..length];
        client.run(("CACHE.PUT k", value)).ok();
        assert!(client.ask("k").value.as_deref() == Some(value), "{length}");
    }
}
