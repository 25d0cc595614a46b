//! Guards with a filter: who is `absent`, and how a wrongly rejected row heals.

use std::time::Instant;

use crate::support::*;

/// `k:1` to `k:3` exist. The error rate is so low that no test meets a false positive.
fn start_sealed(options: &str) -> (Server, Client) {
    let (server, mut client) = start(&[&format!("k:* FILTER ids {options}")]);
    seal(&mut client, "ids");
    (server, client)
}

fn seal(client: &mut Client, filter: &str) {
    client.run(("BF.RESERVE", filter, "0.000001", 10_000)).ok();
    client.run(("BF.MADD", filter, 1, 2, 3)).array();
    client.run(("BF.SEAL", filter)).ok();
}

fn in_filter(client: &mut Client, id: &str) -> bool {
    client.yes_or_no(("BF.EXISTS ids", id))
}

#[test]
fn a_sealed_filter_rejects_unknown_ids_and_stores_nothing_for_them() {
    let (server, mut client) = start_sealed("");
    client.ask("k:999 WAIT 1h").is(Absent);
    server.client3().ask("k:999").is(Absent);
    client.peek("k:999").is(Miss);
    assert_eq!(
        statuses(&client.ask_many("k:1 k:999 k:2")),
        [Lock, Absent, Lock]
    );
    assert!(!client.exists("k:999"));
    assert_eq!((client.stat("absent"), client.stat("unfiltered")), (3, 0));
    assert_eq!(client.explain("k:999").text("filter_state"), "sealed");
}

#[test]
fn force_gets_past_the_filter_for_one_caller_and_within_the_limits() {
    let (_server, mut client) = start_sealed("MAXLOADS 1");
    let token = client.lock("k:999 FORCE");
    for call in ["k:999", "k:999 FORCE WAIT 1h", "k:998 FORCE WAIT 1h"] {
        client.ask(call).is(Absent);
    }
    assert!(client.fill("k:999", token, "row"));
    assert!(in_filter(&mut client, "999"));
    assert_eq!(client.stat("healed"), 1);
}

#[test]
fn the_id_rule_comes_before_the_filter_and_a_stored_value_before_both() {
    let (_server, mut client) = start_sealed("ID uint");
    client.ask("k:x").is(Invalid);
    client.run("SET k:999 row").ok();
    client.ask("k:999").has(Hit, "row");
}

#[test]
fn a_filter_that_is_not_declared_complete_rejects_nothing() {
    let (_server, mut client) = start_sealed("");
    let steps = [
        ("BF.UNSEAL ids", "open"),
        ("DEL ids", "missing"),
        ("BF.ADD ids 1", "open"),
        ("SET ids text", "wrongtype"),
    ];
    for (id, (step, state)) in steps.into_iter().enumerate() {
        assert!(!client.run(step).is_error());
        client.lock(&format!("k:10{id}"));
        assert_eq!(client.explain("k:1").text("filter_state"), state);
        assert_eq!(client.stat("unfiltered"), id as i64 + 1);
    }
    assert!(!client.invalidate("k:7"));
    assert_eq!(client.run("GET ids").text(), "text");
}

#[test]
fn no_real_row_is_absent_after_one_add_recreates_a_deleted_filter() {
    let (_server, mut client) = start_sealed("");
    client.run("DEL ids");
    client.run("BF.ADD ids 4").int();
    assert_eq!(statuses(&client.ask_many("k:1 k:2 k:3 k:4")), [Lock; 4]);
}

#[test]
fn a_filter_that_overflows_through_an_invalidation_stops_rejecting() {
    let (_server, mut client) = start(&["k:* FILTER ids"]);
    client.pipeline([
        "BF.RESERVE ids 0.000001 2 NONSCALING",
        "BF.MADD ids 1 2",
        "BF.SEAL ids",
    ]);
    client.ask("k:3").is(Absent);
    assert!(!client.invalidate("k:3"));
    client.lock("k:3");
}

#[test]
fn invalidations_puts_and_fills_add_their_id_but_null_markers_do_not() {
    let (_server, mut client) = start_sealed("");
    client.invalidate("k:10");
    client.invalidate("k:11 STALE 1s");
    client.put("k:12 v");
    let token = client.lock("k:13 FORCE");
    client.fill("k:13", token, "v");
    let token = client.lock("k:14 FORCE");
    client.fill_null("k:14", token);
    let added = ["10", "11", "12", "13", "14"].map(|id| in_filter(&mut client, id));
    assert_eq!(added, [true, true, true, true, false]);
}

#[test]
fn an_id_added_by_an_invalidation_is_in_the_aof() {
    let options = Server::with().config("appendonly yes");
    let (mut server, mut client) = start_with(options, &["k:* FILTER ids"]);
    seal(&mut client, "ids");
    client.invalidate("k:10");
    server.restart();
    assert!(in_filter(&mut server.client(), "10"));
}

