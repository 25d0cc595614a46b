//! `CACHE.STATS`, `INFO cacheguard` and `CACHE.EXPLAIN`.

use crate::support::*;

const PER_GUARD: &str = "hit refresh stale null absent invalid lock wait limited fills \
    refused_fills lapsed_leases unfiltered healed loads_running max_loads waiters \
    load_ms_p50 load_ms_p90 load_ms_p99";

fn guard_lines(client: &mut Client) -> Vec<String> {
    let lines = client.info("cacheguard").0.into_iter();
    let of_guards = lines.filter(|(name, _)| name.starts_with("cacheguard_guard_"));
    of_guards.map(|(_, line)| line.text()).collect()
}

#[test]
fn each_reply_is_counted_for_its_guard_and_in_the_total() {
    let (server, mut client) = start(&["k:* ID uint MAXLOADS 2"]);
    client.put_null("k:1");
    client.put_stale("k:2");
    let token = client.lock("k:3");
    client.fill("k:3", token, "v");
    client.fill("k:3", token, "refused");
    client.lock("k:4");
    for key in [
        "k:1",
        "k:2",
        "k:2",
        "k:3",
        "k:3",
        "k:4",
        "k:5",
        "k:x",
        "unguarded",
    ] {
        client.ask(key);
    }
    let _waiter = block(&server, ["k:4"]);

    let guard = server.client3().run("CACHE.STATS k:*").fields();
    let total = client.stats();
    for (name, count, unguarded) in [
        ("hit", 2, 0),
        ("refresh", 1, 0),
        ("stale", 1, 0),
        ("null", 1, 0),
        ("invalid", 1, 0),
        ("lock", 3, 1),
        ("wait", 1, 0),
        ("limited", 1, 0),
        ("fills", 2, 0),
        ("refused_fills", 1, 0),
        ("unfiltered", 0, 0),
        ("loads_running", 2, 1),
        ("waiters", 1, 0),
    ] {
        assert_eq!(
            (guard.int(name), total.int(name)),
            (count, count + unguarded),
            "{name}"
        );
    }
    assert_eq!(
        (
            guard.int("max_loads"),
            total.int("guards"),
            total.int("panics")
        ),
        (2, 2, 0)
    );
}

#[test]
fn info_says_the_same_as_stats() {
    let (_server, mut client) = start(&["k:* MAXLOADS 7"]);
    client.put_null("k:1");
    client.ask_many("k:1 k:2 k:2 other");
    let info = client.info("cacheguard");
    for (name, value) in client.stats().0 {
        assert_eq!(
            info.text(&format!("cacheguard_{name}")),
            value.parse::<String>()
        );
    }
    let stats = client.run("CACHE.STATS k:*").fields();
    let lines = guard_lines(&mut client);
    let line = lines
        .iter()
        .find(|line| line.starts_with("pattern=k"))
        .expect("a line for the guard");
    for name in PER_GUARD.split(' ') {
        let field = format!("{name}={}", stats.text(name));
        assert!(line.split(',').any(|it| it == field), "{field} in {line}");
    }
}

#[test]
fn totals_do_not_fall_when_a_guard_is_removed() {
    let (_server, mut client) = start(&["k:*"]);
    client.lock("k:1");
    client.run("CACHE.UNGUARD k:*");
    assert_eq!((client.stat("lock"), client.stat("loads_running")), (1, 1));
}

#[test]
fn load_times_are_reported_as_percentiles() {
    let (_server, mut client) = start(&[]);
    let token = client.lock("k");
    outlast(100);
    client.fill("k", token, "v");
    let stats = client.stats();
    let times = ["p50", "p90", "p99"].map(|it| stats.float(&format!("load_ms_{it}")));
    assert!(times[0] >= 75.0 && times.is_sorted(), "{times:?}");
}

#[test]
fn hostile_bytes_in_a_guard_stay_data() {
    let (server, mut client) = start(&[]);
    let pattern = [HOSTILE, b"*"].concat();
    let key = [HOSTILE, HOSTILE].concat();
    client
        .run(("CACHE.GUARD", &pattern, "FILTER", HOSTILE))
        .ok();
    client.run(("CACHE.GETORLOCK", &key)).triple().lock();

    let explained = client.explain(&key);
    let shown = ["guard", "id", "filter"].map(|name| explained.reply(name).bytes());
    assert_eq!(shown, [&pattern, HOSTILE, HOSTILE]);
    assert_eq!(
        client.run(("CACHE.STATS", &pattern)).fields().int("lock"),
        1
    );

    assert!(client.run("INFO cacheguard").bytes().is_ascii());
    assert!(
        client
            .info("cacheguard")
            .0
            .keys()
            .all(|name| name.starts_with("cacheguard_"))
    );
    let decoded = |line: &String| {
        let encoded = line
            .strip_prefix("pattern=")
            .unwrap()
            .split(',')
            .next()
            .unwrap();
        percent_encoding::percent_decode_str(encoded).collect::<Vec<_>>()
    };
    assert!(
        guard_lines(&mut client)
            .iter()
            .any(|line| decoded(line) == pattern)
    );

    eventually("the missing filter is logged", || {
        server.log().contains("%s%n")
    });
    assert!(!server.log().contains("\nforged"));
}

#[test]
fn explain_names_what_the_key_holds() {
    let (server, mut client) = start(&["* JITTER 0 TTL 2h NULLTTL 3h"]);
    client.lock("empty");
    client.put("fresh v");
    client.put_stale("stale");
    client.put_null("null");
    client.run("SET string v EX 3600").ok();
    let before = client.stats();
    for mut client in [server.client(), server.client3()] {
        for key in ["none", "empty", "fresh", "stale", "null", "string"] {
            let explained = client.explain(key);
            assert_eq!(explained.text("entry"), key);
            assert_eq!(explained.text("filter_state"), "none");
        }
        for (key, life) in [("fresh", 2 * HOUR), ("null", 3 * HOUR), ("string", HOUR)] {
            assert_counts_down_from(client.explain(key).int("ttl_ms"), life);
        }
        assert_counts_down_from(client.explain("empty").int("lease_ms"), HOUR);
    }
    assert_eq!(client.stats(), before);
}

#[test]
fn maps_are_maps_in_resp3() {
    let (server, _client) = start(&[]);
    for command in ["CACHE.STATS", "CACHE.GUARDS", "CACHE.EXPLAIN k"] {
        assert!(
            matches!(server.client3().run(command).0, redis::Value::Map(_)),
            "{command}"
        );
        assert!(
            matches!(server.client().run(command).0, redis::Value::Array(_)),
            "{command}"
        );
    }
}
