//! Filters, guards and listed markers in a cluster.

use crate::slots::{Move, cluster, id_of};
use crate::support::*;

fn a_big_filter_arrives_despite(limit: impl Fn(&mut Client)) {
    let cluster = cluster(patient());
    let away = Move::of(&cluster, "ids");
    let (mut source, mut target) = (away.source.client(), away.target.client());
    source.all(&["BF.RESERVE ids 0.01 9000000"]);
    source.seal_with("ids", "1 2 3");
    limit(&mut target);
    away.atomically();
    assert_eq!(
        target.run("BF.MEXISTS ids 1 2 3").parse::<[i64; 3]>(),
        [1; 3]
    );
    // A client is still held to the limit.
    assert!(target.run("COPY ids {ids}2").is_error());
}

#[needs(atomic_slot_migration)]
#[test]
fn an_atomic_move_brings_a_filter_to_a_node_with_a_lower_limit() {
    a_big_filter_arrives_despite(|it| it.all(&["CONFIG SET cacheguard.max-filter-bytes 1mb"]));
}

#[needs(atomic_slot_migration)]
#[test]
fn an_atomic_move_brings_a_filter_to_a_node_that_is_nearly_full() {
    a_big_filter_arrives_despite(|target| {
        let limit = target.gauge("used_memory") + (8 << 20);
        target.run(("CONFIG SET maxmemory", limit)).ok();
    });
}

#[test]
fn a_replica_that_restarts_from_its_snapshot_keeps_its_primarys_guards() {
    let options = || Server::with().module_args("guard k:* TTL 1m guard gone:*");
    let cluster = Cluster::start_with(1, options());
    let (primary, mut replica) = (&cluster.nodes[0], options().cluster_node().start());
    let mut client = replica.client();
    let meet = ("CLUSTER MEET 127.0.0.1", primary.port(), primary.bus_port());
    client.run(meet).ok();
    eventually("the replica has joined", || {
        !client.run(("CLUSTER REPLICATE", id_of(primary))).is_error()
    });
    replica.sync_with(primary);
    let changes = ["CACHE.GUARD k:* TTL 9m", "CACHE.UNGUARD gone:*"];
    primary.client().all(&changes);
    replica.sync_with(primary);
    client.all(&["SAVE", "CLUSTER SAVECONFIG"]);
    replica.restart();
    replica.sync_with(primary);
    assert_eq!(primary.client().gauge("sync_partial_ok"), 1);

    let guards = primary.client().run("CACHE.GUARDS");
    let mut client = replica.client();
    assert_eq!(client.run("CACHE.GUARDS"), guards);
    client.all(&["CLUSTER FAILOVER TAKEOVER"]);
    assert_eq!(client.run("CACHE.GUARDS"), guards);
}

#[test]
fn null_markers_are_listed_in_a_transaction_or_script_that_names_a_key() {
    let cluster = Cluster::start_with(1, patient());
    let mut client = cluster.nodes[0].client();
    let read_markers = |client: &mut Client| {
        for key in ["a", "b", "c"] {
            let token = client.ask(&format!("{key} FORCE")).lock();
            client.run(("CACHE.SETNULL", key, token));
            client.ask(key).is(Null);
        }
    };
    let all = ["a", "b", "c"].map(String::from).into();
    read_markers(&mut client);
    client.all(&["MULTI", "EXISTS a", "CACHE.NULLS *"]);
    assert_eq!(names(&client.run("EXEC").array()[1]), all);
    read_markers(&mut client);
    let script = "redis.call('EXISTS', KEYS[1]) return redis.call('CACHE.NULLS', '*')";
    assert_eq!(names(&client.run(("EVAL", script, 1, "a"))), all);
    assert_eq!(client.run("CACHE.NULLS *").array(), []);
}

#[test]
fn listing_null_markers_is_not_flagged_read_only() {
    let server = Server::start();
    let info = server.client().run("COMMAND INFO cache.nulls").array();
    assert!(!names(&info[0].array()[2]).contains("readonly"));
}
