//! A cluster whose slots stay where they are.

use cacheguard_harness::Status;

use crate::slots::{cluster, gossip_quickly, id_of};
use crate::support::*;

#[test]
fn each_hash_tag_is_judged_by_its_own_filter_on_its_own_node() {
    let cluster = cluster(patient().module_args("guard product:{}:* FILTER products:{}"));
    for (tag, own, foreign) in [("a", 1, 2), ("b", 2, 3), ("c", 3, 1)] {
        let filter = format!("products:{{{tag}}}");
        let key = |id| format!("product:{{{tag}}}:{id}");
        let mut client = cluster.owner(&filter).client();
        client.all(&[&format!("BF.RESERVE {filter} 0.000001 100")]);
        client.seal_with(&filter, &own.to_string());
        client.ask(&key(foreign)).is(Absent);
        client.run(("CACHE.INVALIDATE", key(4))).int();
        let batch = client.run(("CACHE.MGETORLOCK", &[own, foreign, 4].map(key)));
        let statuses: Vec<Status> = batch.triples().iter().map(|it| it.status).collect();
        assert_eq!(statuses, [Lock, Absent, Lock]);
    }
    for node in &cluster.nodes {
        assert_eq!(node.client().stats().int("absent"), 2);
    }
}

/// Some servers let a module read a key of another slot, as long as the node happens to hold it.
#[test]
fn a_filter_in_another_slot_counts_as_missing_even_on_the_same_node() {
    let cluster = Cluster::start_with(1, patient().module_args("guard k:* FILTER {t}ids"));
    let mut client = cluster.nodes[0].client();
    client.seal_with("{t}ids", "1");
    let before = client.run("DEBUG DIGEST-VALUE {t}ids");
    let token = client.ask("k:2").lock();
    assert!(client.fill("k:2", token, "v"));
    client.all(&["CACHE.INVALIDATE k:3"]);
    assert_eq!(
        client
            .run("CACHE.EXPLAIN k:4")
            .fields()
            .text("filter_state"),
        "missing"
    );
    assert_eq!(client.run("DEBUG DIGEST-VALUE {t}ids"), before);
    assert_eq!(client.stats().int("unfiltered"), 1);
}

#[test]
fn commands_are_routed_by_their_keys() {
    let cluster = cluster(patient());
    let mut here = cluster.owner("a").client();
    for command in [
        "CACHE.GETORLOCK b",
        "CACHE.INVALIDATE b",
        "CACHE.GET b",
        "BF.ADD b 1",
    ] {
        assert_eq!(code(&here.run(command)), "MOVED");
    }
    assert_eq!(code(&here.run("CACHE.MGETORLOCK a d")), "CROSSSLOT");
}

#[test]
fn the_promises_hold_under_traffic_across_a_cluster_failover() {
    let options = || Server::with().module_args(Plan::guard());
    let cluster = cluster(options());
    let (primary, replica) = (
        cluster.owner(Plan::filter(0)),
        options().cluster_node().start(),
    );
    gossip_quickly(&replica);
    let mut client = replica.client();
    for node in &cluster.nodes {
        client
            .run(("CLUSTER MEET 127.0.0.1", node.port(), node.bus_port()))
            .ok();
    }
    eventually("the replica has joined", || {
        !client.run(("CLUSTER REPLICATE", id_of(primary))).is_error()
    });
    replica.sync_with(primary);
    for node in &cluster.nodes {
        let replicas = || {
            node.client()
                .run(("CLUSTER REPLICAS", id_of(primary)))
                .array()
        };
        eventually("every node knows the replica", || replicas().len() == 1);
    }
    let ports: Vec<_> = cluster
        .nodes
        .iter()
        .chain([&replica])
        .map(Server::port)
        .collect();
    let traffic = Traffic::start(
        Plan {
            tags: 3,
            groups: true,
            ..Plan::default()
        },
        &ports,
    );
    traffic.await_more(150, "fills");
    client.all(&["CLUSTER FAILOVER"]);
    primary.sync_with(&replica);
    traffic.await_more(150, "fills");
    traffic.finish();
    assert_eq!(client.filter_state(&Plan::filter(0)), "suspect");
    await_drained(&mut client);
    await_drained(&mut primary.client());
    await_same_contents(primary, &replica);
}
