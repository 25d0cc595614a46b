//! Callers who can be served an old value give way to a failing database and to cold loads.

use std::time::Instant;

use crate::cache_support::*;
use crate::filter_support::named;

fn with_stale_keys(guard: &str) -> (Server, Client, Vec<String>) {
    let (server, mut client) = start(&[guard, "other:*"]);
    let keys = named("k:", 0..500);
    keys.iter().for_each(|key| client.put_stale(key));
    (server, client, keys)
}

/// Asserts that everyone gets the old value, and gives the refreshes with their tokens.
fn read<'a>(client: &mut Client, keys: &'a [String]) -> Vec<(&'a String, i64)> {
    let replies = client.pipeline(keys.iter().map(|key| ("CACHE.GETORLOCK", key)));
    let refresh = |(key, reply): (_, Reply)| {
        let reply = reply.triple();
        assert_eq!(reply.value.as_deref(), Some(&b"old"[..]), "{reply:?}");
        Some((key, reply.token()?))
    };
    keys.iter().zip(replies).filter_map(refresh).collect()
}

/// Reads for a second while every load ends by `fail`, and asserts that few are tried.
fn outage(client: &mut Client, keys: &[String], fail: impl Fn(&mut Client, &str, i64)) {
    let (start, mut tried) = (Instant::now(), 0);
    for keys in keys.chunks(20).cycle().take(100) {
        for (key, token) in read(client, keys) {
            tried += 1;
            fail(client, key, token);
        }
        outlast(8);
    }
    // Under 300 in ten seconds.
    let allowed = 100.0 + 20.0 * start.elapsed().as_secs_f64();
    assert!(f64::from(tried) < allowed, "{tried} queries of {allowed}");
}

fn hand_back(client: &mut Client, key: &str, token: i64) {
    assert!(client.unlock(key, token));
}

#[test]
fn while_loads_fail_refreshes_trickle_and_one_success_ends_that() {
    let (_server, mut client, keys) = with_stale_keys("k:*");
    outage(&mut client, &keys, hand_back);
    let trickle = (0..200).find_map(|_| {
        outlast(8);
        read(&mut client, &keys[..1]).pop()
    });
    let (key, token) = trickle.expect("a refresh within two seconds");
    assert!(client.fill(key, token, "new"));
    assert_eq!(read(&mut client, &keys[1..51]).len(), 50);
}

#[test]
fn failures_with_a_back_off_count_too() {
    let (_server, mut client, keys) = with_stale_keys("k:*");
    outage(&mut client, &keys, |client, key, token| {
        client.back_off(key, token, "100ms");
    });
}

#[test]
fn leases_that_lapse_count_too() {
    let (_server, mut client, keys) = with_stale_keys("k:* LEASE 1ms GRACE 1ms");
    outage(&mut client, &keys, |_, _, _| {});
}

#[test]
fn failures_hold_back_neither_cold_loads_nor_other_guards() {
    let (_server, mut client, keys) = with_stale_keys("k:*");
    outage(&mut client, &keys, hand_back);
    for key in named("k:cold", 0..200) {
        let token = client.lock(&key);
        hand_back(&mut client, &key, token);
    }
    let others = named("other:", 0..50);
    others.iter().for_each(|key| client.put_stale(key));
    assert_eq!(read(&mut client, &others).len(), 50);
}

#[test]
fn one_failure_holds_back_nothing() {
    let (_server, mut client, keys) = with_stale_keys("k:*");
    let (key, token) = read(&mut client, &keys[..1])[0];
    hand_back(&mut client, key, token);
    assert_eq!(read(&mut client, &keys[..50]).len(), 50);
}

#[test]
fn free_seats_are_left_to_cold_loads_that_poll_for_them() {
    let (_server, mut client, keys) = with_stale_keys("k:* MAXLOADS 20");
    let running = read(&mut client, &keys[..20]);
    // One transaction, so that no time passes in which the cold caller could be forgotten.
    let cold = || ["CACHE.GETORLOCK k:cold".to_owned()];
    let fills = (running.iter()).map(|(key, token)| format!("CACHE.SET {key} {token} new"));
    let stale = (keys[20..120].iter()).map(|key| format!("CACHE.GETORLOCK {key}"));
    let replies = client.atomically(cold().into_iter().chain(fills).chain(stale).chain(cold()));
    replies[0].triple().is(Limited);
    replies.last().unwrap().triple().lock();
}
