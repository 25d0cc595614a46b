//! Creating, changing, listing and declaring guards.

use crate::support::*;

const EVERY_OPTION: &str = "FILTER ids ID uuid TTL 90s NULLTTL 1500ms JITTER 25 EARLY 0 STALE 2d \
    LEASE 3m GRACE 4h MAXLOADS 17 RATE 250 COOLDOWN 0 VERIFY 9 PLAINGET yes";

fn options(client: &mut Client, pattern: &str) -> String {
    let guard = client
        .guards()
        .remove(pattern.as_bytes())
        .expect("the guard is listed");
    let words: Vec<_> = guard.into_iter().flat_map(<[String; 2]>::from).collect();
    words.join(" ")
}

#[test]
fn the_catch_all_guard_always_exists() {
    let server = Server::start();
    let mut client = server.client();
    assert_eq!(client.guards().into_keys().collect::<Vec<_>>(), [b"*"]);
    assert!(client.run("CACHE.UNGUARD *").error().starts_with("ERR"));
    assert_eq!(client.explain("k").text("guard"), "*");
}

#[test]
fn a_guard_changes_only_the_options_named_unless_it_is_reset() {
    let (_server, mut client) = start(&["k:* jitter 5 Rate 7"]);
    client.guard("k:* MAXLOADS 3 RATE 8");
    client.guard("k:*");
    assert_eq!(options(&mut client, "k:*"), "jitter 5 maxloads 3 rate 8");
    client.guard("k:* RESET EARLY 1");
    assert_eq!(options(&mut client, "k:*"), "early 1");
    client.guard("k:* reset");
    assert_eq!(options(&mut client, "k:*"), "");
}

#[test]
fn listed_guards_can_be_given_back_in_either_protocol() {
    let (server, mut client) = start(&[&format!("k:* {EVERY_OPTION}")]);
    let listed = client.guards();
    assert_eq!(listed[b"k:*".as_slice()].len(), 14);
    assert_eq!(server.client3().guards(), listed);
    let other = Server::start();
    for (pattern, options) in &listed {
        other.client().run(("CACHE.GUARD", pattern, options)).ok();
    }
    assert_eq!(other.client().guards(), listed);
}

#[test]
fn every_unit_of_a_duration_means_what_it_says() {
    let (_server, mut client) = start(&["* JITTER 0"]);
    for duration in ["172800000ms", "172800s", "2880m", "48h", "2d"] {
        client.guard(&format!("* TTL {duration}"));
        client.put("k v");
        assert_counts_down_from(client.pttl("k"), 48 * HOUR);
    }
}

#[test]
fn a_guard_inherits_durations_and_percentages_as_they_are_now() {
    let (_server, mut client) = start(&["a:* NULLTTL 1h", "b:* TTL 1h STALE 0"]);
    client.guard("* TTL 5h STALE 2h JITTER 0 LEASE 3h");
    for (key, life) in [("a:1", 7 * HOUR), ("b:1", HOUR)] {
        let token = client.lock(key);
        assert_counts_down_from(client.explain(key).int("lease_ms"), 3 * HOUR);
        client.fill(key, token, "v");
        assert_counts_down_from(client.pttl(key), life);
    }
}

#[test]
fn a_guard_inherits_no_filter_id_rule_or_plainget() {
    let (_server, mut client) = start(&["* FILTER ids ID uint PLAINGET yes", "k:* TTL 1h"]);
    client.ask("x").is(Invalid);
    client.lock("k:x");
    assert_eq!(client.explain("k:x").text("filter_state"), "none");
    assert!(client.run("GET k:x").error().starts_with("WRONGTYPE"));
}

#[test]
fn changing_a_guard_keeps_its_counters_and_running_loads() {
    let (_server, mut client) = start(&["k:* MAXLOADS 5"]);
    let token = client.lock("k:1");
    client.guard("k:* RESET MAXLOADS 1");
    client.ask("k:2").is(Limited);
    assert_eq!(client.run("CACHE.STATS k:*").fields().int("lock"), 1);
    assert!(client.fill("k:1", token, "v"));
    client.lock("k:2");
}

