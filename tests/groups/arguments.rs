//! What the group commands and options take, and what they refuse.

use crate::support::*;

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let (_server, mut client) = serve();
    client.put_tagged("page:1");
    let token = client.lock("page:2").to_string();
    let too_many = tags("t", 1001);
    for (command, cause) in [
        ("CACHE.INVALIDATETAG", "wrong number of arguments"),
        ("CACHE.INVALIDATETAG tea coffee", "coffee"),
        ("CACHE.INVALIDATETAG tea TAG", "TAG"),
        ("CACHE.INVALIDATETAG tea STALE", "STALE"),
        ("CACHE.INVALIDATETAG tea STALE 5", "STALE"),
        ("CACHE.INVALIDATETAG tea STALE 3651d", "STALE"),
        (&format!("CACHE.INVALIDATETAG tea {too_many}"), "1000"),
        ("CACHE.INVALIDATEALL", "wrong number of arguments"),
        ("CACHE.INVALIDATEALL pa*", "pa*"),
        ("CACHE.INVALIDATEALL page:1", "page:1"),
        ("CACHE.INVALIDATEALL page:* TAG tea", "TAG"),
        ("CACHE.INVALIDATEALL page:* STALE -1s", "STALE"),
        ("CACHE.INVALIDATEALL TAGGED page:*", "page:*"),
        ("CACHE.PUT page:1 new TAG", "TAG"),
        ("CACHE.PUT page:1 new SNAPSHOT 1s", "SNAPSHOT"),
        (&format!("CACHE.PUT page:1 new {too_many}"), "1000"),
        (&format!("CACHE.SET page:2 $ v {too_many}"), "1000"),
        (&format!("CACHE.SETNULL page:2 $ {too_many}"), "1000"),
        ("CACHE.SET page:2 $ v TAG a b", "'b'"),
        ("CACHE.SET page:2 $ v SNAPSHOT", "SNAPSHOT"),
        ("CACHE.SET page:2 $ v SNAPSHOT 20", "SNAPSHOT"),
        ("CACHE.SETNULL page:2 $ SNAPSHOT -1ms", "SNAPSHOT"),
        ("CACHE.GETORLOCK page:3 BATCH", "BATCH"),
        ("CACHE.GUARD page:* SETTLE soon", "SETTLE"),
    ] {
        let error = client.run(command.replace('$', &token)).error();
        assert!(
            error.replace(',', "").contains(cause),
            "{command:.60}: {error}"
        );
    }
    client.peek("page:1").has(Hit, "old");
    assert_eq!(client.stat("invalidations"), 0);
    assert!(client.fill("page:2", token.parse().unwrap(), "v"));
}

#[test]
fn a_tag_is_any_bytes() {
    let (_server, mut client) = serve();
    let long = vec![b'x'; 1 << 20];
    let names: [&[u8]; 9] = [
        b"",
        b"TAG",
        b"STALE",
        b"TAGGED",
        b"*",
        b"a",
        HOSTILE,
        &long,
        &long[1..],
    ];
    for (key, tag) in names.iter().enumerate() {
        client.ok(("CACHE.PUT", key, "v", "TAG", tag));
    }
    for (key, tag) in names.iter().enumerate() {
        client.peek(&key.to_string()).has(Hit, "v");
        client.ok(("CACHE.INVALIDATETAG", tag));
        client.peek(&key.to_string()).is(Miss);
    }
}

#[test]
fn options_come_in_any_order_and_case_and_a_tag_may_repeat() {
    let (_server, mut client) = serve();
    outlast(1);
    let token = client.lock("page:1 batch 1 lease 1h");
    assert!(client.fill_with("page:1", token, "v tag a ex 7200 Tag b snapshot 0 TAG a"));
    assert_counts_down_from(client.pttl("page:1"), 2 * HOUR);
    client.ok("cache.invalidatetag x stale 1h tag b tag b");
    client.peek("page:1").has(Stale, "v");
    client.ok("cache.invalidateall tagged");
    client.peek("page:1").is(Miss);
}
