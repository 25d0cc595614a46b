//! Filters that RedisBloom made.

use cacheguard_harness::{Client, Server, Status};

use crate::support::*;

/// A server with the three samples, for each of the three ways in.
fn by_each_route() -> [(Server, Client); 3] {
    let (mut chunked, mut restored) = (start(), start());
    for sample in samples() {
        chunked.1.load(&sample.key, &sample.chunks);
        restored
            .1
            .run(("RESTORE", &sample.key, 0, &sample.payload))
            .ok();
    }
    [
        chunked,
        restored,
        start_with(Server::with().file("dump.rdb", SAMPLE_SNAPSHOT)),
    ]
}

#[test]
fn the_samples_answer_as_recorded_by_every_route_and_after_being_saved() {
    for (_server, mut client) in by_each_route() {
        for _ in 0..2 {
            samples()
                .iter()
                .for_each(|sample| sample.assert_answers(&mut client));
            client.run("DEBUG RELOAD").ok();
        }
    }
}

#[test]
fn the_samples_take_further_adds_and_are_saved_again() {
    let more = named("more:", 0..20_000);
    for (mut server, mut client) in by_each_route() {
        client.add("grown", &more);
        client.add("reserved", &more);
        client.add("fixed", &more[..200]);
        let overflow = client.run(("BF.MADD fixed", &more)).array();
        assert_error(
            overflow[overflow.len() - 1].clone(),
            "non scaling filter is full",
        );
        assert_eq!(client.run("BF.CARD fixed").int(), 1000);
        client.run("SAVE").ok();
        server.restart();

        let mut client = server.client();
        for sample in samples() {
            client.assert_holds(&sample.key, &sample.members);
        }
        client.assert_holds("grown", &more);
        client.assert_holds("reserved", &more);
        client.assert_holds("fixed", &more[..200]);
        // Imported filters have a fixed seed, so this count is the same in every run.
        assert!(client.present("grown", &named("probe:", 0..50_000)).len() <= 500);
    }
}

#[test]
fn an_untouched_filter_is_saved_and_dumped_exactly_as_it_came() {
    let (_server, mut client) = start_with(Server::with().file("dump.rdb", SAMPLE_SNAPSHOT));
    // A payload ends with the server's own version and a checksum.
    let value = |payload: &[u8]| payload[..payload.len() - 10].to_vec();
    for sample in samples() {
        assert_eq!(client.add(&sample.key, &sample.members), 0);
        assert_eq!(client.run(("TYPE", &sample.key)).text(), "MBbloom--");
        assert_eq!(
            value(client.run(("DUMP", &sample.key)).bytes()),
            value(&sample.payload)
        );
        assert_eq!(client.scan("BF.SCANDUMP", &sample.key), sample.chunks);
    }
}

#[test]
fn the_first_write_makes_a_filter_ours_with_its_expiry_on_the_replica_too() {
    let (primary, mut client) = start();
    let replica = primary.replica();
    let sample = samples().remove(0);
    client.run("CACHE.GUARD k:* FILTER grown").ok();
    for write in [
        "BF.ADD grown new",
        "BF.ADDLINES grown new",
        "BF.SEAL grown",
        "BF.REBUILD grown",
        "CACHE.INVALIDATE k:new",
    ] {
        client
            .run(("RESTORE grown 3600000", &sample.payload, "REPLACE"))
            .ok();
        let expiry = client.run("PEXPIRETIME grown").int();
        assert!(!client.run(write).is_error());
        replica.sync_with(&primary);
        for mut node in [primary.client(), replica.client()] {
            assert_eq!(node.run("TYPE grown").text(), "cg-filter", "{write}");
            assert_eq!(node.run("PEXPIRETIME grown").int(), expiry);
            assert_eq!(node.digest(), client.digest());
            node.assert_holds("grown", &sample.members);
        }
    }
}

#[test]
fn an_imported_filter_guards_once_it_is_sealed() {
    let (_server, mut client) = start_with(Server::with().file("dump.rdb", SAMPLE_SNAPSHOT));
    client.run("CACHE.GUARD k:* FILTER reserved").ok();
    client.run("CACHE.GETORLOCK k:probe:0").triple().lock();
    client.run("BF.SEAL reserved EXPECT 2000").ok();
    client
        .run("CACHE.GETORLOCK k:probe:1")
        .triple()
        .is(Status::Absent);
    client.run("CACHE.GETORLOCK k:1999").triple().lock();
}

#[test]
fn an_untouched_filter_survives_an_aof_of_commands() {
    let (mut server, mut client) =
        start_with(Server::with().config("appendonly yes\naof-use-rdb-preamble no"));
    for sample in samples() {
        client
            .run(("RESTORE", &sample.key, 0, &sample.payload))
            .ok();
    }
    client.rewrite_aof();
    let digest = client.digest();
    server.restart();
    assert_eq!(server.client().digest(), digest);
    samples()
        .iter()
        .for_each(|sample| sample.assert_answers(&mut server.client()));
}

#[test]
fn a_filter_with_the_old_hash_is_refused_by_name() {
    let (_server, mut client) = start();
    let mut header = samples().remove(0).chunks.remove(0).1;
    header[12] &= !4;
    assert_error(client.run(("BF.LOADCHUNK f 1", header)), "32-bit hash");
    assert_eq!(client.run("EXISTS f").int(), 0);
}
