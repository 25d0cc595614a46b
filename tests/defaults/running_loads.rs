//! `CACHE.LOADS` shows who holds the seats, and `CACHE.REVOKE` frees them.

use crate::cache_support::*;
use crate::filter_support::assert_error;

fn loads(client: &mut Client, args: &str) -> Vec<Fields> {
    let reply = client.run(format!("CACHE.LOADS {args}"));
    reply.array().iter().map(Reply::fields).collect()
}

fn keys(client: &mut Client, args: &str) -> Vec<String> {
    let loads = loads(client, args);
    loads.iter().map(|load| load.text("key")).collect()
}

#[test]
fn a_load_is_listed_with_its_age_its_client_and_its_waiters() {
    let (server, mut client) = start(&[]);
    client.run("CLIENT SETNAME web").ok();
    let id = client.run("CLIENT ID").int();
    let token = client.lock("k");
    let _waiters = block(&server, ["k"; 2]);
    outlast(20);
    for mut observer in [server.client(), server.client3()] {
        let [load] = &loads(&mut observer, "")[..] else {
            panic!("one load runs");
        };
        assert_eq!((load.text("key"), load.int("waiters")), ("k".into(), 2));
        assert!((20..60_000).contains(&load.int("age_ms")), "{load:?}");
        let holder = format!("id={id} name=web addr=127.0.0.1:");
        assert!(load.text("client").starts_with(&holder), "{load:?}");
    }
    assert!(client.fill("k", token, "v"));
    assert_eq!(loads(&mut client, ""), []);
}

#[test]
fn the_list_is_oldest_first_for_one_guard_or_all_and_as_long_as_asked() {
    let (_server, mut client) = start(&["* MAXLOADS 0", "a:*"]);
    for key in ["b:9", "a:2", "b:1", "a:1"] {
        client.lock(key);
        outlast(1);
    }
    assert_eq!(keys(&mut client, ""), ["b:9", "a:2", "b:1", "a:1"]);
    assert_eq!(keys(&mut client, "a:*"), ["a:2", "a:1"]);
    assert_eq!(keys(&mut client, "COUNT 3"), ["b:9", "a:2", "b:1"]);
    assert_eq!(keys(&mut client, "a:* COUNT 1"), ["a:2"]);
    client.pipeline((0..200).map(|id| ("CACHE.GETORLOCK", id)));
    assert_eq!(keys(&mut client, "").len(), 100);
}

#[test]
fn any_bytes_are_listed_as_they_are() {
    let (_server, mut client) = start(&[]);
    client.run(("CACHE.GETORLOCK", HOSTILE)).triple().lock();
    assert_eq!(loads(&mut client, "")[0].reply("key").bytes(), HOSTILE);
}

#[test]
fn a_user_sees_only_their_own_keys() {
    let (_server, mut client) = start(&[]);
    client.lock("theirs:1");
    client.lock("own:1");
    client.run("ACL SETUSER app on nopass ~own:* +@all").ok();
    client.run("AUTH app any").ok();
    assert_eq!(keys(&mut client, "COUNT 1"), ["own:1"]);
}

#[test]
fn the_seats_of_a_client_that_died_are_shown_and_can_be_freed() {
    let (server, mut client) = start(&["* MAXLOADS 2"]);
    let mut dying = server.client();
    let token = dying.lock("a");
    dying.lock("b");
    drop(dying);
    let [mut for_the_key, mut for_a_seat] = block(&server, ["b", "c"]);
    assert_eq!(keys(&mut client, "").len(), 2);
    assert_eq!(client.run("CACHE.REVOKE *").int(), 2);
    for_the_key.recv().triple().lock();
    for_a_seat.recv().triple().lock();
    assert!(!client.fill("a", token, "late"));
    assert!(!client.exists("a"));
}

#[test]
fn revoking_keeps_to_its_guard_and_its_age_and_leaves_old_values() {
    let (_server, mut client) = start(&["a:*"]);
    client.put_stale("a:1");
    let revoked = client.ask("a:1").is(Refresh).number;
    let spared = client.lock("b:1");
    assert_eq!(client.run("CACHE.REVOKE a:* OLDER 1h").int(), 0);
    outlast(10);
    assert_eq!(client.run("CACHE.REVOKE a:* OLDER 10ms").int(), 1);
    assert!(!client.fill("a:1", revoked, "late"));
    client.peek("a:1").has(Stale, "old");
    assert!(client.fill("b:1", spared, "v"));
    client.await_drained();
}

#[test]
fn a_mistake_is_named_and_revokes_nothing() {
    let (_server, mut client) = start(&[]);
    client.lock("k");
    for (command, cause) in [
        ("CACHE.REVOKE", "wrong number of arguments"),
        ("CACHE.REVOKE typo:*", "typo:*"),
        ("CACHE.REVOKE * OLDER 5", "OLDER"),
        ("CACHE.LOADS typo:*", "typo:*"),
        ("CACHE.LOADS * COUNT many", "COUNT"),
    ] {
        assert_error(client.run(command), cause);
    }
    assert_eq!(client.stat("loads_running"), 1);
}
