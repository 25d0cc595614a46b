//! `WAIT`, and the retry delays of those who poll instead.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn every_kind_of_fill_answers_all_waiters() {
    let (server, mut client) = start(&[]);
    for (fill, status) in [
        ("SET k TOKEN v", Hit),
        ("SETNULL k TOKEN", Null),
        ("PUT k v", Hit),
    ] {
        let token = client.lock("k").to_string();
        let waiters = block(&server, ["k", "k FORCE", "k NESTED"]);
        client.run(format!("CACHE.{}", fill.replace("TOKEN", &token)));
        let replies = waiters.map(|mut waiter| waiter.recv().triple());
        assert_eq!(replies[0].status, status, "{fill}");
        assert_eq!(replies[2], replies[0], "{fill}");
        assert!(replies[1].status != Wait, "{fill}");
        client.run("DEL k");
    }
}

#[test]
fn a_waiter_is_answered_in_its_own_protocol_and_its_pipeline_goes_on() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let mut waiters = [server.client(), server.client3()];
    for waiter in &mut waiters {
        waiter.send_bytes(b"CACHE.GETORLOCK k WAIT 1h\r\nECHO next\r\n");
    }
    client.await_blocked(2);
    assert!(client.fill_null("k", token));
    for waiter in &mut waiters {
        waiter.recv().triple().is(Null);
        assert_eq!(waiter.recv().text(), "next");
    }
}

#[test]
fn a_wait_that_runs_out_gives_the_reply_that_it_began_with() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    client.lock("k");
    let mut waiter = server.client();
    for (key, status) in [("k", Wait), ("cold", Limited)] {
        let began = Instant::now();
        waiter.ask(&format!("{key} WAIT 50ms")).is(status);
        assert_lasted(began, 50);
    }
    assert_eq!(client.stat("waiters"), 0);
    eventually("the waiter's empty entry is gone", || {
        !client.exists("cold")
    });
}

#[test]
fn an_unlock_promotes_exactly_one_waiter_oldest_first() {
    let (server, mut client) = start(&[]);
    let mut token = client.lock("k");
    let mut waiters = block(&server, ["k"; 6]);
    for (turn, waiter) in waiters.iter_mut().enumerate() {
        assert!(client.unlock("k", token));
        token = waiter.recv().triple().lock();
        assert_eq!(client.stat("waiters"), 5 - turn as i64);
    }
}

#[test]
fn a_promoted_waiter_gets_the_lease_that_it_asked_for() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let [mut waiter] = block(&server, ["k LEASE 3h"]);
    client.unlock("k", token);
    waiter.recv().triple().lock();
    assert_counts_down_from(client.explain("k").int("lease_ms"), 3 * HOUR);
    assert!(client.pttl("k") > 2 * HOUR);
}

#[test]
fn an_invalidation_promotes_a_waiter_whose_load_sees_the_write() {
    let (server, mut client) = start(&[]);
    let old = client.lock("k");
    let [mut first, mut second] = block(&server, ["k", "k"]);
    client.invalidate("k");
    let new = first.recv().triple().lock();
    assert!(!client.fill("k", old, "old"));
    assert!(first.fill("k", new, "new"));
    second.recv().triple().has(Hit, "new");
}

/// The server's own tick is slowed to a second, so only a timer can be this prompt.
/// A busy machine makes some rounds late; one prompt round in several shows the mechanism.
#[test]
fn a_dead_loader_is_replaced_at_the_lapse_with_no_further_traffic() {
    let (server, _client) = start_with(Server::with().config("hz 1\ndynamic-hz no"), &[]);
    let mut waiter = server.client();
    let mut prompt_rounds = 0;
    eventually("two rounds in a row are prompt", || {
        waiter.run("DEL k");
        let began = Instant::now();
        server.client().lock("k LEASE 37ms");
        waiter.lock("k WAIT 1h");
        assert_lasted(began, 37);
        let prompt = began.elapsed() < Duration::from_millis(37 + 10);
        prompt_rounds = if prompt { prompt_rounds + 1 } else { 0 };
        prompt_rounds == 2
    });
}

#[test]
fn a_lapse_promotes_only_the_oldest_waiter() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let [mut oldest, _second, _third] = block(&server, ["k"; 3]);
    assert!(client.yes_or_no(("CACHE.EXTEND k", token, "10ms")));
    oldest.recv().triple().lock();
    assert_eq!(client.stat("waiters"), 2);
}

