//! Invalidations, misses and the state of each guard's filter show in `CACHE.STATS` and `INFO`.

use crate::cache_support::*;

const STATES: [&str; 4] = ["sealed", "suspect", "open", "missing"];

fn filter_states(client: &mut Client, guard: &str) -> [i64; 4] {
    let stats = client.run(format!("CACHE.STATS {guard}")).fields();
    STATES.map(|state| stats.int(&format!("filter_{state}")))
}

#[test]
fn invalidations_and_misses_count_in_total_and_for_their_guard() {
    let (_server, mut client) = start(&["a:* PLAINGET yes"]);
    client.put("a:1 v");
    client.peek("a:1").is(Hit);
    for key in ["a:1", "a:2 STALE 1m", "b:1"] {
        client.invalidate(key);
    }
    client.peek("a:1").is(Miss);
    client.peek("b:1").is(Miss);
    assert!(client.run("GET a:1").is_nil());
    client.lock("a:1");
    for (guard, expected) in [("", 3), ("a:*", 2), ("*", 1)] {
        let stats = client.run(format!("CACHE.STATS {guard}")).fields();
        let counted = [stats.int("invalidations"), stats.int("miss")];
        assert_eq!(counted, [expected; 2], "{guard}");
    }
    let info = client.info("cacheguard");
    assert_eq!(info.int("cacheguard_invalidations"), 3);
    assert_eq!(info.int("cacheguard_miss"), 3);
}

#[test]
fn a_filters_state_shows_without_any_read() {
    let (_server, mut client) = start(&["k:* FILTER f"]);
    for (command, state) in [
        ("PING", "missing"),
        ("BF.ADD f 1", "open"),
        ("BF.SEAL f", "sealed"),
        ("DEBUG RELOAD", "suspect"),
        ("BF.UNSEAL f", "open"),
        ("SET f text", "missing"),
    ] {
        assert!(!client.run(command).is_error());
        let expected = STATES.map(|it| i64::from(it == state));
        assert_eq!(filter_states(&mut client, "k:*"), expected, "{command}");
        let info = client.run("INFO cacheguard").text();
        for field in [format!("filter_{state}:1"), format!("filter_{state}=1")] {
            assert!(info.contains(&field), "no {field} in {info}");
        }
    }
}

#[test]
fn the_total_counts_guards_by_the_state_of_their_filter() {
    let guards = ["a:* FILTER f", "b:* FILTER f", "c:* FILTER gone", "d:*"];
    let (_server, mut client) = start(&guards);
    client.atomically(["BF.ADD f 1", "BF.SEAL f"]);
    assert_eq!(filter_states(&mut client, ""), [2, 0, 0, 1]);
    assert_eq!(filter_states(&mut client, "d:*"), [0; 4]);
}
