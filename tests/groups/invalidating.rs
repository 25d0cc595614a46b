//! Which entries an invalidation covers.

use crate::scene;
use crate::support::*;

#[test]
fn each_invalidation_covers_its_group_and_nothing_else() {
    let server = options().start();
    scene::store(&server);
    scene::invalidate(&server);
    scene::assert_carries_on(&server);
}

#[test]
fn every_way_to_read_takes_an_invalidated_entry_for_missing() {
    for_each_invalidation(|_, client, invalidation| {
        for n in 1..=6 {
            client.put_tagged(&format!("page:{n}"));
        }
        client.ok(invalidation);
        client.peek("page:1").is(Miss);
        client.ask("page:2").lock();
        client.ask("page:3 FORCE").lock();
        client.ask_many("page:4")[0].lock();
        assert!(matches!(
            &*client.explain("page:5").text("entry"),
            "none" | "empty"
        ));
        assert!(!client.invalidate("page:6"));
    });
}

#[test]
fn nothing_that_touches_an_invalidated_key_revives_it() {
    for_each_invalidation(|_, client, invalidation| {
        for touch in [
            "CACHE.INVALIDATE page:1 STALE 1h",
            "PERSIST page:1",
            "EXPIRE page:1 100000",
            "CACHE.GUARD page:* RESET STALE 1h",
            "CACHE.GETORLOCK page:1",
            "CACHE.UNGUARD page:*",
        ] {
            client.put_tagged("page:1");
            client.ok(invalidation);
            assert!(!client.run(touch).is_error());
            assert_eq!(client.peek("page:1").status, Miss, "after {touch}");
        }
    });
}

#[test]
fn order_counts_within_one_millisecond() {
    for_each_invalidation(|_, client, invalidation| {
        let (put, get) = ("CACHE.PUT page:1 v TAG tea", "CACHE.GET page:1");
        let replies = client.atomically([put, get, invalidation, get].repeat(500));
        for round in replies.chunks(4) {
            assert_eq!([1, 3].map(|at| round[at].triple().status), [Hit, Miss]);
        }
    });
}

#[test]
fn any_one_of_an_entrys_tags_invalidates_it() {
    let (_server, mut client) = serve();
    for tag in ["t0", "t499", "t999"] {
        client.put(&format!("k v {}", tags("t", 1000)));
        client.ok("CACHE.INVALIDATETAG t1000 TAG T0 TAG t");
        client.peek("k").has(Hit, "v");
        client.ok(("CACHE.INVALIDATETAG other TAG", tag, "TAG", "another"));
        client.peek("k").is(Miss);
    }
}

#[test]
fn a_new_value_has_only_its_own_tags() {
    let (_server, mut client) = serve();
    for key in ["put", "refreshed"] {
        client.put_tagged(key);
    }
    client.put("put new TAG coffee");
    let token = client.ask("refreshed FORCE").is(Refresh).number;
    assert!(client.fill("refreshed", token, "new"));
    client.ok(BY_TAG);
    assert_eq!(statuses(&client.ask_many("put refreshed")), [Hit, Hit]);
    client.ok(ALL_TAGGED);
    assert_eq!(statuses(&client.ask_many("put refreshed")), [Lock, Hit]);
}

#[test]
fn a_value_keeps_its_tags_through_a_failed_refresh_and_a_stale_window() {
    let (_server, mut client) = serve();
    client.put_tagged("k");
    assert!(client.invalidate("k STALE 1h"));
    let token = client.ask("k").has(Refresh, "old").number;
    assert!(client.unlock("k", token));
    client.ok(BY_TAG);
    client.ask("k").lock();
}

#[test]
fn a_pattern_covers_every_key_that_it_matches_whichever_guard_has_it() {
    let keys = ["page:1", "page:top:1", "page:1:en", "menu:en", "pages:1"];
    for (pattern, expected) in [
        ("page:*", [Miss, Miss, Miss, Hit, Hit]),
        ("page:top:*", [Hit, Miss, Hit, Hit, Hit]),
        ("*:en", [Hit, Hit, Miss, Miss, Hit]),
        ("*", [Miss; 5]),
    ] {
        let (_server, mut client) = start_with(options(), &["page:top:* TTL 1h", "*:en TTL 1h"]);
        keys.iter().for_each(|key| client.put(&format!("{key} v")));
        client.ok(("CACHE.INVALIDATEALL", pattern));
        client.guard("page:1* TTL 1h");
        assert_eq!(
            keys.map(|key| client.peek(key).status),
            expected,
            "{pattern}"
        );
    }
}

#[test]
fn an_invalidation_scans_nothing_and_tells_no_filter() {
    for_each_invalidation(|_, client, invalidation| {
        client.guard("page:* FILTER ids VERIFY 0");
        client.ok("BF.RESERVE ids 1e-15 100");
        client.put_tagged("page:1");
        client.ok("BF.SEAL ids");
        client.ok(invalidation);
        assert_eq!(client.run("DBSIZE").int(), 2);
        assert_eq!(
            statuses(&client.ask_many("page:1 page:tea")),
            [Lock, Absent]
        );
        assert_eq!(client.explain("page:1").text("filter_state"), "sealed");
    });
}

#[test]
fn invalidations_and_their_tags_are_counted() {
    let (_server, mut client) = serve();
    for invalidation in [BY_TAG, BY_TAG, "CACHE.INVALIDATETAG milk", BY_PATTERN] {
        client.ok(invalidation);
    }
    assert_eq!(client.stat("invalidations"), 4);
    assert_eq!(client.stat("stamped_tags"), 2);
}