#[test]
fn a_load_lands_although_its_guard_came_or_went() {
    let (_server, mut client) = start(&["gone:* MAXLOADS 1"]);
    let tokens = ["gone:1", "new:1"].map(|key| (key, client.lock(key)));
    assert!(client.yes_or_no("CACHE.UNGUARD gone:*"));
    assert!(!client.yes_or_no("CACHE.UNGUARD gone:*"));
    client.guard("new:* MAXLOADS 1");
    for (key, token) in tokens {
        client.ask(key).is(Wait);
        assert!(client.fill(key, token, "v"));
    }
    client.await_drained();
    client.lock("new:2");
    client.ask("new:3").is(Limited);
}

#[test]
fn a_waiter_whose_id_a_new_guard_refuses_does_not_hang() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k:x");
    let [mut waiter] = block(&server, ["k:x"]);
    client.guard("k:* ID uint");
    client.unlock("k:x", token);
    assert!(matches!(
        waiter.recv().triple().status,
        Invalid | Lock | Wait
    ));
}

#[test]
fn guards_are_shared_by_all_databases_and_outlive_flushall() {
    let (_server, mut client) = start(&["k:* ID uint"]);
    client.run("FLUSHALL").ok();
    client.run("SELECT 9").ok();
    client.ask("k:x").is(Invalid);
}

#[test]
fn there_can_be_1024_guards_beside_the_catch_all() {
    let (_server, mut client) = start(&[]);
    let replies = client.pipeline((0..1100).map(|index| format!("CACHE.GUARD {index}:* ID uint")));
    assert!(replies[1099].error().replace(',', "").contains("1024"));
    assert_eq!(client.guards().len(), 1 + 1024);
    client.guard("7:* ID any");
    client.lock("7:x");
    client.ask("1000:x").is(Invalid);
    assert!(client.yes_or_no("CACHE.UNGUARD 7:*"));
    client.guard("room:*");
}

#[test]
fn load_arguments_declare_guards() {
    let declared = format!("guard k:* {EVERY_OPTION} GUARD bare:* guard * MAXLOADS 1");
    let server = Server::with().module_args(declared).start();
    let (_twin, mut by_command) = start(&[
        &format!("k:* {EVERY_OPTION}"),
        "bare:*",
        "* RESET MAXLOADS 1",
    ]);
    let mut client = server.client();
    assert_eq!(client.guards(), by_command.guards());
    assert_eq!(
        statuses(&["a", "b"].map(|key| client.ask(key))),
        [Lock, Limited]
    );
}

#[test]
fn a_filter_may_be_called_guard() {
    let server = Server::with()
        .module_args("guard k:* FILTER guard guard j:* RATE 1")
        .start();
    assert_eq!(options(&mut server.client(), "k:*"), "filter guard");
    assert_eq!(options(&mut server.client(), "j:*"), "rate 1");
}

#[test]
fn declared_guards_are_applied_over_the_saved_ones_at_each_start() {
    for persistence in ["save 3600 1", "appendonly yes"] {
        let declared = Server::with()
            .config(persistence)
            .module_args("guard k:* MAXLOADS 5");
        let (mut server, _) = start_with(declared, &["k:* MAXLOADS 9 RATE 3", "j:* RATE 1"]);
        server.restart();
        let mut client = server.client();
        assert_eq!(
            options(&mut client, "k:*"),
            "maxloads 5 rate 3",
            "{persistence}"
        );
        assert_eq!(options(&mut client, "j:*"), "rate 1", "{persistence}");
    }
}

#[test]
fn a_bad_load_argument_stops_the_server_and_is_named_in_the_log() {
    for (args, named) in [
        ("guard k:* TTL 300", "TTL"),
        ("guard k:* COLOUR red", "COLOUR"),
        ("guard k:* MAXLOADS", "MAXLOADS"),
        ("guard no-star", "pattern"),
        ("guard", "guard needs"),
        ("gaurd%s%n k:*", "gaurd"),
    ] {
        let log = Server::with()
            .module_args(args)
            .try_start()
            .err()
            .expect(args);
        let names_it = |line: &str| line.contains("<cacheguard>") && line.contains(named);
        assert!(log.lines().any(names_it), "{args}:\n{log}");
    }
}
