//! `CACHE.MGETORLOCK`.

use crate::support::*;

#[test]
fn a_batch_answers_each_key_as_a_single_call_would() {
    let (server, mut client) = start(&["id:* ID uint"]);
    for mut reader in [server.client(), server.client3()] {
        client.put("fresh v");
        client.put_stale("stale");
        client.put_null("null");
        client.lock("loading");
        client.run("SET plain p").ok();
        let replies = reader.ask_many("fresh stale stale null loading plain id:x cold cold");
        let expected = [Hit, Refresh, Stale, Null, Wait, Hit, Invalid, Lock, Wait];
        assert_eq!(statuses(&replies), expected);
        replies[5].has(Hit, "p");
        assert!(reader.fill("stale", replies[1].number, "new"));
        assert!(reader.fill_null("cold", replies[7].number));
        client.run("FLUSHALL").ok();
    }
}

#[test]
fn a_batch_is_one_load_until_its_last_token_is_handed_back() {
    let (_server, mut client) = start(&["* MAXLOADS 1"]);
    let replies = client.ask_many("a b c");
    for (key, reply) in ["a", "b", "c"].into_iter().zip(replies) {
        assert_eq!(client.stat("loads_running"), 1);
        assert_eq!(statuses(&client.ask_many("x y")), [Limited, Limited]);
        assert!(client.fill(key, reply.lock(), "v"));
    }
    assert_eq!(statuses(&client.ask_many("x y")), [Lock, Lock]);
}

#[test]
fn a_batch_is_one_load_for_each_guard_involved() {
    let (_server, mut client) = start(&["a:* MAXLOADS 1", "b:* MAXLOADS 1", "c:* MAXLOADS 1"]);
    client.lock("c:0");
    let replies = client.ask_many("a:1 b:1 c:1 a:2 b:2");
    assert_eq!(statuses(&replies), [Lock, Lock, Limited, Lock, Lock]);
    assert_eq!(client.stat("loads_running"), 3);
    client.unlock("a:1", replies[0].number);
    client.unlock("a:2", replies[3].number);
    assert_eq!(statuses(&client.ask_many("a:3 b:3")), [Lock, Limited]);
}

#[test]
fn a_batch_spends_the_rate_once() {
    let (_server, mut client) = start(&["* RATE 1"]);
    let replies = client.atomically(["CACHE.MGETORLOCK a b c", "CACHE.MGETORLOCK d"]);
    assert_eq!(statuses(&replies[0].triples()), [Lock; 3]);
    replies[1].triples()[0].is(Limited);
}

#[test]
fn a_batch_whose_loader_died_frees_its_slot() {
    let (server, mut client) = start(&["* MAXLOADS 1 LEASE 20ms GRACE 1h"]);
    assert_eq!(statuses(&server.client().ask_many("a b c")), [Lock; 3]);
    client.lock("other WAIT 1h");
}

#[test]
fn a_batch_takes_ten_thousand_keys_and_no_more() {
    let (_server, mut client) = start(&[]);
    let keys: Vec<_> = (0..=10_000).collect();
    let error = client.run(("CACHE.MGETORLOCK", &keys)).error();
    assert!(error.replace(',', "").contains("10000"), "{error}");
    assert_eq!(client.run("DBSIZE").int(), 0);
    let replies = client.run(("CACHE.MGETORLOCK", &keys[1..])).triples();
    assert_eq!(count(&replies, Lock), 10_000);
}

#[test]
fn a_key_of_another_type_costs_a_batch_no_token() {
    let (_server, mut client) = start(&[]);
    client.run("RPUSH list a").int();
    let reply = client.run("CACHE.MGETORLOCK a list b");
    assert!(reply.error().starts_with("WRONGTYPE"));
    assert_eq!((client.stat("tokens"), client.run("DBSIZE").int()), (0, 1));
}

#[test]
fn a_full_server_still_gives_a_batch_its_stored_answers() {
    let (_server, mut client) = start(&[]);
    client.put("warm v");
    client.run("CONFIG SET maxmemory 1").ok();
    assert_eq!(statuses(&client.ask_many("cold warm")), [Limited, Hit]);
    let only_misses = client.run("CACHE.MGETORLOCK cold other");
    assert!(only_misses.error().starts_with("OOM"));
    assert_eq!(client.stat("tokens"), 0);
}
