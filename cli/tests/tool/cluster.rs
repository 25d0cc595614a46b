//! `filter load` on a cluster.

use cacheguard_ids::cluster::{part_name, slot_of};

use crate::support::*;

fn cluster(guards: &str) -> Cluster {
    Cluster::start_with(3, Server::with().module_args(guards))
}

fn keys_in(cluster: &Cluster) -> i64 {
    cluster
        .nodes
        .iter()
        .map(|node| node.client().run("DBSIZE").int())
        .sum()
}

#[test]
fn keys_without_a_hash_tag_get_a_part_in_every_slot() {
    let cluster = cluster(GUARD);
    let load = tool(&cluster.nodes[1].url(), "filter load p:*");
    assert!(
        load.with_ids(0..20_000)
            .succeeds()
            .contains("in 16,384 parts")
    );
    assert_eq!(keys_in(&cluster), 16_384);
    assert_eq!(rejected(&cluster.nodes, keys(0..20_000).step_by(7)), 0);
    assert!(rejected(&cluster.nodes, keys(20_000..22_000)) >= 1980);
    let status = tool(&cluster.nodes[0].url(), "status").run().succeeds();
    assert!(status.contains("sealed"), "{status}");

    // No request has met this part.
    let part = part_name(b"ids", b"p:*", slot_of(b"p:1"));
    assert_eq!(cluster.owner(&part).client().run(("DEL", &part)).int(), 1);
    tool(&cluster.nodes[0].url(), "status")
        .run()
        .fails_with("the filter of 'p:*' is missing");
}

#[test]
fn keys_with_one_hash_tag_get_one_filter() {
    let cluster =
        cluster("guard {a}:* FILTER {a}ids guard {b}:* FILTER ids guard c:* FILTER {c}ids");
    let load = |pattern| {
        tool(&cluster.nodes[0].url(), "filter load")
            .arg(pattern)
            .with_ids(0..5)
    };
    for prefix in ["{a}:", "{b}:"] {
        load(format!("{prefix}*")).succeeds();
        assert_eq!(
            rejected(&cluster.nodes, (0..10).map(|id| format!("{prefix}{id}"))),
            5
        );
    }
    assert_eq!(keys_in(&cluster), 2);
    load("c:*".into()).fails_with("a cluster never consults it");
    let status = tool(&cluster.nodes[0].url(), "status")
        .run()
        .fails_with("never consults it");
    assert_eq!(status.matches("remedy").count(), 1, "{status}");
}

#[test]
fn buckets_come_from_the_id_or_from_a_column() {
    let cluster = cluster("guard p:{}:* FILTER ids:{} guard u:*:{} FILTER users");
    let url = cluster.nodes[0].url();
    tool(&url, "filter load p:{}:* --buckets 64")
        .with_ids(0..40)
        .succeeds();
    assert_eq!(keys_in(&cluster), 64);
    let key = |id| format!("p:{{{}}}:{id}", id % 64);
    assert_eq!(rejected(&cluster.nodes, (0..40).map(key)), 0);
    assert_eq!(rejected(&cluster.nodes, (40..100).map(key)), 60);

    for (pattern, known, unknown) in [
        ("p:{}:*", "p:{fr}:ann", "p:{de}:ann"),
        ("u:*:{}", "u:ann:{fr}", "u:ann:{de}"),
    ] {
        let load = tool(&url, "filter load --column name --bucket-column land").arg(pattern);
        load.with_file("t.csv", "land,name\nfr,ann\nde,bo\n")
            .succeeds();
        assert_eq!(rejected(&cluster.nodes, [known]), 0);
        assert_eq!(rejected(&cluster.nodes, [unknown]), 1);
    }
    let load = tool(&url, "filter load p:{}:* --buckets 64");
    load.with_file("t", "ann\n")
        .fails_with("'ann' is no number");
}

#[test]
fn a_load_follows_a_slot_that_is_moving_and_one_that_has_moved() {
    let cluster = cluster(GUARD);
    let in_slot =
        |key: &str| String::from_utf8(part_name(b"ids", b"p:*", slot_of(key.as_bytes()))).unwrap();
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    let on_source: Vec<_> = keys(0..50)
        .filter(|key| slot_of(key.as_bytes()) < 5000)
        .collect();
    let (moving, moved) = (&on_source[0], &on_source[1]);
    let (mut from, mut to) = (source.client(), target.client());
    let (from_id, to_id) = (
        from.run("CLUSTER MYID").text(),
        to.run("CLUSTER MYID").text(),
    );
    for slot in [moving, moved].map(|key| slot_of(key.as_bytes())) {
        to.run(("CLUSTER SETSLOT", slot, "IMPORTING", &from_id))
            .ok();
        from.run(("CLUSTER SETSLOT", slot, "MIGRATING", &to_id))
            .ok();
    }

    let mut load = tool(&source.url(), "filter load p:* -").spawn();
    load.feed(&numbers(0..50));
    let mut finish_move = |key: &String| {
        eventually("the part is on the new node", || {
            to.run(("CLUSTER COUNTKEYSINSLOT", slot_of(key.as_bytes())))
                .int()
                == 1
        });
        for node in [&mut to, &mut from] {
            node.run(("CLUSTER SETSLOT", slot_of(key.as_bytes()), "NODE", &to_id))
                .ok();
        }
    };
    finish_move(moved);
    load.finish().succeeds();
    finish_move(moving);
    for key in [moving, moved] {
        assert_eq!(to.run(("CACHE.BFEXISTS", in_slot(key), &key[2..])).int(), 1);
        assert_eq!(state(&mut to, &in_slot(key)).int("rebuilding"), 0);
    }
}
