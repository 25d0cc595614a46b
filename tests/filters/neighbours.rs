//! Living beside another owner of `BF.*`: our stand-in, and RedisBloom if `REDISBLOOM` names a build.

use cacheguard_harness::{Client, Server, Status};
use cacheguard_needs::needs;

use crate::support::*;

/// Each server has a filter of the other module's, named `theirs`.
fn in_both_orders() -> [(Server, Client); 2] {
    let second = Server::with().module_args("bf-aliases no");
    let orders = [
        Server::with().neighbour_before("bf"),
        second.neighbour_after("bf"),
    ];
    orders.map(|order| {
        let (server, mut client) = start_with(order);
        assert_eq!(client.run("BF.ADD theirs x").int(), 1);
        (server, client)
    })
}

#[test]
fn the_log_says_which_names_were_taken() {
    let (server, _) = start();
    assert!(
        server
            .log()
            .contains("CACHE.BF* and BF.*, with RedisBloom's data type")
    );
}

#[test]
fn where_a_name_is_taken_or_unwanted_we_take_none_of_redisblooms() {
    let payload = samples().remove(0).payload;
    for (options, reason) in [
        (
            Server::with().module_args("bf-aliases no"),
            "because of `bf-aliases no`",
        ),
        (
            Server::with().config("rename-command LOLWUT bf.scandump"),
            "because another module owns BF.*",
        ),
    ] {
        let (server, mut client) = start_with(options);
        assert!(server.log().contains(&format!("CACHE.BF* only, {reason}")));
        assert_error(client.run("BF.ADD f x"), "unknown command");
        assert_error(client.run("BF.SEAL f"), "unknown command");
        assert!(client.run(("RESTORE theirs 0", &payload)).is_error());
        assert_eq!(client.run("CACHE.BFADD f x").int(), 1);
    }
}

#[test]
fn a_replica_without_the_aliases_follows_a_primary_that_has_them() {
    let (primary, mut client) = start();
    let replica = Server::with()
        .module_args("bf-aliases no")
        .replica_of(&primary)
        .start();
    replica.sync_with(&primary);
    for command in [
        "BF.RESERVE r 0.1 2",
        "BF.ADD a 1",
        "BF.MADD a 2 3",
        "BF.INSERT i ITEMS 1",
        "BF.ADDLINES l 1",
        "BF.SEAL a",
        "BF.SEAL i",
        "BF.UNSEAL i",
        "BF.REBUILD l",
    ] {
        assert!(!client.run(command).is_error());
    }
    for (iterator, chunk) in samples().remove(0).chunks {
        client.run(("BF.LOADCHUNK c", iterator, chunk)).ok();
    }
    replica.sync_with(&primary);
    assert_eq!(replica.client().digest(), client.digest());
    assert!(!replica.log().contains("CRITICAL"));
}

#[test]
fn each_module_keeps_its_own_filters() {
    for (server, mut client) in in_both_orders() {
        assert!(server.log().contains("CACHE.BF* only"));
        client.run("CACHE.BFADD ours x");
        client.run("DEBUG RELOAD").ok();
        assert_eq!(client.run("TYPE theirs").text(), "MBbloom--");
        assert_eq!(client.run("TYPE ours").text(), "cg-filter");
        assert_eq!(client.run("CACHE.BFEXISTS ours x").int(), 1);
    }
}

#[needs(redisbloom)]
#[test]
fn beside_redisbloom_its_snapshot_is_left_to_it() {
    let second = Server::with().module_args("bf-aliases no");
    for order in [
        Server::with().redisbloom_before(),
        second.redisbloom_after(),
    ] {
        let (_server, mut client) = start_with(order.file("dump.rdb", SAMPLE_SNAPSHOT));
        assert_eq!(client.run("BF.EXISTS grown user:7").int(), 1);
        assert_error(client.run("CACHE.BFSEAL grown"), "belongs to RedisBloom");
    }
}

