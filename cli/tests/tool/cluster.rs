//! `filter load` on a cluster.

use cacheguard_ids::cluster::{part_name, slot_of};

use crate::support::*;

fn cluster(guards: &str) -> Cluster {
    Cluster::start_with(3, Server::with().module_args(guards))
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