#[test]
fn an_invalidation_out_of_memory_leaves_no_new_row_absent() {
    let (_server, mut client) = start(&["k:* FILTER ids"]);
    client.pipeline([
        "BF.RESERVE ids 0.000001 2",
        "BF.MADD ids 1 2",
        "BF.SEAL ids",
    ]);
    client.run("CONFIG SET maxmemory 1").ok();
    assert!(!client.invalidate("k:3"));
    client.run("CONFIG SET maxmemory 0").ok();
    client.lock("k:3");
}

#[test]
fn a_guard_never_creates_its_filter_and_logs_the_lack_sparingly() {
    let (server, mut client) = start(&["k:* FILTER the-ids"]);
    for id in 0..200 {
        let key = format!("k:{id}");
        let token = client.lock(&key);
        client.fill(&key, token, "v");
        client.invalidate(&key);
    }
    assert!(!client.exists("the-ids"));
    eventually("it is logged", || server.log().contains("the-ids"));
    assert!(
        server
            .log()
            .lines()
            .filter(|line| line.contains("the-ids"))
            .count()
            <= 2
    );
}

#[test]
fn the_filter_is_the_one_in_the_callers_database() {
    let (_server, mut client) = start_sealed("");
    client.run("SELECT 1").ok();
    client.lock("k:999");
}

#[test]
fn braces_in_the_filter_name_stand_for_the_keys_hash_tag() {
    let (_server, mut client) = start(&["k:{}:* FILTER ids:{}"]);
    seal(&mut client, "ids:{7}");
    assert_eq!(client.explain("k:{7}:1").text("filter"), "ids:{7}");
    let replies = client.ask_many("k:{7}:1 k:{7}:999 k:{8}:999");
    assert_eq!(statuses(&replies), [Lock, Absent, Lock]);
}

#[test]
fn hits_keep_the_filter_from_looking_idle() {
    let (_server, mut client) = start_sealed("");
    client.put("k:1 v");
    let idle = |client: &mut Client| client.run("OBJECT IDLETIME ids").int();
    eventually("the filter is idle", || idle(&mut client) >= 2);
    eventually("a hit has touched it", || {
        client.ask("k:1").is(Hit);
        idle(&mut client) < 2
    });
}

#[test]
fn verifying_starts_with_a_full_allowance_and_keeps_to_its_rate() {
    let (_server, mut client) = start_sealed("VERIFY 20");
    let began = Instant::now();
    let flood = client.pipeline((1000..3000).map(|id| format!("CACHE.GETORLOCK k:{id}")));
    let allowed = 20 + (began.elapsed().as_secs_f64() * 20.0).ceil() as usize;
    let flood: Vec<_> = flood.iter().map(Reply::triple).collect();
    let locks = count(&flood, Lock);
    flood[0].lock();
    assert!(locks <= allowed, "{locks} loads");
    assert_eq!(count(&flood, Absent), 2000 - locks);
}

#[test]
fn a_row_added_since_the_snapshot_heals_amid_a_flood_of_made_up_ids() {
    let (mut server, mut client) = start_sealed("VERIFY 0");
    // The flood never hands its tokens back.
    client.guard("* MAXLOADS 0");
    client.run("SAVE").ok();
    client.invalidate("k:new");
    server.kill();
    server.start_again();
    let mut client = server.client();
    assert_eq!(client.explain("k:new").text("filter_state"), "suspect");

    let began = Instant::now();
    let mut made_up = (1000..).map(|id| format!("CACHE.GETORLOCK k:{id}"));
    client.pipeline(made_up.by_ref().take(500));
    let token = eventually_some("the real row is verified", || {
        let round = made_up
            .by_ref()
            .take(200)
            .chain(["CACHE.GETORLOCK k:new".into()]);
        client.pipeline(round)[200].triple().token()
    });
    let loads = client.stat("lock") as f64;
    assert!(
        loads <= 105.0 + began.elapsed().as_secs_f64() * 100.0,
        "{loads} loads"
    );
    assert!(client.fill("k:new", token, "row"));
    assert!(in_filter(&mut client, "new"));
    assert_eq!(client.stat("healed"), 1);
}

#[test]
fn a_suspect_filter_is_verified_at_the_configured_rate_until_it_is_sealed_again() {
    let (_server, mut client) = start_sealed("");
    client.run("DEBUG RELOAD").ok();
    client
        .run("CONFIG SET cacheguard.suspect-verify-rate 0")
        .ok();
    client.ask("k:997").is(Absent);
    client
        .run("CONFIG SET cacheguard.suspect-verify-rate 100")
        .ok();
    eventually("it is verified", || client.ask("k:998").status == Lock);
    client.run("BF.SEAL ids").ok();
    client.ask("k:999").is(Absent);
}