#[test]
fn a_refused_fill_answers_only_those_who_were_blocked_before_its_lease() {
    let (server, mut client) = start(&["* COOLDOWN 0 MAXLOADS 1"]);
    for (fill, status) in [("SET k TOKEN v", Hit), ("SETNULL k TOKEN", Null)] {
        let occupant = client.lock("occupant");
        let [mut loader, mut early] = block(&server, ["k", "k"]);
        client.unlock("occupant", occupant);
        let token = loader.recv().triple().lock().to_string();
        client.invalidate("k");
        let [mut late] = block(&server, ["k"]);

        assert!(!loader.yes_or_no(format!("CACHE.{}", fill.replace("TOKEN", &token))));
        early.recv().triple().is(status);
        let token = late.recv().triple().lock();
        client.peek("k").is(Miss);
        late.unlock("k", token);
    }
}

#[test]
fn nothing_blocks_in_a_transaction_or_a_script() {
    let (server, mut client) = start(&[]);
    client.lock("k");
    let mut other = server.client();
    other.atomically(["CACHE.GETORLOCK k WAIT 1h"])[0]
        .triple()
        .is(Wait);
    let script = "return redis.call('CACHE.GETORLOCK', KEYS[1], 'WAIT', '1h')";
    other.run(("EVAL", script, 1, "k")).triple().is(Wait);
}

#[test]
fn the_holder_of_a_lease_does_not_wait_for_itself() {
    let (_server, mut client) = start(&[]);
    client.lock("k");
    client.ask("k WAIT 1h").is(Wait);
}

#[test]
fn a_lease_taken_in_a_script_belongs_to_a_load_that_runs_on() {
    let (_server, mut client) = start(&["* MAXLOADS 1"]);
    let script = "return redis.call('CACHE.GETORLOCK', KEYS[1])";
    let token = client.run(("EVAL", script, 1, "k")).triple().lock();
    client.ask("other").is(Limited);
    assert!(client.fill("k", token, "a token survives Lua's doubles"));
}

#[test]
fn a_fill_inside_a_transaction_or_a_script_wakes_waiters() {
    let (server, mut client) = start(&[]);
    let (a, b) = (client.lock("a"), client.lock("b"));
    let waiters = block(&server, ["a", "b"]);
    client.atomically([("CACHE.SET a", a, "v")]);
    let script = "return redis.call('CACHE.SET', KEYS[1], ARGV[1], 'v')";
    assert!(client.yes_or_no(("EVAL", script, 1, "b", b)));
    for mut waiter in waiters {
        waiter.recv().triple().has(Hit, "v");
    }
}

#[test]
fn past_max_waiters_a_call_is_answered_at_once() {
    let (server, mut client) = start(&[]);
    let setting = client.run("CONFIG GET cacheguard.max-waiters").fields();
    assert_eq!(setting.int("cacheguard.max-waiters"), 4096);
    client.run("CONFIG SET cacheguard.max-waiters 2").ok();
    client.lock("k");
    let _waiters = block(&server, ["k", "k"]);
    server.client().ask("k WAIT 1h").is(Wait);
}

#[test]
fn a_waiter_is_woken_in_its_own_logical_database() {
    let (server, mut client) = start(&[]);
    let mut waiter = server.client();
    for client in [&mut client, &mut waiter] {
        client.run("SELECT 5").ok();
    }
    let token = client.lock("k");
    waiter.send("CACHE.GETORLOCK k WAIT 1h");
    client.await_blocked(1);
    server.client().put("k elsewhere");
    client.run(("CACHE.EXTEND k", token, "1ms"));
    let token = waiter.recv().triple().lock();
    assert!(waiter.fill("k", token, "here"));
    server.client().ask("k").has(Hit, "elsewhere");
}

#[test]
fn the_retry_delay_follows_each_guards_load_times() {
    let (_server, mut client) = start(&["quick:* TTL 1h", "slow:* TTL 1h"]);
    let keys = |prefix: &'static str| (0..40).map(move |id| format!("{prefix}:{id}"));
    let tokens: Vec<_> = keys("slow").map(|key| client.lock(&key)).collect();
    for key in keys("quick") {
        let token = client.lock(&key);
        client.fill(&key, token, "v");
    }
    outlast(500);
    for (key, token) in keys("slow").zip(tokens) {
        client.fill(&key, token, "v");
    }
    let [quick, slow] = ["quick:new", "slow:new"].map(|key| {
        let replies = client.atomically([("CACHE.GETORLOCK", key); 2]);
        replies[1].triple().is(Wait).number
    });
    assert!(slow >= 100 && slow > quick, "{quick} and {slow} ms");

    let replies = client.atomically(["CACHE.GETORLOCK slow:brief LEASE 30ms"; 2]);
    let second = replies[1].triple();
    assert!(second.status == Lock || second.number <= 30, "{second:?}");
}
