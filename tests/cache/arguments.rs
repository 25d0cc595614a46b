//! Bad arguments get an error that names the cause, and change nothing.

use crate::support::*;

/// Runs each command against a guard, a value and a lease, whose token stands in for `TOKEN`.
fn assert_refused(cases: &[(&str, &str)]) {
    let (_server, mut client) = start(&["g:* TTL 1h"]);
    client.put("warm v");
    let token = client.lock("k");
    let state = |client: &mut Client| {
        let keys = client.pipeline(["DEBUG DIGEST", "PEXPIRETIME k", "PEXPIRETIME warm"]);
        (keys, client.guards(), client.stats())
    };
    let before = state(&mut client);
    for (command, named) in cases {
        let reply = client.run(format!(
            "CACHE.{}",
            command.replace("TOKEN", &token.to_string())
        ));
        assert!(reply.is_error(), "{command} gave {reply:?}");
        let error = reply.error().to_lowercase();
        assert!(
            error.starts_with("err ") && error.contains(&named.to_lowercase()),
            "{command}: {error}"
        );
        assert_eq!(state(&mut client), before, "{command}");
    }
    assert!(client.fill("k", token, "the token is still good"));
}

#[test]
fn missing_and_surplus_arguments_are_refused() {
    let commands = [
        "GETORLOCK",
        "MGETORLOCK",
        "GET",
        "GET a b",
        "SET k TOKEN",
        "SETNULL k",
        "UNLOCK k",
        "EXTEND k TOKEN",
        "EXTEND k TOKEN 1s 1s",
        "INVALIDATE",
        "PUT warm",
        "NULLS",
        "GUARD",
        "UNGUARD",
        "UNGUARD g:* g:*",
        "GUARDS g:*",
        "EXPLAIN",
        "EXPLAIN a b",
    ];
    assert_refused(&commands.map(|command| (command, "arguments")));
    assert_refused(&[("STATS g:* g:*", "")]);
}

#[test]
fn an_unknown_option_is_named_along_with_the_known_ones() {
    let cases = [
        ("GETORLOCK cold BOGUS", "NESTED"),
        ("GETORLOCK warm BOGUS", "LEASE"),
        ("SET k TOKEN v BOGUS 1", "PX"),
        ("SETNULL k TOKEN BOGUS 1", "PX"),
        ("PUT warm w BOGUS 1", "PX"),
        ("UNLOCK k TOKEN BOGUS 1s", "BACKOFF"),
        ("INVALIDATE warm BOGUS", "STALE"),
        ("NULLS g:* BOGUS 1", "COUNT"),
        ("GUARD g:* RESET TTL 2h BOGUS 1", "MAXLOADS"),
        ("GUARD new:* BOGUS 1", "PLAINGET"),
    ];
    assert_refused(&cases);
    assert_refused(&cases.map(|(command, _)| (command, "BOGUS")));
}

#[test]
fn a_repeated_option_is_refused() {
    assert_refused(&[
        ("GETORLOCK cold LEASE 1s lease 1s", "LEASE"),
        ("GETORLOCK cold WAIT 0 WAIT 0", "WAIT"),
        ("GETORLOCK warm FORCE FORCE", "FORCE"),
        ("GETORLOCK cold NESTED NESTED", "NESTED"),
        ("SET k TOKEN v EX 1 EX 1", "EX"),
        ("SET k TOKEN v EX 1 PX 1", "PX"),
        ("UNLOCK k TOKEN BACKOFF 1s BACKOFF 1s", "BACKOFF"),
        ("INVALIDATE warm STALE 1s STALE 1s", "STALE"),
        ("NULLS g:* COUNT 1 COUNT 1", "COUNT"),
        ("GUARD g:* TTL 1s TTL 1s", "TTL"),
        ("GUARD g:* RESET RESET", "RESET"),
    ]);
}

#[test]
fn an_option_without_its_value_is_refused() {
    assert_refused(&[
        ("GETORLOCK cold LEASE", "LEASE"),
        ("GETORLOCK cold FORCE WAIT", "WAIT"),
        ("SET k TOKEN v EX", "EX"),
        ("PUT warm w PX", "PX"),
        ("UNLOCK k TOKEN BACKOFF", "BACKOFF"),
        ("INVALIDATE warm STALE", "STALE"),
        ("NULLS g:* COUNT", "COUNT"),
        ("GUARD g:* TTL 2h FILTER", "FILTER"),
    ]);
}

