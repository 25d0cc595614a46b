//! How long values live: `TTL`, `NULLTTL`, `JITTER`, `EARLY` and `STALE`.

use std::time::Instant;

use crate::support::*;

#[test]
fn the_defaults_are_five_minutes_one_minute_and_a_five_second_lease() {
    let server = Server::start();
    let mut client = server.client();
    let replies = client.atomically(["CACHE.GETORLOCK k", "CACHE.EXPLAIN k", "PTTL k"]);
    assert!((4000..=5000).contains(&replies[1].fields().int("lease_ms")));
    assert!(
        (34_000..=36_000).contains(&replies[2].int()),
        "lease and grace"
    );
    let token = replies[0].triple().lock();
    let replies = client.atomically([
        &format!("CACHE.SETNULL k {token}"),
        "PTTL k",
        "CACHE.PUT k v",
        "PTTL k",
    ]);
    assert!((53_000..=60_000).contains(&replies[1].int()));
    assert!((269_000..=300_000).contains(&replies[3].int()));
}

#[test]
fn a_fill_takes_its_life_from_its_options_or_else_from_the_guard() {
    let (_server, mut client) = start(&["k* TTL 2h NULLTTL 3h JITTER 0"]);
    for (fill, life) in [
        ("SET k TOKEN v", 2 * HOUR),
        ("SET k TOKEN v EX 600", 600_000),
        ("SET k TOKEN v px 900000", 900_000),
        ("SETNULL k TOKEN", 3 * HOUR),
        ("SETNULL k TOKEN ex 600", 600_000),
        ("SETNULL k TOKEN PX 900000", 900_000),
        ("PUT k v", 2 * HOUR),
        ("PUT k v PX 900000", 900_000),
    ] {
        let token = client.lock("k").to_string();
        client.run(format!("CACHE.{}", fill.replace("TOKEN", &token)));
        assert_counts_down_from(client.pttl("k"), life);
        client.run("DEL k");
    }
}

#[test]
fn jitter_spreads_lives_evenly_and_only_ever_shortens_them() {
    let (_server, mut client) = start(&["* JITTER 40 TTL 100h"]);
    for life in ["", "EX 360000"] {
        client.pipeline((0..1000).map(|key| format!("CACHE.PUT {key} v {life}")));
        let mut quarters = [0; 4];
        for left in client.pipeline((0..1000).map(|key| ("PTTL", key))) {
            assert!((60 * HOUR - 60_000..=100 * HOUR).contains(&left.int()));
            quarters[((left.int() - 60 * HOUR - 1) / (10 * HOUR)) as usize] += 1;
        }
        assert!(quarters.iter().all(|&keys| keys > 150), "{quarters:?}");
    }
}

#[test]
fn values_and_null_markers_expire() {
    let (_server, mut client) = start(&["* TTL 20ms NULLTTL 20ms"]);
    client.put("value v");
    client.put_null("null");
    outlast(20);
    for key in ["value", "null"] {
        client.peek(key).is(Miss);
        client.lock(key);
    }
}

#[test]
fn one_reader_refreshes_a_value_early() {
    let (_server, mut client) = start(&["* TTL 20s EARLY 99 JITTER 0"]);
    let stored = Instant::now();
    client.put("k old");
    let token = eventually_some("the refresh is due", || client.ask("k").token());
    assert_lasted(stored, 200);
    client.ask("k").has(Hit, "old");
    assert!(client.fill("k", token, "new"));
    client.peek("k").has(Hit, "new");
}

#[test]
fn an_early_refresh_is_not_for_cache_get_null_markers_or_a_guard_at_its_limit() {
    let (_server, mut client) = start(&["* TTL 20s NULLTTL 20s EARLY 99"]);
    client.put("k v");
    client.put_null("null");
    outlast(200);
    client.peek("k").has(Hit, "v");
    client.ask("null").is(Null);
    client.guard("* MAXLOADS 1");
    let token = client.lock("occupant");
    client.ask("k").has(Hit, "v");
    client.unlock("occupant", token);
    client.ask("k").has(Refresh, "v");
}

#[test]
fn without_early_a_value_is_a_hit_to_its_end() {
    let (_server, mut client) = start(&["* TTL 100ms EARLY 0"]);
    client.put("k v");
    let first_other = eventually_some("the value expires", || {
        Some(client.ask("k")).filter(|reply| reply.status != Hit)
    });
    first_other.is(Lock);
}

#[test]
fn the_stale_window_extends_values_but_not_null_markers() {
    let (_server, mut client) = start(&["* TTL 1h NULLTTL 1h STALE 2h JITTER 0"]);
    client.put("k v");
    assert_counts_down_from(client.pttl("k"), 3 * HOUR);
    client.guard("* NULLTTL 10ms");
    client.put_null("null");
    outlast(10);
    client.lock("null");
}

#[test]
fn a_value_refreshed_inside_its_stale_window_gets_its_whole_ttl() {
    let (_server, mut client) = start(&["* TTL 1h STALE 10m JITTER 0"]);
    client.put("k old PX 10");
    outlast(10);
    client.peek("k").has(Stale, "old");
    let token = client.ask("k").has(Refresh, "old").number;
    assert!(client.fill("k", token, "new"));
    client.ask("k").has(Hit, "new");
    assert_counts_down_from(client.pttl("k"), HOUR + 600_000);
}

#[test]
fn a_token_outlives_the_value_that_it_was_to_refresh() {
    let (_server, mut client) = start(&["* JITTER 0"]);
    let token = eventually_some("the refresh is granted in time", || {
        let replies = client.atomically(["CACHE.PUT k old PX 50", "CACHE.GETORLOCK k FORCE"]);
        Some(replies[1].triple())
            .filter(|it| it.status == Refresh)?
            .token()
    });
    outlast(50);
    client.ask("k").is(Wait);
    client.peek("k").is(Miss);
    assert!(client.fill("k", token, "new"));
    client.ask("k").has(Hit, "new");
}

#[test]
fn a_stale_value_is_served_while_loads_fail_but_only_up_to_its_limit() {
    let (server, mut client) = start(&[]);
    client.put_stale("k");
    let token = client.ask("k").is(Refresh).number;
    client.back_off("k", token, "2h");
    for mut reader in crowd(&server, ["CACHE.GETORLOCK k WAIT 1h"; 500]) {
        reader.recv().triple().has(Stale, "old");
    }

    client.guard("brief* STALE 300ms");
    client.put("brief old PX 1");
    outlast(1);
    let token = client.ask("brief").token().expect("a lease");
    client.back_off("brief", token, "2h");
    outlast(300);
    client.ask("brief").is(Limited);
}
