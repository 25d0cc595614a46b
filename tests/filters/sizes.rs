//! Memory and its limits.

use cacheguard_harness::Server;

use crate::support::*;

#[test]
fn a_default_filter_with_one_item_takes_under_512_bytes() {
    let (_server, mut client) = start();
    client.run("BF.ADD f x");
    assert!(client.run("MEMORY USAGE f").int() < 512);
    assert!(client.run("BF.INFO f").fields().int("Size") < 512);
}

#[test]
fn absurd_sizes_get_an_answer() {
    let (_server, mut client) = start_with(Server::with().config("maxmemory 64mb"));
    for rate in ["0", "1", "2", "-1", "nan", "inf", "1e-300"] {
        assert_error(
            client.run(("BF.RESERVE f", rate, 100)),
            "error rate must be",
        );
        assert_error(
            client.run(("BF.INSERT f ERROR", rate, "ITEMS", "x")),
            "ERROR must be",
        );
        assert_error(client.run(("BF.REBUILD f ERROR", rate)), "ERROR must be");
    }
    assert_error(
        client.run("BF.RESERVE f 0.01 1000000000000000000"),
        "capacity must be",
    );
    assert_error(
        client.run("BF.RESERVE f 1e-20 1073741824"),
        "max-filter-bytes",
    );
    for policy in ["noeviction", "allkeys-lru"] {
        client.run(("CONFIG SET maxmemory-policy", policy)).ok();
        for command in [
            "BF.RESERVE f 0.005 1000000000",
            "BF.INSERT f CAPACITY 1000000000 ITEMS x",
            "BF.REBUILD f CAPACITY 1000000000",
        ] {
            assert!(
                client
                    .run(command)
                    .error()
                    .starts_with("OOM the filter needs")
            );
        }
    }
    assert_eq!(client.run("DBSIZE").int(), 0);
    assert!(client.info("memory").int("used_memory_peak") < 16 << 20);

    client.run("BF.RESERVE f 0.99 3").ok();
    client.add("f", &ids(0..1000));
    client.assert_holds("f", &ids(0..1000));
}

#[test]
fn each_limit_holds_at_creation_growth_rebuild_restore_and_copy() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE big 0.01 12000000").ok();
    client.run("BF.RESERVE steep 1e-9 200 EXPANSION 32768").ok();
    client.run("BF.RESERVE small 0.01 10").ok();
    client.add("steep", &ids(0..200));
    let (payload, header) = (
        client.run("DUMP big"),
        client.run("BF.SCANDUMP big 0").array().remove(1),
    );
    for (limit, cause) in [
        ("cacheguard.max-filter-bytes 10mb", "max-filter-bytes"),
        (
            "cacheguard.max-filter-bytes 4gb maxmemory 26mb",
            "maxmemory",
        ),
    ] {
        client.run(format!("CONFIG SET {limit}")).ok();
        assert_error(client.run("BF.RESERVE new 0.01 12000000"), cause);
        assert_error(client.run("BF.ADD steep more"), cause);
        assert_error(client.run("BF.REBUILD small CAPACITY 12000000"), cause);
        assert_error(client.run(("BF.LOADCHUNK new 1", header.bytes())), cause);
        assert!(client.run(("RESTORE new 0", payload.bytes())).is_error());
        assert!(client.run("COPY big new").is_error());
        assert_eq!(client.run("EXISTS new").int(), 0);
        assert_eq!(client.describe("small").int("rebuilding"), 0);
    }
}

#[test]
fn the_limit_holds_for_redisblooms_filters_too() {
    let (_server, mut client) =
        start_with(Server::with().config("cacheguard.max-filter-bytes 2000"));
    let sample = samples().remove(0);
    assert_error(
        client.run(("BF.LOADCHUNK f 1", &sample.chunks[0].1)),
        "max-filter-bytes",
    );
    assert!(client.run(("RESTORE f 0", &sample.payload)).is_error());
}

#[test]
fn whatever_was_saved_or_replicated_loads_under_a_lower_limit() {
    let strict = || Server::with().config("cacheguard.max-filter-bytes 100");
    for persistence in ["save 3600 1", "appendonly yes"] {
        let (mut primary, mut client) = start_with(Server::with().config(persistence));
        client.add("early", &ids(0..1000));
        let replica = strict().replica_of(&primary).start();
        replica.sync_with(&primary);
        client.add("early", &ids(0..5000));
        client.run("BF.REBUILD late CAPACITY 100000").int();
        client.run("COPY early copy").int();
        let sample = samples().remove(0);
        client.run(("RESTORE restored 0", &sample.payload)).ok();
        client.load("chunked", &sample.chunks);
        replica.sync_with(&primary);
        let digest = client.digest();
        assert_eq!(replica.client().digest(), digest);

        primary.reconfigure(strict().config(persistence));
        primary.restart();
        assert_eq!(primary.client().digest(), digest);
    }
}

#[test]
fn a_full_server_still_takes_adds_that_need_no_memory() {
    let (_server, mut client) = start();
    client.run("BF.MADD f 1");
    client.run("BF.SEAL f").ok();
    client.run("CONFIG SET maxmemory 1").ok();
    assert_eq!(client.run("BF.ADD f 2").int(), 1);
    assert_eq!(client.state("f"), "sealed");
    for command in [
        "BF.ADD new x",
        "BF.ADDLINES new x",
        "BF.RESERVE new 0.1 1",
        "BF.REBUILD f",
    ] {
        assert!(client.run(command).error().starts_with("OOM"), "{command}");
    }
    client.run("BF.UNSEAL f").ok();
}

#[test]
fn a_filter_beyond_four_billion_bits_uses_all_of_them() {
    let (_server, mut client) = start();
    // Of its 800 MB, only the pages that are touched become real.
    client.run("BF.RESERVE f 0.01 600000000").ok();
    let items = ids(0..2000);
    assert_eq!(client.add("f", &items), 2000);
    client.assert_holds("f", &items);
    let first = client.run("BF.SCANDUMP f 1").array()[0].int();
    let far = client
        .run(("BF.SCANDUMP f", first + (600 << 20)))
        .array()
        .remove(1);
    assert!(far.bytes().iter().any(|&byte| byte != 0));
}