#[test]
fn a_filter_of_redisblooms_gets_a_message_that_names_the_cause() {
    for (server, mut client) in in_both_orders() {
        for command in [
            "CACHE.BFSEAL theirs",
            "CACHE.BFEXISTS theirs x",
            "CACHE.BFADD theirs x",
        ] {
            assert_error(client.run(command), "belongs to RedisBloom");
        }
        client.run("CACHE.GUARD k:* FILTER theirs").ok();
        client
            .run("CACHE.GETORLOCK k:unheard-of")
            .triple()
            .is(Status::Lock);
        client.run("CACHE.INVALIDATE k:1").int();
        assert!(server.log().contains("'theirs' belongs to RedisBloom"));
    }
}

#[needs(redisbloom)]
#[test]
fn a_copy_of_a_live_redisbloom_filter_answers_alike_and_takes_adds_alike() {
    let (members, more, probes) = (ids(0..3000), ids(3000..3020), ids(0..20_000));
    let shapes = [
        "0.01 100",
        "0.9 3",
        "1e-300 50",
        "0.001 5000 NONSCALING",
        "0.1 130 EXPANSION 1",
    ];
    let (_server, mut client) = start_with(Server::with().redisbloom_before());
    let (_alone, mut alone) = start();
    for shape in shapes {
        client.run("DEL theirs ours");
        client.run(format!("BF.RESERVE theirs {shape}")).ok();
        client.run(("BF.MADD theirs", &members));
        let dump = client.scan("BF.SCANDUMP", "theirs");
        client.load("ours", &dump);
        let payload = client.run("DUMP theirs");
        alone
            .run(("RESTORE theirs 0", payload.bytes(), "REPLACE"))
            .ok();
        assert_eq!(alone.run("DUMP theirs"), payload, "{shape}");

        let added = client.run(("BF.MADD theirs", &more));
        let answers = client.run(("BF.MEXISTS theirs", &probes));
        for (node, key) in [(&mut client, "ours"), (&mut alone, "theirs")] {
            assert_eq!(node.run(("CACHE.BFMADD", key, &more)), added, "{shape}");
            assert!(
                node.run(("CACHE.BFMEXISTS", key, &probes)) == answers,
                "{shape}"
            );
        }
    }
}

#[needs(redisbloom)]
#[test]
fn a_replica_in_redisblooms_place_follows_a_primary_that_has_it() {
    let primary = Server::with().without_module().redisbloom_before().start();
    let (mut client, items) = (primary.client(), ids(0..3000));
    client.run(("BF.MADD early", &items[..1000]));
    let replica = primary.replica();
    for key in ["early", "late"] {
        client.run(("BF.INSERT", key, "ERROR", "0.001", "ITEMS", &items[..2000]));
        client.run(("BF.MADD", key, &items));
    }
    replica.sync_with(&primary);
    for key in ["early", "late"] {
        replica.client().assert_holds(key, &items);
    }
}

/// The replica's filter has other false positives, so it counts to its capacity at another item.
#[needs(redisbloom)]
#[test]
fn a_replica_keeps_every_item_that_a_non_scaling_filter_of_redisblooms_took() {
    let primary = Server::with().without_module().redisbloom_before().start();
    let (mut client, mut replica) = (primary.client(), primary.replica());
    let mut taken = Vec::new();
    for key in named("f", 0..20) {
        client
            .run(("BF.RESERVE", &key, "0.1", 500, "NONSCALING"))
            .ok();
        let items = ids(0..600);
        let replies = client.pipeline(items.iter().map(|item| ("BF.ADD", &key, item)));
        let accepted = items
            .into_iter()
            .zip(replies)
            .filter(|(_, reply)| !reply.is_error());
        taken.push((key, accepted.map(|(item, _)| item).collect::<Vec<_>>()));
    }
    replica.sync_with(&primary);
    replica.client().run("SAVE").ok();
    replica.restart();
    let mut client = replica.client();
    client.run("REPLICAOF NO ONE").ok();
    for (key, items) in taken {
        client.assert_holds(&key, &items);
        let more = client.run(("BF.MADD", &key, named("more", 0..100))).array();
        assert_error(more.last().unwrap().clone(), "non scaling filter is full");
    }
}
