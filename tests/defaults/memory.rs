//! Whatever the module adds to memory under attack is bounded, and goes before real values do.

use crate::cache_support::*;
use crate::filter_support::{Filters, ids, named};
use crate::shop::Shop;
use crate::support::needs;

fn limited_to(maxmemory: &str, policy: &str) -> Options {
    // The latency histograms take 24 KB for each command on its first use.
    Server::with().config(format!(
        "maxmemory {maxmemory}\nmaxmemory-policy {policy}\nlatency-tracking no"
    ))
}

fn store(client: &mut Client, keys: &[String], bytes: usize) {
    let value = "x".repeat(bytes);
    for keys in keys.chunks(50) {
        let puts = keys.iter().map(|key| ("CACHE.PUT", key, &value));
        client.pipeline(puts).iter().for_each(Reply::ok);
    }
}

fn left_of(client: &mut Client, keys: &[String]) -> usize {
    let left = |keys| client.run(("EXISTS", keys)).int() as usize;
    keys.chunks(100).map(left).sum()
}

fn used(client: &mut Client) -> i64 {
    client.info("memory").int("used_memory")
}

#[test]
fn a_crowd_that_waits_for_one_key_evicts_nothing() {
    let (server, mut client) = start_with(limited_to("0", "allkeys-lru"), &[]);
    store(&mut client, &named("k:", 0..9000), 1000);
    let mut crowd = crowd(&server, ["PING"; 1000]);
    crowd.iter_mut().for_each(|it| drop(it.recv()));
    // The connections themselves are not the module's doing, so they get their room.
    let limit = used(&mut client) * 3 / 2;
    client.run(("CONFIG SET maxmemory", limit)).ok();

    let token = client.lock("cold");
    for caller in &mut crowd {
        caller.send("CACHE.GETORLOCK cold WAIT 1h");
    }
    eventually("everyone waits or is told to", || {
        let all_there = client.stat("waiters") + client.stat("wait") == 1000;
        assert_eq!(client.info("stats").int("evicted_keys"), 0);
        all_there
    });
    assert!(client.fill("cold", token, "v"));
    let replies: Vec<_> = crowd.iter_mut().map(|it| it.recv().triple()).collect();
    assert!(count(&replies, Hit) >= 20 && count(&replies, Wait) > 0);
    assert_eq!(client.stat("lock"), 1);
}

/// Gives null markers to ids that would fill the server twice over, each read this often.
fn flood_beside_values(policy: &str, reads: usize) -> Shop {
    let mut shop = Shop::on(limited_to("4mb", policy).start());
    let values = named("k:", 0..5000);
    store(&mut shop.client, &values, 100);
    for keys in named("made-up:", 0..40_000).chunks(100) {
        (0..reads).for_each(|_| drop(shop.read(keys)));
    }
    let left = left_of(&mut shop.client, &values);
    assert!(left >= 4500, "{policy}: {left} of 5000 values are left");
    shop
}

#[test]
fn null_markers_are_evicted_before_values_under_lru() {
    flood_beside_values("volatile-lru", 1);
}

#[test]
fn null_markers_are_evicted_before_values_under_lfu() {
    flood_beside_values("allkeys-lfu", 1);
}

#[test]
fn null_markers_that_were_read_are_evicted_before_values_too() {
    flood_beside_values("allkeys-lru", 2);
    flood_beside_values("volatile-lfu", 2);
}

#[test]
fn null_markers_take_a_bounded_share_under_random_eviction() {
    flood_beside_values("allkeys-random", 1);
}

#[test]
fn null_markers_leave_room_for_values_without_eviction() {
    let mut shop = flood_beside_values("noeviction", 1);
    store(&mut shop.client, &named("more:", 0..1000), 100);
}

#[test]
fn loads_land_in_a_full_cache_that_evicts_by_expiry() {
    let server = limited_to("4mb", "volatile-ttl").start();
    let mut client = server.client();
    client.run("CACHE.PUT refreshed old EX 20").ok();
    let mut keys = named("cold:", 0..20);
    keys.push("refreshed".into());
    let lease = |key: &String| client.ask(&format!("{key} FORCE")).token().unwrap();
    let tokens: Vec<_> = keys.iter().map(lease).collect();
    store(&mut client, &named("k:", 0..10_000), 1000);
    assert!(client.info("stats").int("evicted_keys") > 5000);
    for (key, token) in keys.iter().zip(tokens) {
        assert!(client.fill(key, token, "v"), "{key}");
        assert!(client.pttl(key) <= 300_000);
    }
}

#[test]
fn a_lease_that_ends_without_a_fill_leaves_no_far_expiry() {
    let (_server, mut client) = start_with(limited_to("64mb", "volatile-ttl"), &["* GRACE 1ms"]);
    client.put("refreshed old EX 100");
    let token = client.ask("refreshed FORCE").is(Refresh).number;
    assert!(client.unlock("refreshed", token));
    assert!((1..=100_000).contains(&client.pttl("refreshed")));
    client.lock("abandoned LEASE 1ms");
    eventually("the empty entry is gone", || !client.exists("abandoned"));
}

#[test]
fn tokens_that_never_come_back_stay_within_a_quarter_of_maxmemory() {
    for prefix in ["k:".into(), "k".repeat(1000)] {
        let (_server, mut client) = start_with(limited_to("32mb", "noeviction"), &["* MAXLOADS 0"]);
        let before = used(&mut client);
        let refused = (0..1000).any(|batch| {
            let keys = named(&prefix, batch * 100..(batch + 1) * 100);
            let replies = client.pipeline(keys.iter().map(|key| ("CACHE.GETORLOCK", key)));
            replies[99].triple().status == Limited
        });
        let taken = used(&mut client) - before;
        assert!(refused && taken <= 8 << 20, "{taken} bytes");
    }
}

#[test]
fn the_tokens_of_a_client_that_left_are_all_given_up() {
    let (server, mut client) = start(&["* MAXLOADS 0 LEASE 1ms GRACE 1h"]);
    let mut leaving = server.client();
    for keys in named("k:", 0..20_000).chunks(1000) {
        leaving.pipeline(keys.iter().map(|key| ("CACHE.GETORLOCK", key)));
    }
    assert_eq!(client.stat("loads_running"), 20_000);
    drop(leaving);
    eventually("no load runs", || client.stat("loads_running") == 0);
}

#[needs(lrm_eviction)]
#[test]
fn a_filter_in_use_stays_warm_where_eviction_goes_by_the_last_change() {
    let (_server, mut client) = start_with(limited_to("64mb", "allkeys-lrm"), &["k:* FILTER ids"]);
    client.sealed("ids", &ids(0..10));
    client.put("k:1 v");
    eventually("the value has aged", || {
        client.run("OBJECT IDLETIME k:1").int() >= 2
    });
    client.ask("k:1").is(Hit);
    let ages = client.atomically(["OBJECT IDLETIME k:1", "OBJECT IDLETIME ids"]);
    assert!(ages[0].int() - ages[1].int() >= 2, "{ages:?}");
}
