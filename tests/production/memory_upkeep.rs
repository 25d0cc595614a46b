//! The server's own tools, on both data types: `MEMORY USAGE`, `COPY`, lazy free and defrag.

use crate::payload::{redisbloom, signed};
use crate::support::*;

const MEGABYTE: i64 = 1 << 20;

fn server() -> Server {
    patient()
        .config("latency-tracking no\nslowlog-max-len 0")
        .start()
}

#[test]
fn memory_usage_agrees_with_what_deleting_the_key_frees() {
    let server = server();
    let mut client = server.client();
    client.run(("CACHE.PUT value", "x".repeat(3_000_000))).ok();
    client.all(&[
        "BF.RESERVE reserved 0.001 2000000",
        "BF.RESERVE rebuilt 0.01 1000000",
    ]);
    client.all(&[
        "BF.REBUILD rebuilt CAPACITY 2000000",
        "BF.RESERVE grown 0.01 100 EXPANSION 30000",
    ]);
    client
        .run(("BF.MADD grown", (0..200).collect::<Vec<_>>()))
        .array();
    for key in ["value", "reserved", "rebuilt", "grown"] {
        let commands = ["MULTI", "INFO memory", &format!("MEMORY USAGE {key}")];
        client.all(&commands);
        client.all(&[
            "CONFIG SET lazyfree-lazy-user-del no",
            &format!("DEL {key}"),
            "INFO memory",
        ]);
        let replies = client.run("EXEC").array();
        let [before, after] = [0, 4].map(|index| replies[index].fields().int("used_memory"));
        let (reported, freed) = (replies[1].int(), before - after);
        assert!(reported > 2 * MEGABYTE, "{key}: {reported}");
        // A filter reports the bytes that it uses. The allocator's size class is up to a quarter more.
        let rounding = if key == "value" { 0 } else { reported / 4 };
        let expected = reported - reported / 50..reported + reported / 50 + rounding;
        assert!(
            expected.contains(&freed),
            "{key}: {reported} reported, {freed} freed"
        );
    }
}

#[test]
fn a_copy_is_equal_and_then_goes_its_own_way() {
    let server = server();
    let mut client = server.client();
    client.all(&["CACHE.PUT entry v", "BF.RESERVE filter 0.000001 2"]);
    client.seal_with("filter", "1 2 3 4 5");
    client.all(&["BF.REBUILD filter", "BF.ADD filter 6"]);
    client
        .run(("RESTORE imported 0", signed(redisbloom::payload().body())))
        .ok();
    let changes = [
        ("entry", "CACHE.INVALIDATE copy STALE 1m"),
        ("filter", "BF.ADD copy new"),
        ("imported", "BF.ADD copy new"),
    ];
    for (key, change) in changes {
        let describe = |client: &mut Client, key| {
            ["DEBUG DIGEST-VALUE", "PEXPIRETIME"].map(|command| client.run((command, key)))
        };
        let original = describe(&mut client, key);
        assert_eq!(client.run(("COPY", key, "copy", "REPLACE")).int(), 1);
        assert_eq!(describe(&mut client, "copy"), original, "{key}");
        client.all(&[change]);
        assert_ne!(describe(&mut client, "copy"), original, "{key}");
        client.all(&["DEL copy"]);
        assert_eq!(describe(&mut client, key), original, "{key}");
    }
}

#[test]
fn unlink_frees_a_large_filter_in_the_background() {
    let server = server();
    let mut client = server.client();
    let base = client.gauge("used_memory");
    client.all(&[
        "BF.RESERVE big 0.01 100000000",
        "BF.ADD big 1",
        "UNLINK big",
    ]);
    eventually("the filter is freed", || {
        client.gauge("lazyfreed_objects") == 1
    });
    assert!(client.gauge("used_memory") < base + MEGABYTE);
}

#[test]
fn an_asynchronous_flush_frees_both_types_under_loaders_and_waiters() {
    let server = server();
    let (mut client, value) = (server.client(), "x".repeat(5000));
    let base = client.gauge("used_memory");
    client.pipeline((0..1000).map(|id| ("CACHE.PUT", id, &value)));
    client.pipeline((0..1000).map(|id| format!("BF.RESERVE f{id} 0.01 4000")));
    let token = client.ask("k").lock();
    let mut blocked = waiter(&server, "k");
    assert!(client.gauge("used_memory") > base + 8 * MEGABYTE);
    client.all(&["FLUSHALL ASYNC"]);
    assert_sent_away(&mut blocked);
    assert!(!client.fill("k", token, "late"));
    eventually("the memory is back", || {
        client.gauge("lazyfreed_objects") > 2000 && client.gauge("used_memory") < base + MEGABYTE
    });
    await_drained(&mut client);
}

/// Makes 12,000 keys of some 2 KB with `create`, deletes three in four, and has the rest packed.
fn defrag_packs(create: &str) {
    let server = server();
    let mut client = server.client();
    let script = format!(
        "for key = 1, 12000 do {create} end
         for key = 1, 12000 do if key % 4 > 0 then redis.call('DEL', key) end end"
    );
    assert!(client.run(("EVAL", script, 0)).is_nil());
    let token = client.ask("loading").lock();
    let mut blocked = waiter(&server, "loading");
    let digest = client.run("DEBUG DIGEST");
    let wasted = eventually_some("the waste is measured", || {
        Some(client.gauge("allocator_frag_bytes")).filter(|&bytes| bytes > 6 * MEGABYTE)
    });
    client.all(&[
        "CONFIG SET active-defrag-ignore-bytes 1 active-defrag-threshold-lower 1 hz 100",
        "CONFIG SET active-defrag-cycle-min 50 active-defrag-cycle-max 75 activedefrag yes",
    ]);
    eventually("most of the waste is gone", || {
        client.gauge("allocator_frag_bytes") < wasted / 2
    });
    assert_eq!(client.run("DEBUG DIGEST"), digest);
    assert!(client.fill("loading", token, "v"));
    blocked.recv().triple().has(Hit, "v");
}

#[needs(active_defrag)]
#[test]
fn active_defrag_packs_entries() {
    defrag_packs("redis.call('CACHE.PUT', key, key .. string.rep('x', 1400))");
}

#[needs(active_defrag)]
#[test]
fn active_defrag_packs_values_that_fill_a_size_class() {
    defrag_packs("redis.call('CACHE.PUT', key, key .. string.rep('x', 1530))");
}

#[needs(active_defrag)]
#[test]
fn active_defrag_packs_filters() {
    defrag_packs("redis.call('BF.INSERT', key, 'CAPACITY', 1000, 'ITEMS', key, 'more')");
}
