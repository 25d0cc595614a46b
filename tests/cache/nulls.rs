//! `CACHE.NULLS`, and rechecking what it hands out.

use crate::support::*;

fn nulls(client: &mut Client, args: &str) -> Vec<String> {
    let mut keys: Vec<String> = client.run(format!("CACHE.NULLS {args}")).parse();
    keys.sort();
    keys
}

fn put_and_read_nulls(client: &mut Client, keys: &[impl AsRef<str>]) {
    for key in keys {
        client.put_null(key.as_ref());
        client.ask(key.as_ref()).is(Null);
    }
}

#[test]
fn only_markers_read_since_they_were_stored_or_handed_out_are_listed() {
    let (_server, mut client) = start(&["k:* NULLTTL 1h"]);
    client.put_null("k:unread");
    put_and_read_nulls(&mut client, &["k:once", "k:often", "unguarded"]);
    client.ask_many("k:often k:often");
    assert_eq!(nulls(&mut client, "k:*"), ["k:often", "k:once"]);
    assert!(nulls(&mut client, "k:*").is_empty());
    client.ask_many("k:once");
    assert_eq!(nulls(&mut client, "k:*"), ["k:once"]);
    assert_eq!(nulls(&mut client, "*"), ["unguarded"]);
}

#[test]
fn a_job_finds_a_row_that_was_inserted_without_an_invalidation() {
    let (_server, mut client) = start(&["k:* NULLTTL 1h"]);
    put_and_read_nulls(&mut client, &["k:inserted", "k:missing"]);
    assert_eq!(nulls(&mut client, "k:*").len(), 2);
    let token = client.lock("k:inserted FORCE");
    assert!(client.fill("k:inserted", token, "row"));
    let token = client.lock("k:missing FORCE");
    assert!(client.fill_null("k:missing", token));
    assert!(nulls(&mut client, "k:*").is_empty(), "a recheck is no read");
    client.ask("k:inserted").has(Hit, "row");
    client.ask("k:missing").is(Null);
    assert_eq!(nulls(&mut client, "k:*"), ["k:missing"]);
}

#[test]
fn keys_come_a_hundred_at_a_time_or_as_many_as_asked() {
    let (_server, mut client) = start(&["k:* NULLTTL 1h"]);
    let keys: Vec<_> = (100..250).map(|id| format!("k:{id}")).collect();
    put_and_read_nulls(&mut client, &keys);
    assert_eq!(client.stat("listed_nulls"), 150);
    let pages = ["k:*", "k:* count 7", "k:* COUNT 1000"].map(|args| nulls(&mut client, args));
    assert_eq!(pages.each_ref().map(Vec::len), [100, 7, 43]);
    let mut handed_out = pages.concat();
    handed_out.sort();
    assert_eq!(handed_out, keys);
    assert_eq!(client.stat("listed_nulls"), 0);
}

#[test]
fn a_key_that_no_longer_holds_a_marker_is_not_handed_out() {
    let (_server, mut client) = start(&["k:* NULLTTL 1h"]);
    put_and_read_nulls(
        &mut client,
        &["k:deleted", "k:filled", "k:invalidated", "k:kept"],
    );
    client.run("DEL k:deleted");
    client.put("k:filled v");
    client.invalidate("k:invalidated");
    assert_eq!(nulls(&mut client, "k:*"), ["k:kept"]);
}

#[test]
fn each_logical_database_gets_its_own_keys() {
    let (server, mut client) = start(&["k:* NULLTTL 1h"]);
    let mut elsewhere = server.client();
    elsewhere.run("SELECT 1").ok();
    put_and_read_nulls(&mut client, &["k:here"]);
    put_and_read_nulls(&mut elsewhere, &["k:there"]);
    assert_eq!(nulls(&mut elsewhere, "k:*"), ["k:there"]);
    assert_eq!(nulls(&mut client, "k:*"), ["k:here"]);
}

#[test]
fn the_list_drains_when_no_job_asks_for_it() {
    let (_server, mut client) = start(&["k:* NULLTTL 1h", "brief:* NULLTTL 200ms"]);
    put_and_read_nulls(&mut client, &["k:flushed"]);
    eventually("a brief marker is read in time", || {
        client.run("DEL brief:1");
        client.put_null("brief:1");
        client.peek("brief:1").status == Null
    });
    eventually("it is unlisted", || client.stat("listed_nulls") == 1);
    client.run("FLUSHALL").ok();
    eventually("the list is empty", || client.stat("listed_nulls") == 0);
}

#[test]
fn a_marker_is_listed_again_after_its_list_has_changed() {
    let (_server, mut client) = start(&["* NULLTTL 1h"]);
    put_and_read_nulls(&mut client, &["k:1"]);
    for (changes, guard) in [
        (["CACHE.GUARD k:*"].as_slice(), "k:*"),
        (&["SWAPDB 0 1", "SWAPDB 0 1"], "k:*"),
        (&["CACHE.UNGUARD k:*"], "*"),
    ] {
        client.pipeline(changes.iter().copied());
        client.ask("k:1").is(Null);
        assert_eq!(nulls(&mut client, guard), ["k:1"], "{changes:?}");
        client.ask("k:1").is(Null);
    }
}
