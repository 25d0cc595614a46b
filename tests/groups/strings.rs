//! Plain strings, which have no stamp, and plain `GET`.

use crate::support::*;

#[test]
fn after_a_patterns_first_invalidation_its_plain_strings_are_misses() {
    let (server, mut client) = serve();
    client.ok("SET page:before old");
    client.ok(BY_TAG);
    client.ok(ALL_TAGGED);
    client.ask("page:before").has(Hit, "old");
    client.ok(BY_PATTERN);
    client.ok("SET page:after old");
    for key in ["page:before", "page:after"] {
        client.peek(key).is(Miss);
        assert_eq!(client.run(("GET", key)).text(), "old");
        let token = client.lock(key);
        server.client().ask(key).is(Wait);
        assert!(client.unlock(key, token));
        let token = client.lock(key);
        assert!(client.fill(key, token, "new"));
        client.ask(key).has(Hit, "new");
    }
}

#[test]
fn invalidating_everything_leaves_strings_without_a_guard_alone() {
    let (_server, mut client) = serve();
    client.ok("SET session mine");
    client.put("entry old");
    client.ok("CACHE.INVALIDATEALL *");
    client.ask("session").has(Hit, "mine");
    assert_eq!(client.run("GET session").text(), "mine");
    client.ask("entry").lock();
}

#[test]
fn plain_get_sees_no_invalidated_value_on_a_primary_or_its_replica() {
    for window in ["", "STALE 1h"] {
        for_each_invalidation(|primary, client, invalidation| {
            client.guard("page:* PLAINGET yes");
            client.put_tagged("page:1");
            client.ok("SET page:string old");
            assert_eq!(client.run("GET page:1").text(), "old");
            let replica = primary.replica();
            client.ok(format!("{invalidation} {window}"));
            replica.sync_with(primary);
            for node in [client, &mut replica.client()] {
                assert!(node.run("GET page:1").is_nil());
                assert_eq!(
                    node.run("GET page:string").is_nil(),
                    invalidation == BY_PATTERN
                );
            }
        });
    }
}
