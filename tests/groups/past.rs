//! `SNAPSHOT` and `SETTLE`, for loaders that may read a row as it was before an invalidation.
//!
//! A start counts as an invalidation of everything, so most tests let some time pass first.

use std::time::Instant;

use cacheguard_soak::promote;

use crate::support::*;

const OF_PAGE_1: [&str; 5] = [
    "CACHE.INVALIDATE page:1",
    "CACHE.INVALIDATE page:1 STALE 1h",
    BY_TAG,
    BY_PATTERN,
    ALL_TAGGED,
];

/// As a client would measure it, once it has the lease.
fn snapshot_since(began: Instant) -> String {
    format!("SNAPSHOT {}ms", began.elapsed().as_millis() + 1)
}

/// For each invalidation, a server whose start lies this many milliseconds back.
fn servers_aged(millis: u64, guards: &[&str]) -> [(Server, Client, &'static str); 5] {
    let servers = OF_PAGE_1.map(|invalidation| {
        let (server, client) = start_with(options(), guards);
        (server, client, invalidation)
    });
    outlast(millis);
    servers
}

#[test]
fn a_row_from_a_snapshot_older_than_an_invalidation_is_refused() {
    for (_server, mut client, invalidation) in servers_aged(100, &[]) {
        for fill in ["CACHE.SET page:1 $ old", "CACHE.SETNULL page:1 $"] {
            let began = Instant::now();
            assert!(!client.run(invalidation).is_error());
            let fill = fill.replace('$', &client.lock("page:1").to_string());
            let fill = format!("{fill} TAG tea {}", snapshot_since(began));
            assert!(!client.yes_or_no(fill), "{invalidation}");
            client.peek("page:1").is(Miss);
        }
    }
}

#[test]
fn a_row_from_a_snapshot_newer_than_its_last_invalidation_lands() {
    for (_server, mut client, invalidation) in servers_aged(0, &["other:* TTL 1h"]) {
        assert!(!client.run(invalidation).is_error());
        outlast(30);
        client.invalidate("page:2");
        client.ok("CACHE.INVALIDATETAG coffee");
        client.ok("CACHE.INVALIDATEALL other:*");
        let token = client.lock("page:1");
        assert!(
            client.fill_with("page:1", token, "new TAG tea SNAPSHOT 25ms"),
            "{invalidation}"
        );
        client.ask("page:1").has(Hit, "new");
    }
}

#[test]
fn a_snapshots_age_counts_back_from_the_lease_however_long_the_load_takes() {
    let (_server, mut client) = serve();
    outlast(100);
    let began = Instant::now();
    client.invalidate("k");
    let (token, snapshot) = (client.lock("k"), snapshot_since(began));
    outlast(100);
    assert!(!client.fill_with("k", token, &format!("old {snapshot}")));
}

#[test]
fn a_row_from_an_old_snapshot_goes_to_no_waiter_that_came_after_the_invalidation() {
    for (server, mut client, invalidation) in servers_aged(100, &[]) {
        let began = Instant::now();
        assert!(!client.run(invalidation).is_error());
        let token = client.lock("page:1");
        let [mut loader, mut waiter] = block(&server, ["page:1"; 2]);
        assert!(client.unlock("page:1", token));
        let token = loader.recv().triple().lock();
        let fill = format!("old TAG tea {}", snapshot_since(began));
        assert!(!loader.fill_with("page:1", token, &fill), "{invalidation}");
        waiter.recv().triple().lock();
    }
}

#[test]
fn a_node_refuses_a_snapshot_from_before_its_start_or_promotion() {
    let (primary, mut client) = serve();
    let token = client.lock("k");
    assert!(!client.fill_with("k", token, "old SNAPSHOT 1h"));

    let replica = primary.replica();
    outlast(100);
    let (began, mut client) = (Instant::now(), replica.client());
    promote(&replica);
    let token = client.lock("k");
    assert!(!client.fill_with("k", token, &format!("old {}", snapshot_since(began))));
}

#[test]
fn an_invalidation_that_a_flood_or_a_flush_has_buried_still_refuses_a_snapshot() {
    let burials: [fn(&mut Client); 2] = [
        |client| client.flood("CACHE.INVALIDATE", "other:", 200_000),
        |client| client.ok("FLUSHALL"),
    ];
    for bury in burials {
        let (_server, mut client) = start_with(options().config("maxmemory 4mb"), &[]);
        outlast(100);
        let began = Instant::now();
        client.invalidate("k");
        bury(&mut client);
        let token = client.lock("k");
        assert!(!client.fill_with("k", token, &format!("old {}", snapshot_since(began))));
        assert!(client.info("memory").int("used_memory") < 4 << 20);
    }
}

#[test]
fn what_is_loaded_while_a_write_settles_lives_until_that_is_over() {
    const SETTLE: u64 = 500;
    let mut servers = servers_aged(SETTLE, &["page:* SETTLE 500ms STALE 1h"]);
    for (_, client, invalidation) in &mut servers {
        let token = client.lock("page:1");
        assert!(client.fill_with("page:1", token, "calm TAG tea"));
        assert_counts_down_from(client.explain("page:1").int("ttl_ms"), 10 * HOUR);

        let replies = client.atomically([*invalidation, "CACHE.GETORLOCK page:1"]);
        // On a busy machine this may come too late to be stored at all.
        client.fill_with(
            "page:1",
            replies[1].triple().token().unwrap(),
            "lagging EX 7200 TAG tea",
        );
    }
    outlast(SETTLE);
    for (_, client, invalidation) in &mut servers {
        assert_ne!(
            client.peek("page:1").value.as_deref(),
            Some(&b"lagging"[..]),
            "{invalidation}"
        );
        let token = client.ask("page:1").token().unwrap();
        assert!(client.fill_with("page:1", token, "settled TAG tea"));
        assert_counts_down_from(client.explain("page:1").int("ttl_ms"), 10 * HOUR);
    }
}

#[test]
fn values_and_null_markers_are_served_while_a_start_settles() {
    let (server, mut client) = start_with(options(), &["page:* SETTLE 1h STALE 5h"]);
    let replica = server.replica();
    let token = client.lock("page:1");
    assert!(client.fill("page:1", token, "v"));
    client.put_null("page:2");
    replica.sync_with(&server);
    for mut node in [client, replica.client()] {
        for (key, status) in [("page:1", Hit), ("page:2", Null)] {
            node.peek(key).is(status);
            assert_counts_down_from(node.pttl(key), HOUR);
        }
    }
}

#[test]
fn another_keys_invalidation_does_not_unsettle_a_load() {
    let (_server, mut client) = start_with(options(), &["page:* SETTLE 100ms"]);
    outlast(100);
    client.invalidate("page:2");
    client.ok("CACHE.INVALIDATETAG coffee");
    let token = client.lock("page:1");
    assert!(client.fill_with("page:1", token, "v TAG tea"));
    assert_counts_down_from(client.pttl("page:1"), 10 * HOUR);
}

#[test]
fn a_fill_that_comes_after_its_time_to_settle_is_refused() {
    let (_server, mut client) = start_with(options(), &["page:* SETTLE 300ms"]);
    outlast(300);
    let replies = client.atomically(["CACHE.INVALIDATE page:1", "CACHE.GETORLOCK page:1"]);
    outlast(300);
    assert!(!client.fill("page:1", replies[1].triple().lock(), "lagging"));
    client.ask("page:1").lock();
}
