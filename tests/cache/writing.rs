//! `CACHE.INVALIDATE` and `CACHE.PUT`.

use crate::support::*;

#[test]
fn invalidating_says_whether_the_key_held_anything() {
    let (_server, mut client) = start(&[]);
    client.put("value v");
    client.put_null("null");
    client.run("SET plain v").ok();
    for key in ["value", "null", "plain"] {
        assert!(client.invalidate(key), "{key}");
        assert!(!client.exists(key), "{key}");
        assert!(!client.invalidate(key), "{key}");
        client.lock(key);
    }
}

#[test]
fn invalidating_drops_the_value_despite_the_stale_window_of_its_guard() {
    let (_server, mut client) = start(&["* STALE 1h"]);
    client.put("k old");
    let refresh = client.ask("k FORCE").is(Refresh).number;
    assert!(client.invalidate("k"));
    client.lock("k");
    assert!(!client.fill("k", refresh, "old"));
}

#[test]
fn a_soft_invalidation_serves_the_old_value_while_one_caller_reloads() {
    let (_server, mut client) = start(&[]);
    client.put("k old");
    let earlier = client.ask("k FORCE").is(Refresh).number;
    assert!(client.invalidate("k STALE 1m"));
    let token = client.ask("k").has(Refresh, "old").number;
    assert!(!client.fill("k", earlier, "loaded before the write"));
    client.ask("k").has(Stale, "old");
    assert!(client.fill("k", token, "new"));
    client.ask("k").has(Hit, "new");
}

#[test]
fn repeating_a_soft_invalidation_shortens_the_window_but_never_lengthens_it() {
    let (_server, mut client) = start(&[]);
    client.put("k old EX 36000");
    client.invalidate("k STALE 1h");
    let deadline = client.run("PEXPIRETIME k");
    client.invalidate("k STALE 2h");
    assert_eq!(client.run("PEXPIRETIME k"), deadline);
    assert_counts_down_from(client.pttl("k"), HOUR);
    client.invalidate("k STALE 10ms");
    outlast(10);
    client.lock("k");
}

#[test]
fn a_soft_invalidation_drops_a_null_marker_and_creates_nothing() {
    let (_server, mut client) = start(&[]);
    client.put_null("k");
    assert!(client.invalidate("k STALE 1h"));
    assert!(!client.invalidate("missing STALE 1h"));
    assert_eq!(client.run("DBSIZE").int(), 0);
}

#[test]
fn a_stale_window_of_zero_is_a_plain_invalidation() {
    let (_server, mut client) = start(&[]);
    client.put("k old");
    assert!(client.invalidate("k STALE 0"));
    client.lock("k");
}

#[test]
fn putting_replaces_whatever_the_cache_held() {
    let (_server, mut client) = start(&["* JITTER 0"]);
    client.put_null("null");
    client.put_stale("stale");
    client.lock("loading");
    client.run("SET plain v").ok();
    for key in ["null", "stale", "loading", "plain", "new"] {
        client.put(&format!("{key} warm EX 600"));
        client.ask(key).has(Hit, "warm");
        assert_counts_down_from(client.pttl(key), 600_000);
    }
}

#[test]
fn a_key_of_another_type_is_never_destroyed() {
    let (_server, mut client) = start(&[]);
    client.run("RPUSH k precious").int();
    for write in [
        "PUT k v",
        "INVALIDATE k",
        "INVALIDATE k STALE 1s",
        "SET k 1 v",
        "UNLOCK k 1",
    ] {
        client.run(format!("CACHE.{write}"));
        assert_eq!(client.run("LLEN k").int(), 1, "{write}");
    }
}

#[test]
fn a_value_of_any_length_reads_back_and_costs_little_more_than_a_string() {
    let (_server, mut client) = start(&["* STALE 1d"]);
    for length in (0..600).chain(1010..1030).chain([4096, 65_536]) {
        let value: Vec<u8> = (0..length).map(|at| (at * 7 + length) as u8).collect();
        client.run(("CACHE.PUT a", &value[..])).ok();
        client.run(("SET b", &value[..], "EX", 300)).ok();
        client.run("COPY a c REPLACE").int();
        client.ask("c").has(Hit, &value[..]);
        let [entry, string] = ["a", "b"].map(|key| client.run(("MEMORY USAGE", key)).int());
        assert!(entry <= string + 48, "{length}: {entry} against {string}");
    }
}
