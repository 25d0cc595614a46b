//! Living beside code that uses `GET`, `SET` and `DEL`.

use crate::support::*;

#[test]
fn a_plain_string_is_a_hit_and_stays_as_it_is() {
    let (_server, mut client) = start(&["* EARLY 99 TTL 1d"]);
    // Each server keeps strings up to some length in a compact form, which a careless read undoes.
    let of_each_length = (0..200).map(|length| "x".repeat(length));
    for value in of_each_length.chain(["12345".into()]) {
        let value = &*value;
        client.run(("SET k", value, "EX", 60)).ok();
        let describe = ["OBJECT ENCODING k", "PEXPIRETIME k", "MEMORY USAGE k"];
        let before = client.pipeline(describe);
        client.ask("k").has(Hit, value);
        client.peek("k").has(Hit, value);
        client.ask_many("k")[0].has(Hit, value);
        assert_eq!(client.pipeline(describe), before, "{value}");
    }
}

#[test]
fn force_turns_a_plain_string_into_an_entry_with_the_same_expiry() {
    let (_server, mut client) = start(&[]);
    client.run("SET k old EX 600").ok();
    let deadline = client.run("PEXPIRETIME k");
    let token = client.ask("k FORCE").has(Refresh, "old").number;
    assert_eq!(client.run("TYPE k").text(), "cg-cached");
    assert!(client.unlock("k", token));
    client.ask("k").has(Hit, "old");
    assert_eq!(client.run("PEXPIRETIME k"), deadline);
}

#[test]
fn a_plain_string_without_an_expiry_can_be_refreshed() {
    let (_server, mut client) = start(&["* JITTER 0 TTL 1h"]);
    client.run("SET k old").ok();
    let token = client.ask("k FORCE").has(Refresh, "old").number;
    client.ask("k").has(Hit, "old");
    assert!(client.fill("k", token, "new"));
    assert_counts_down_from(client.pttl("k"), HOUR);
}

#[test]
fn a_soft_invalidation_turns_a_plain_string_into_a_stale_entry() {
    let (_server, mut client) = start(&[]);
    client.run("SET k 42").ok();
    assert!(client.invalidate("k STALE 1h"));
    assert_counts_down_from(client.pttl("k"), HOUR);
    client.ask("k").has(Refresh, "42");
}

#[test]
fn with_plainget_old_and_new_code_share_keys() {
    let (server, mut new) = start(&["k:* PLAINGET yes"]);
    for mut old in [server.client(), server.client3()] {
        assert!(old.run("GET k:1").is_nil());
        let token = new.lock("k:1");
        assert!(old.run("GET k:1").is_nil());
        old.run("SET k:1 from-old EX 60").ok();
        assert!(!new.fill("k:1", token, "late"));
        new.ask("k:1").has(Hit, "from-old");
        assert_eq!(old.run("get k:1").text(), "from-old");
        new.run(("CACHE.PUT k:1", HOSTILE)).ok();
        assert_eq!(old.run("gEt k:1").bytes(), HOSTILE);
        assert_eq!(old.run("DEL k:1").int(), 1);
    }
}

#[test]
fn plain_get_sees_neither_stale_values_nor_null_markers() {
    let (_server, mut client) = start(&["k:* PLAINGET yes"]);
    client.put_stale("k:stale");
    client.put_null("k:null");
    assert!(
        client
            .pipeline(["GET k:stale", "GET k:null"])
            .iter()
            .all(Reply::is_nil)
    );
    assert_eq!(client.stat("loads_running"), 0);
}

#[test]
fn plain_get_works_in_pipelines_transactions_and_scripts() {
    let (_server, mut client) = start(&["k:* PLAINGET yes"]);
    client.put("k:1 v");
    let mut replies = client.pipeline(["GET k:1"; 100]);
    replies.extend(client.atomically(["GET k:1"; 2]));
    for eval in ["EVAL", "EVAL_RO"] {
        for _ in 0..2 {
            replies.push(client.run((eval, "return redis.call('GET', KEYS[1])", 1, "k:1")));
        }
    }
    assert!(replies.iter().all(|reply| reply.text() == "v"));
}

#[test]
fn plainget_leaves_the_errors_of_get_as_they_are() {
    let (_server, mut client) = start(&["k:* PLAINGET yes", "k:strict:* PLAINGET no"]);
    client.run("RPUSH k:list a").int();
    client.put("k:strict:1 v");
    client.put("unguarded v");
    for key in ["k:list", "k:strict:1", "unguarded"] {
        assert!(
            client.run(("GET", key)).error().starts_with("WRONGTYPE"),
            "{key}"
        );
    }
    for command in ["GET", "GET k:1 k:2"] {
        assert!(client.run(command).error().contains("'get'"), "{command}");
    }
}

#[test]
fn plainget_can_be_switched_off_and_on_and_survives_a_restart() {
    let (mut server, mut client) = start(&[]);
    client.put("k:1 v");
    for off in [
        "CACHE.GUARD k:* PLAINGET no",
        "CACHE.GUARD k:* RESET",
        "CACHE.UNGUARD k:*",
    ] {
        client.guard("k:* PLAINGET yes");
        assert_eq!(client.run("GET k:1").text(), "v");
        client.run(off);
        assert!(client.run("GET k:1").is_error(), "{off}");
    }
    client.guard("k:* PLAINGET yes");
    client.run("SAVE").ok();
    server.restart();
    assert_eq!(server.client().run("GET k:1").text(), "v");
}
