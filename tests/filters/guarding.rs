//! What a guard makes of its filter: when "absent" is said, and how a wrong one heals.

use std::time::Instant;

use cacheguard_harness::{Client, Reply, Server, Status, Triple, eventually};

use crate::support::*;

fn ask(client: &mut Client, id: impl std::fmt::Display) -> Triple {
    client.run(format!("CACHE.GETORLOCK k:{id}")).triple()
}

fn guarded() -> (Server, Client) {
    let (server, mut client) = start();
    client.run("CACHE.GUARD k:* FILTER f").ok();
    (server, client)
}

#[test]
fn only_a_sealed_filter_rejects() {
    let (_server, mut client) = guarded();
    ask(&mut client, "missing").lock();
    client.run("BF.MADD f 1 2 3");
    ask(&mut client, "open").lock();
    client.run("BF.SEAL f").ok();
    ask(&mut client, "sealed").is(Status::Absent);
    ask(&mut client, 1).lock();
    client.run("BF.UNSEAL f").ok();
    ask(&mut client, "unsealed").lock();
}

#[test]
fn a_filter_that_was_deleted_and_recreated_by_one_add_hides_no_row() {
    let (_server, mut client) = guarded();
    client.sealed("f", &ids(0..100));
    client.run("DEL f");
    client.run("CACHE.INVALIDATE k:1");
    assert_eq!(client.run("EXISTS f").int(), 0);
    client.run("BF.ADD f 100");
    for id in 1..=100 {
        ask(&mut client, id).lock();
    }
}

#[test]
fn a_filter_with_no_room_for_a_new_row_stops_rejecting() {
    let no_room = [
        "CONFIG SET cacheguard.max-filter-bytes 100",
        "CONFIG SET maxmemory 1",
    ];
    for (limit, write) in no_room
        .into_iter()
        .flat_map(|limit| [(limit, "CACHE.INVALIDATE k:new"), (limit, "BF.ADD f new")])
    {
        let (_server, mut client) = guarded();
        client.sealed("f", &ids(0..10));
        client.run(limit).ok();
        assert_eq!(client.run(write).is_error(), write.starts_with("BF"));
        client.run("CONFIG SET maxmemory 0").ok();
        assert_eq!(client.state("f"), "open");
        ask(&mut client, "new").lock();
        assert_error(client.run("BF.SEAL f"), "refused an add");
    }
}

#[test]
fn a_sealed_filter_is_suspect_after_each_kind_of_journey() {
    let (primary, mut client) = start();
    let replica = primary.replica();
    client.sealed("f", &ids(0..10));
    let (payload, dump) = (client.run("DUMP f"), client.scan("BF.SCANDUMP", "f"));
    client.run(("RESTORE restored 0", payload.bytes())).ok();
    client.load("chunked", &dump);
    client.run("RENAME f renamed").ok();
    assert_eq!(
        ["restored", "chunked", "renamed"].map(|key| client.state(key)),
        ["suspect"; 3]
    );

    client.run("BF.SEAL renamed").ok();
    replica.sync_with(&primary);
    replica.client().run("REPLICAOF NO ONE").ok();
    assert_eq!(replica.client().state("renamed"), "suspect");
    client.run("DEBUG RELOAD").ok();
    assert_eq!(client.state("renamed"), "suspect");
}

#[test]
fn verify_lets_a_row_that_the_filter_was_never_told_of_join_it() {
    let (_server, mut client) = guarded();
    client.sealed("f", &ids(0..10));
    ask(&mut client, "untold").is(Status::Absent);
    client.run("CACHE.GUARD k:* VERIFY 5").ok();
    let token = ask(&mut client, "untold").lock();
    assert_eq!(client.run(("CACHE.SET k:untold", token, "row")).int(), 1);
    assert_eq!(client.run("BF.EXISTS f untold").int(), 1);
    assert_eq!(client.stats().int("healed"), 1);
}

/// A server that has lost the add of the row `late`.
fn restarted_from_an_old_snapshot() -> (Server, Client) {
    let (mut server, mut client) = guarded();
    client.sealed("f", &ids(0..100));
    client.run("SAVE").ok();
    client.run("CACHE.INVALIDATE k:late");
    server.kill();
    server.start_again();
    let mut client = server.client();
    assert_eq!(
        (&*client.state("f"), client.run("BF.EXISTS f late").int()),
        ("suspect", 0)
    );
    (server, client)
}

fn assert_heals(client: &mut Client, token: i64) {
    assert_eq!(client.run(("CACHE.SET k:late", token, "row")).int(), 1);
    ask(client, "late").has(Status::Hit, "row");
    assert_eq!(client.run("BF.EXISTS f late").int(), 1);
    assert_eq!(client.stats().int("healed"), 1);
}

#[test]
fn a_row_added_since_the_snapshot_is_served_and_heals() {
    let (_server, mut client) = restarted_from_an_old_snapshot();
    let token = ask(&mut client, "late").lock();
    assert_heals(&mut client, token);
}

#[test]
fn it_heals_amid_a_flood_whose_loads_keep_to_the_verify_rate() {
    let (_server, mut client) = restarted_from_an_old_snapshot();
    let (began, mut sent, mut loads) = (Instant::now(), 0, 0);
    let mut flood = |client: &mut Client| {
        let keys = named("k:made-up-", sent..sent + 500);
        sent += 500;
        let answers = client.pipeline(keys.iter().map(|key| ("CACHE.GETORLOCK", key)));
        for (key, answer) in keys.iter().zip(answers.iter().map(Reply::triple)) {
            if answer.status != Status::Absent {
                client.run(("CACHE.SETNULL", key, answer.lock()));
                loads += 1;
            }
        }
    };
    (0..4).for_each(|_| flood(&mut client));
    let mut token = None;
    eventually("the real row is loaded", || {
        flood(&mut client);
        token = ask(&mut client, "late").token();
        token.is_some()
    });
    assert_heals(&mut client, token.unwrap());
    // 100 a second, and an allowance that starts full.
    assert!(
        f64::from(loads) <= 100.0 * (began.elapsed().as_secs_f64() + 1.0) + 1.0,
        "{loads}"
    );
}
