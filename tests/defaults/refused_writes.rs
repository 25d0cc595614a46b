//! A server that takes no writes serves what it has, and a replica grants no lease.

use crate::support::*;

fn warm(options: Options) -> (Server, Client) {
    let server = options.module_args("guard k:* FILTER ids ID uint").start();
    let mut client = server.client();
    client.all(&["BF.RESERVE ids 1e-15 100"]);
    client.seal_with("ids", "1 2 3 4");
    let token = client.ask("k:3").lock();
    client.all(&[
        "CACHE.PUT k:1 fresh",
        "CACHE.PUT k:2 old",
        "CACHE.INVALIDATE k:2 STALE 1h",
        &format!("CACHE.SETNULL k:3 {token}"),
    ]);
    (server, client)
}

fn assert_serves_without_writing(client: &mut Client, refusal: &str) {
    assert_eq!(code(&client.run("SET plain v")), refusal);
    let changes = client.gauge("rdb_changes_since_last_save");
    client.ask("k:1").has(Hit, "fresh");
    client.ask("k:1 FORCE").has(Hit, "fresh");
    client.ask("k:2").has(Stale, "old");
    client.ask("k:3").is(Null);
    client.ask("k:x").is(Invalid);
    // Enough of them that one is due for a check.
    for id in 100..300 {
        client.ask(&format!("k:{id}")).is(Absent);
    }
    let batch = client.run("CACHE.MGETORLOCK k:1 k:4").triples();
    assert_eq!([batch[0].status, batch[1].status], [Hit, Limited]);
    for miss in ["CACHE.GETORLOCK k:4", "CACHE.GETORLOCK k:4 WAIT 1h"] {
        assert_eq!(code(&client.run(miss)), refusal);
    }
    assert_eq!(client.gauge("rdb_changes_since_last_save"), changes);
    assert_eq!(client.stats().int("tokens"), 0);
}

#[test]
fn stored_answers_are_served_after_a_snapshot_has_failed() {
    let options = patient().config("save 3600 1000000");
    let (server, mut client) = warm(options);
    let in_the_way = server.dir().join("dump.rdb");
    std::fs::create_dir(&in_the_way).unwrap();
    client.all(&["BGSAVE"]);
    eventually("the snapshot has failed", || {
        client.info("persistence").text("rdb_last_bgsave_status") == "err"
    });
    assert_serves_without_writing(&mut client, "MISCONF");
    std::fs::remove_dir(in_the_way).unwrap();
    client.all(&["SAVE"]);
    client.ask("k:4").lock();
}

#[test]
fn stored_answers_are_served_while_replicas_are_missing() {
    let (_server, mut client) = warm(patient());
    client.all(&["CONFIG SET min-replicas-to-write 1"]);
    assert_serves_without_writing(&mut client, "NOREPLICAS");
    client.all(&["CONFIG SET min-replicas-to-write 0"]);
    client.ask("k:4").lock();
}

#[test]
fn no_replica_grants_a_lease_or_stores_a_value() {
    let (primary, _) = warm(patient());
    let replica = primary.replica();
    let mut client = replica.client();
    for read_only in ["yes", "no"] {
        client.run(("CONFIG SET replica-read-only", read_only)).ok();
        for command in [
            "CACHE.GETORLOCK k:1",
            "CACHE.GETORLOCK k:4",
            "CACHE.GETORLOCK k:2 FORCE",
            "CACHE.MGETORLOCK k:1 k:4",
            "CACHE.PUT k:4 v",
        ] {
            assert_eq!(code(&client.run(command)), "READONLY", "{command}");
        }
        client.run("CACHE.GET k:1").triple().has(Hit, "fresh");
    }
    await_same_contents(&primary, &replica);
}

#[test]
fn a_read_only_script_takes_no_lease() {
    let (_server, mut client) = warm(patient());
    let call = "return redis.call('CACHE.GETORLOCK', KEYS[1])";
    let declared = format!("#!lua flags=no-writes\n{call}");
    for (command, script) in [("EVAL_RO", call), ("EVAL", &declared)] {
        let reply = client.run((command, script, 1, "k:4"));
        assert!(reply.is_error(), "{command}: {reply:?}");
    }
    assert_eq!(client.stats().int("tokens"), 0);
}
