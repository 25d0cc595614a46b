//! `MAXLOADS`, `RATE`, `COOLDOWN`, `BACKOFF` and `NESTED`.

use std::time::Instant;

use crate::support::*;

#[test]
fn every_way_of_handing_back_a_token_frees_its_slot() {
    let (_server, mut client) = start(&["k:* MAXLOADS 1"]);
    for (id, finish) in ["SET KEY v", "SETNULL KEY", "UNLOCK KEY"]
        .iter()
        .enumerate()
    {
        let token = client.lock(&format!("k:{id}"));
        client.ask("k:other").is(Limited);
        client.lock(&format!("unguarded:{id}"));
        let finish = finish.replace("KEY", &format!("k:{id} {token}"));
        assert!(client.yes_or_no(format!("CACHE.{finish}")));
    }
    client.lock("k:other");
}

#[test]
fn a_voided_load_keeps_its_slot_until_it_is_handed_back() {
    let (_server, mut client) = start(&["* MAXLOADS 1"]);
    for write in ["CACHE.INVALIDATE k", "DEL k", "SET k v", "FLUSHALL"] {
        let token = client.lock("k");
        client.run(write);
        client.ask("other").is(Limited);
        assert!(!client.fill("k", token, "v"));
        client.run("DEL k");
    }
}

#[test]
fn a_lapsed_load_keeps_its_slot_until_its_connection_is_gone() {
    let (server, mut client) = start(&["* MAXLOADS 1 GRACE 1h"]);
    let mut loader = server.client();
    loader.lock("k LEASE 10ms");
    outlast(10);
    client.ask("k").is(Limited);
    let [mut waiter] = block(&server, ["other"]);
    drop(loader);
    waiter.recv().triple().lock();
}

#[test]
fn a_load_whose_connection_is_gone_keeps_its_slot_until_the_lapse() {
    let (server, mut client) = start(&["* MAXLOADS 1 GRACE 1h"]);
    let began = Instant::now();
    server.client().lock("k LEASE 100ms");
    client.lock("other WAIT 1h");
    assert_lasted(began, 100);
}

#[test]
fn a_hung_load_keeps_its_slot_until_its_grace_is_over() {
    let (server, mut client) = start(&["* MAXLOADS 1 GRACE 100ms"]);
    let began = Instant::now();
    client.lock("k LEASE 20ms");
    server.client().lock("other WAIT 1h");
    assert_lasted(began, 120);
}

#[test]
fn one_key_takes_a_quarter_of_the_slots_but_at_least_two() {
    for (guard, share) in [
        ("k* MAXLOADS 4", 2),
        ("k* MAXLOADS 20", 5),
        ("* MAXLOADS 12", 3),
    ] {
        let (_server, mut client) = start(&[guard]);
        for _ in 0..share {
            client.lock("k");
            client.invalidate("k");
        }
        client.ask("k").is(Limited);
        client.lock("k2");
    }
}

#[test]
fn the_limit_of_the_catch_all_guard_bounds_all_guards_together() {
    let (_server, mut client) = start(&["* MAXLOADS 3", "a:* MAXLOADS 10", "b:* TTL 1m"]);
    for key in ["a:1", "b:1", "c:1"] {
        client.lock(key);
    }
    for key in ["a:2", "b:2", "c:2"] {
        client.ask(key).is(Limited);
    }
}

#[test]
fn a_free_slot_goes_to_the_oldest_waiter_and_not_to_a_newcomer() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    let mut held = ("first", client.lock("first"));
    let keys = ["z", "a", "m", "b"];
    let mut waiters = block(&server, keys);
    for (key, waiter) in keys.into_iter().zip(&mut waiters) {
        let unlock = format!("CACHE.UNLOCK {} {}", held.0, held.1);
        client.pipeline([&unlock, "CACHE.GETORLOCK newcomer"])[1]
            .triple()
            .is(Limited);
        held = (key, waiter.recv().triple().lock());
    }
}

#[test]
fn free_slots_go_round_the_guards() {
    let (server, mut client) = start(&["* MAXLOADS 1", "noisy:* TTL 1m", "quiet:* TTL 1m"]);
    let mut held = ("noisy:0", client.lock("noisy:0"));
    let keys = [
        "noisy:1", "noisy:2", "noisy:3", "noisy:4", "quiet:1", "quiet:2",
    ];
    let mut waiters = block(&server, keys);
    let mut order = Vec::new();
    for _ in 0..4 {
        assert!(client.fill(held.0, held.1, "v"));
        held = eventually_some("a waiter is promoted", || {
            let mut waiters = keys.into_iter().zip(&mut waiters);
            waiters.find_map(|(key, waiter)| Some((key, waiter.poll()?.triple().lock())))
        });
        order.push(held.0);
    }
    assert!(
        order.contains(&"quiet:1") && order.contains(&"quiet:2"),
        "{order:?}"
    );
}