#[test]
fn a_malformed_duration_is_refused_with_the_form_of_a_good_one() {
    let guard_options = ["TTL", "NULLTTL", "STALE", "LEASE", "GRACE", "COOLDOWN"];
    let mut commands = guard_options
        .map(|option| format!("GUARD g:* {option}"))
        .to_vec();
    let others = [
        "GETORLOCK cold LEASE",
        "GETORLOCK cold WAIT",
        "UNLOCK k TOKEN BACKOFF",
        "INVALIDATE warm STALE",
        "EXTEND k TOKEN",
    ];
    commands.extend(others.map(String::from));
    let malformed = [
        "300",
        "-1s",
        "1.5s",
        "s",
        "5x",
        "1h30m",
        "213503982335d",
        "9223372036854775807ms",
        "99999999999999999999s",
    ];
    let cases: Vec<_> = commands
        .iter()
        .flat_map(|command| malformed.map(|bad| format!("{command} {bad}")))
        .collect();
    assert_refused(
        &cases
            .iter()
            .map(|case| (case.as_str(), "ms"))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn a_value_out_of_range_is_refused() {
    assert_refused(&[
        ("GETORLOCK cold LEASE 0", "LEASE"),
        ("GETORLOCK cold WAIT 3600001ms", "1h"),
        ("SET k TOKEN v EX 0", "EX"),
        ("SET k TOKEN v EX 5s", "EX"),
        ("SET k TOKEN v EX 9223372036854775807", "EX"),
        ("SETNULL k TOKEN PX -1", "PX"),
        ("PUT warm w PX 9223372036854775807", "PX"),
        ("SET k tea v", "token"),
        ("UNLOCK k 1.5", "token"),
        ("NULLS g:* COUNT -1", "COUNT"),
        ("GUARD g:* TTL 0", "TTL"),
        ("GUARD g:* LEASE 0", "LEASE"),
        ("GUARD g:* JITTER 101", "JITTER"),
        ("GUARD g:* EARLY 101", "EARLY"),
        ("GUARD g:* EARLY -1", "EARLY"),
        ("GUARD g:* MAXLOADS -1", "MAXLOADS"),
        ("GUARD g:* MAXLOADS 18446744073709551616", "MAXLOADS"),
        ("GUARD g:* RATE fast", "RATE"),
        ("GUARD g:* VERIFY 0.5", "VERIFY"),
        ("GUARD g:* ID int", "uuid"),
        ("GUARD g:* PLAINGET maybe", "yes"),
    ]);
}

#[test]
fn a_guard_that_does_not_exist_is_named() {
    assert_refused(&[("STATS typo:*", "typo:*"), ("NULLS typo:*", "typo:*")]);
}

#[test]
fn options_come_in_any_order_and_letter_case() {
    let (_server, mut client) = start(&[]);
    let token = client
        .run("cache.getorlock k nested Wait 1h force LEASE 2h")
        .triple()
        .lock();
    assert_counts_down_from(client.explain("k").int("lease_ms"), 2 * HOUR);
    assert!(client.yes_or_no(("Cache.Unlock k", token, "backoff", "0")));
    client.lock("k wait 0");
}

#[test]
fn an_error_quotes_hostile_bytes_on_one_short_line() {
    let (_server, mut client) = start(&[]);
    for bytes in [HOSTILE.to_vec(), HOSTILE.repeat(10_000)] {
        for command in [
            "GETORLOCK k",
            "GETORLOCK k LEASE",
            "UNLOCK k",
            "GUARD",
            "GUARD * ID",
            "STATS",
        ] {
            let error = client.run((format!("CACHE.{command}"), &bytes)).error();
            assert!(
                error.len() < 1000 && !error.contains(char::is_control),
                "{error:?}"
            );
            assert_eq!(client.run("PING").text(), "PONG");
        }
    }
}

#[test]
fn a_client_cannot_use_the_replication_command() {
    let (_server, mut client) = start(&[]);
    for args in [
        "k",
        "k v",
        "k value 99999999999999 99999999999999 99999999999999 v",
    ] {
        assert!(client.run(format!("CACHE.APPLY {args}")).is_error());
    }
    assert!(!client.exists("k"));
}
