//! `MAXLOADS` holds without being set, counts every load, and makes nobody wait for themselves.

use crate::cache_support::*;

fn ask_each(client: &mut Client, keys: std::ops::Range<u64>, options: &str) -> Vec<Triple> {
    let asks = keys.map(|id| format!("CACHE.GETORLOCK k:{id} LEASE 1h {options}"));
    client.pipeline(asks).iter().map(Reply::triple).collect()
}

#[test]
fn with_no_guard_cold_keys_load_a_hundred_at_a_time() {
    let server = Server::start();
    let mut client = server.client();
    let replies = ask_each(&mut client, 0..3000, "");
    assert_eq!(
        (count(&replies, Lock), count(&replies, Limited)),
        (100, 2900)
    );
    assert_eq!(client.stat("max_loads"), 100);
    assert!(client.fill("k:0", replies[0].number, "v"));
    assert_eq!(count(&ask_each(&mut client, 100..200, ""), Lock), 1);
}

#[test]
fn the_hundred_are_for_all_guards_together() {
    let (_server, mut client) = start(&["k:1*", "k:2* MAXLOADS 500"]);
    assert_eq!(count(&ask_each(&mut client, 0..3000, ""), Lock), 100);
}

#[test]
fn maxloads_0_lifts_the_limit_also_after_a_restart_and_reset_brings_it_back() {
    let (mut server, mut client) = start(&["* MAXLOADS 0"]);
    client.run("SAVE").ok();
    server.restart();
    let mut client = server.client();
    assert_eq!(count(&ask_each(&mut client, 0..300, ""), Lock), 300);
    client.guard("* RESET");
    assert_eq!(client.stat("max_loads"), 100);
}

#[test]
fn a_pipeline_does_not_wait_for_the_seats_that_it_holds() {
    for guard in ["* MAXLOADS 100", "k:* MAXLOADS 100"] {
        let (_server, mut client) = start(&["* MAXLOADS 0", guard]);
        let replies = ask_each(&mut client, 0..150, "WAIT 1h");
        assert_eq!((count(&replies, Lock), count(&replies, Limited)), (100, 50));
    }
}

#[test]
fn a_connection_waits_for_a_seat_again_once_its_loads_have_ended() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    client.put_null("own");
    let mut other = server.client();
    let token = other.lock("a");
    client.send("CACHE.GETORLOCK b WAIT 1h");
    other.await_blocked(1);
    assert!(other.fill("a", token, "v"));
    client.recv().triple().lock();
}

#[test]
fn loads_count_under_a_guard_that_was_removed_and_set_again() {
    let (_server, mut client) = start(&["k:* MAXLOADS 5"]);
    let running = ask_each(&mut client, 0..5, "");
    client.run("CACHE.UNGUARD k:*").int();
    client.guard("k:* MAXLOADS 5");
    assert_eq!(count(&ask_each(&mut client, 5..10, ""), Limited), 5);
    assert!(client.fill("k:0", running[0].lock(), "v"));
    assert_eq!(count(&ask_each(&mut client, 5..10, ""), Lock), 1);
}

#[test]
fn loads_count_under_a_guard_that_came_after_them() {
    let (_server, mut client) = start(&[]);
    assert_eq!(count(&ask_each(&mut client, 0..5, ""), Lock), 5);
    client.guard("k:* MAXLOADS 5");
    assert_eq!(count(&ask_each(&mut client, 5..10, ""), Limited), 5);
}
