//! Replicas, restarts and dumps hold the very same filters.

use cacheguard_harness::{Client, Server};
use fastrand::Rng;

use crate::support::*;

const KEYS: [&str; 4] = ["a", "b", "c", "\0\u{ff}%s"];

/// Every way to change a filter, under a limit that is often in the way. Refusals are welcome.
fn scramble(client: &mut Client, rng: &mut Rng) {
    let (samples, mut builds) = (samples(), [0; KEYS.len()]);
    client.run("CACHE.GUARD k:* FILTER a").ok();
    for _ in 0..400 {
        let (which, first) = (rng.usize(..KEYS.len()), rng.u64(..3000));
        let (key, items) = (KEYS[which], ids(first..first + rng.u64(1..300)));
        let sample = &samples[rng.usize(..samples.len())];
        match rng.u8(..20) {
            0 => drop(client.run(("DEL", key))),
            1 => drop(client.run((
                "CONFIG SET cacheguard.max-filter-bytes",
                rng.u32(500..20_000),
            ))),
            2 => drop(client.run((
                "BF.RESERVE",
                key,
                "1e-5",
                rng.u8(1..),
                "EXPANSION",
                rng.u8(..4),
            ))),
            3 | 4 => {
                let reply = client.run(("BF.REBUILD", key, "CAPACITY", rng.u8(1..)));
                builds[which] = if reply.is_error() { 0 } else { reply.int() };
            }
            5 | 6 => drop(client.run(("BF.SEAL", key, "BUILD", builds[which], "EXPECT", 1))),
            7 => drop(client.run(("BF.SEAL", key))),
            8 => drop(client.run(("BF.UNSEAL", key))),
            9 => drop(client.run(("RESTORE", key, 0, &sample.payload, "REPLACE"))),
            10 => {
                for (iterator, chunk) in &sample.chunks[..rng.usize(1..=sample.chunks.len())] {
                    client.run(("BF.LOADCHUNK", key, iterator, chunk));
                }
            }
            11 => drop(client.run(("COPY", key, KEYS[rng.usize(..KEYS.len())], "REPLACE"))),
            12 => drop(client.run(format!("CACHE.INVALIDATE k:{first}"))),
            13 => drop(client.run(("BF.ADD", key, first))),
            14 => drop(client.run(("BF.INSERT", key, "NONSCALING", "ITEMS", items))),
            15 | 16 => drop(client.run(("BF.ADDLINES", key, items.join("\n")))),
            _ => drop(client.run(("BF.MADD", key, items))),
        }
        // Later steps would wipe out most differences, so keep a copy of each state.
        client.run(("COPY", key, format!("kept:{}", rng.u32(..))));
    }
}

#[test]
fn a_replica_and_a_restarted_server_agree_with_the_primary() {
    let persistences = [
        "save 3600 1",
        "appendonly yes",
        "appendonly yes\naof-use-rdb-preamble no",
    ];
    for (seed, persistence) in (0..).zip(persistences) {
        let (mut primary, mut client) = start_with(Server::with().config(persistence));
        let (early, mut rng) = (primary.replica(), Rng::with_seed(seed));
        scramble(&mut client, &mut rng);
        client.rewrite_aof();
        let late = primary.replica();
        scramble(&mut client, &mut rng);
        let digest = client.digest();
        for replica in [early, late] {
            replica.sync_with(&primary);
            assert_eq!(replica.client().digest(), digest);
            assert!(!replica.log().contains("CRITICAL"));
        }
        primary.restart();
        assert_eq!(primary.client().digest(), digest, "{persistence}");
    }
}

#[test]
fn a_large_filter_moves_in_chunks_of_at_most_16_mib() {
    let (_server, mut client) = start();
    let items = ids(0..20_000);
    client.run("BF.RESERVE f 0.01 14000000").ok();
    client.add("f", &items);
    let dump = client.scan("BF.SCANDUMP", "f");
    assert_eq!((dump.len(), dump[0].0, dump[1].1.len()), (3, 1, 16 << 20));
    client.load("g", &dump);
    client.run("DEBUG RELOAD").ok();
    client.assert_holds("g", &items);
    let digests = client.run("DEBUG DIGEST-VALUE f g").array();
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn a_half_loaded_filter_is_open_survives_a_restart_and_can_be_finished() {
    for persistence in ["save 3600 1", "appendonly yes\naof-use-rdb-preamble no"] {
        let (mut server, mut client) = start_with(Server::with().config(persistence));
        client.add("f", &ids(0..1000));
        client.run("BF.SEAL f").ok();
        let dump = client.scan("BF.SCANDUMP", "f");
        client.load("half", &dump[..2]);
        client.run("BF.ADD half meanwhile");
        client.rewrite_aof();
        server.restart();

        let mut client = server.client();
        assert_eq!(client.state("half"), "open");
        assert_error(client.run("BF.SEAL half"), "half-loaded");
        client.load("half", &dump[2..]);
        assert_eq!(client.state("half"), "suspect");
        client.assert_holds("half", &[ids(0..1000), vec!["meanwhile".into()]].concat());
    }
}

#[test]
fn chunks_cannot_spoil_a_filter_that_is_complete() {
    let (_server, mut client) = start();
    client.sealed("f", &ids(0..10));
    let (iterator, chunk) = client.scan("BF.SCANDUMP", "f").remove(1);
    let before = client.digest();
    client.run(("BF.LOADCHUNK f", iterator, vec![0u8; chunk.len()]));
    assert_error(
        client.run(("BF.LOADCHUNK f", iterator, vec![0xffu8; chunk.len()])),
        "loaded already",
    );
    assert_error(
        client.run(("BF.LOADCHUNK f", iterator + 1, &chunk)),
        "does not fit",
    );
    assert_eq!(client.digest(), before);
}