#[test]
fn a_waiter_held_back_by_its_own_guard_does_not_hold_back_others() {
    let (server, mut client) = start(&["* MAXLOADS 2", "a:* MAXLOADS 1"]);
    client.lock("a:1");
    let token = client.lock("b:1");
    let [_stuck, mut other] = block(&server, ["a:2", "b:2"]);
    client.unlock("b:1", token);
    other.recv().triple().lock();
}

#[test]
fn raising_or_removing_a_limit_promotes_waiters() {
    let (server, mut client) = start(&["k:* MAXLOADS 1"]);
    client.lock("k:0");
    let [mut first, mut second] = block(&server, ["k:1", "k:2"]);
    client.guard("k:* MAXLOADS 2");
    first.recv().triple().lock();
    assert_eq!(client.stat("waiters"), 1);
    assert!(client.yes_or_no("CACHE.UNGUARD k:*"));
    second.recv().triple().lock();
}

#[test]
fn a_rate_allows_a_burst_of_a_tenth_and_then_its_pace() {
    for (guard, rate, burst) in [("k:* RATE 50", 50.0, 5), ("* RATE 3", 3.0, 1)] {
        let began = Instant::now();
        let (_server, mut client) = start(&[guard]);
        outlast(200);
        let asked = Instant::now();
        let replies = client.pipeline((0..100).map(|id| format!("CACHE.GETORLOCK k:{id}")));
        let earned = (asked.elapsed().as_secs_f64() * rate).ceil() as usize;
        let replies: Vec<_> = replies.iter().map(Reply::triple).collect();
        let locks = count(&replies, Lock);
        assert!(
            (burst..=burst + earned).contains(&locks),
            "{locks} in {:?}",
            began.elapsed()
        );
        assert_eq!(count(&replies, Limited), 100 - locks);
    }
}

#[test]
fn a_rate_promotes_its_waiters_at_its_pace_with_no_further_traffic() {
    let (server, _client) = start(&["* RATE 100"]);
    let began = Instant::now();
    let calls = (0..40).map(|key| format!("CACHE.GETORLOCK {key} WAIT 1h"));
    for mut waiter in crowd(&server, calls) {
        waiter.recv().triple().lock();
    }
    assert_lasted(began, (40 - 10) * 10);
}

#[test]
fn a_cooldown_spaces_the_leases_of_one_key_across_invalidations() {
    let (_server, mut client) = start(&["k:* COOLDOWN 1h", "brief:* COOLDOWN 100ms"]);
    let token = client.lock("k:1");
    client.fill("k:1", token, "v");
    client.ask("k:1 FORCE").has(Hit, "v");
    client.invalidate("k:1");
    client.ask("k:1").is(Limited);
    client.lock("k:2");

    let began = Instant::now();
    let token = client.lock("brief:1");
    client.fill("brief:1", token, "v");
    client.invalidate("brief:1");
    client.lock("brief:1 WAIT 1h");
    assert_lasted(began, 100);
}

#[test]
fn a_back_off_holds_back_every_lease_on_its_key() {
    let (_server, mut client) = start(&[]);
    let token = client.lock("k");
    client.back_off("k", token, "1h");
    for call in ["k", "k FORCE", "k NESTED"] {
        client.ask(call).is(Limited);
    }
    assert_eq!(client.stat("loads_running"), 0);
    client.lock("other");
}

#[test]
fn the_end_of_a_back_off_promotes_a_waiter_or_removes_the_empty_entry() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let [mut waiter] = block(&server, ["k"]);
    let began = Instant::now();
    client.back_off("k", token, "80ms");
    let token = waiter.recv().triple().lock();
    assert_lasted(began, 80);
    waiter.back_off("k", token, "10ms");
    eventually("the entry is gone", || !client.exists("k"));
    eventually("no key is tracked", || client.stat("tracked_keys") == 0);
}

#[test]
fn a_nested_call_passes_maxloads_but_not_a_lease_or_the_rate() {
    let (_server, mut client) = start(&["* MAXLOADS 1", "paced:* RATE 1"]);
    client.lock("outer");
    client.ask("inner").is(Limited);
    client.lock("inner NESTED");
    client.ask("inner NESTED").is(Wait);
    let replies = client.atomically([
        "CACHE.GETORLOCK paced:1 NESTED",
        "CACHE.GETORLOCK paced:2 NESTED",
    ]);
    assert_eq!(
        [0, 1].map(|index| replies[index].triple().status),
        [Lock, Limited]
    );
}

#[test]
fn a_nested_waiter_is_promoted_past_older_waiters_who_need_a_slot() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    client.lock("outer");
    let token = client.lock("inner NESTED");
    let [_ordinary, mut nested] = block(&server, ["inner", "inner NESTED"]);
    client.unlock("inner", token);
    nested.recv().triple().lock();
}
