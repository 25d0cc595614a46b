//! An entry cannot get away from an invalidation by changing its name, database or server.

use crate::support::*;

/// A command that moves or copies `page:1` of database 0, and the database and key where it arrives.
const MOVES: [(&str, u8, &str); 8] = [
    ("RENAME page:1 page:2", 0, "page:2"),
    ("RENAME page:1 other:1", 0, "other:1"),
    ("RENAMENX page:1 other:1", 0, "other:1"),
    ("COPY page:1 page:2", 0, "page:2"),
    ("COPY page:1 other:1", 0, "other:1"),
    ("COPY page:1 other:1 DB 1", 1, "other:1"),
    ("MOVE page:1 1", 1, "page:1"),
    ("SWAPDB 0 1", 1, "page:1"),
];

/// Gives a client in the entry's new database.
fn moved_after(invalidation: &str, (command, db, _): (&str, u8, &str)) -> (Server, Client) {
    println!("{invalidation}, then {command}");
    let (server, mut client) = serve();
    client.put_tagged("page:1");
    assert!(!client.run(invalidation).is_error());
    assert!(client.run(command).parse::<bool>());
    client.ok(("SELECT", db));
    (server, client)
}

#[test]
fn an_invalidated_entry_stays_so_wherever_it_goes() {
    for invalidation in INVALIDATIONS {
        for route @ (.., key) in MOVES {
            let (_server, mut client) = moved_after(invalidation, route);
            client.peek(key).is(Miss);
            client.ok("DEBUG RELOAD");
            client.ask(key).lock();
        }
    }
}

#[test]
fn a_stale_entry_gains_no_time_wherever_it_goes() {
    for route @ (.., key) in MOVES {
        let (_server, mut client) = moved_after("CACHE.INVALIDATEALL page:* STALE 1h", route);
        assert!(matches!(client.peek(key).status, Stale | Miss));
        assert!((0..=HOUR).contains(&client.explain(key).int("stale_ms")));
    }
}

#[test]
fn a_good_entry_takes_its_value_and_tags_along() {
    for route @ (.., key) in MOVES {
        let (_server, mut client) = moved_after("PING", route);
        client.peek(key).has(Hit, "old");
        client.ok(BY_TAG);
        client.peek(key).is(Miss);
    }
}

#[test]
fn an_arrival_is_older_than_every_invalidation_that_its_new_place_has_seen() {
    for_each_invalidation(|_, client, invalidation| {
        client.ok(invalidation);
        client.put_tagged("other:1");
        client.put_tagged("other:2");
        let dump = client.dump("other:1");
        client.restore("page:restored", &dump);
        assert!(client.yes_or_no("COPY other:1 page:copied"));
        client.ok("RENAME other:2 page:renamed");
        client.ok("SELECT 1");
        client.put_tagged("page:moved");
        assert!(client.yes_or_no("MOVE page:moved 0"));
        client.ok("SELECT 0");
        let arrivals = client.ask_many("page:restored page:copied page:renamed page:moved");
        assert_eq!(statuses(&arrivals), [Lock; 4]);
        client.peek("other:1").has(Hit, "old");
    });
}

#[test]
fn an_earlier_dump_stays_invalidated_after_a_flush_and_without_its_guard() {
    for_each_invalidation(|_, client, invalidation| {
        client.put_tagged("page:1");
        let dump = client.dump("page:1");
        client.ok(invalidation);
        for command in ["PING", "FLUSHDB", "FLUSHALL", "CACHE.UNGUARD page:*"] {
            assert!(!client.run(command).is_error());
            client.restore("page:1", &dump);
            assert_eq!(client.peek("page:1").status, Miss, "after {command}");
        }
    });
}

#[test]
fn an_invalidated_entry_does_not_revive_on_a_server_that_never_heard_of_it() {
    for_each_invalidation(|_, client, invalidation| {
        let (target, mut there) = serve();
        client.put_tagged("page:1");
        client.put_tagged("page:2");
        client.ok(invalidation);
        client.put_tagged("page:3");
        there.restore("page:1", &client.dump("page:1"));
        client.ok(format!(
            "MIGRATE 127.0.0.1 {} page:2 0 30000",
            target.port()
        ));
        there.restore("page:3", &client.dump("page:3"));
        assert_eq!(
            statuses(&there.ask_many("page:1 page:2 page:3")),
            [Lock, Lock, Hit]
        );
    });
}

#[test]
fn an_invalidation_holds_for_the_callers_database_alone() {
    for_each_invalidation(|server, client, invalidation| {
        let mut elsewhere = server.client();
        elsewhere.ok("SELECT 3");
        client.put_tagged("page:1");
        elsewhere.put_tagged("page:1");
        let token = client.lock("page:2");
        elsewhere.ok(invalidation);
        elsewhere.peek("page:1").is(Miss);
        client.peek("page:1").has(Hit, "old");
        assert!(client.fill_with("page:2", token, "new TAG tea"));
    });
}

#[test]
fn invalidations_stay_with_their_entries_through_two_swaps() {
    for_each_invalidation(|_, client, invalidation| {
        client.put_tagged("page:1");
        client.put("other:1 kept");
        client.ok(invalidation);
        client.ok("SWAPDB 0 1");
        client.ok("SWAPDB 1 2");
        client.ok("SELECT 2");
        client.put_tagged("page:2");
        assert_eq!(
            statuses(&client.ask_many("page:1 other:1 page:2")),
            [Lock, Hit, Hit]
        );
    });
}

#[test]
fn an_invalidated_entry_does_not_revive_when_it_migrates_to_another_database_number() {
    for_each_invalidation(|_, client, invalidation| {
        let (target, mut there) = serve();
        client.put_tagged("page:1");
        client.ok(invalidation);
        client.put_tagged("page:2");
        for key in ["page:1", "page:2"] {
            client.ok(format!("MIGRATE 127.0.0.1 {} {key} 5 30000", target.port()));
        }
        there.ok("SELECT 5");
        assert_eq!(statuses(&there.ask_many("page:1 page:2")), [Lock, Hit]);
    });
}
