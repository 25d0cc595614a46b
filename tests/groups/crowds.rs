//! Many readers, and many tags.

use crate::support::*;

fn put_many(client: &mut Client, prefix: &str, entries: usize, options: &str) -> String {
    let keys: Vec<_> = (0..entries).map(|n| format!("{prefix}{n}")).collect();
    let puts = keys
        .iter()
        .map(|key| format!("CACHE.PUT {key} old {options}"));
    client.pipeline(puts).iter().for_each(Reply::ok);
    keys.join(" ")
}

#[test]
fn three_thousand_readers_of_a_stale_group_are_answered_at_once_and_a_hundred_reload() {
    for invalidation in [BY_TAG, BY_PATTERN] {
        let (server, mut client) = serve();
        let keys = put_many(&mut client, "page:", 3000, "TAG tea");
        client.ok((invalidation, "STALE", "1h"));
        let calls = keys
            .split(' ')
            .map(|key| ("CACHE.GETORLOCK", key, "WAIT", "1h"));
        let mut readers = crowd(&server, calls);
        let replies: Vec<_> = readers.iter_mut().map(|it| it.recv().triple()).collect();
        assert_eq!(
            [Refresh, Stale].map(|status| count(&replies, status)),
            [100, 2900]
        );
        assert_eq!(client.stat("loads_running"), 100);
    }
}

#[test]
fn a_flood_of_tags_in_little_memory_revives_nothing_and_spares_untagged_entries() {
    let small = options().config("maxmemory 8mb\nmaxmemory-policy allkeys-lru");
    let (_server, mut client) = start_with(small, &[]);
    let untagged = put_many(&mut client, "other:", 2000, "");
    let tagged = put_many(&mut client, "page:", 100, "TAG tea");
    let (dump, token) = (client.dump("page:0"), client.lock("page:slow"));
    let before = client.info("memory").int("used_memory");
    client.ok(BY_TAG);
    client.flood("CACHE.INVALIDATETAG", "flood:", 500_000);

    assert!(client.stat("stamped_tags") < 100_000);
    assert!(client.info("memory").int("used_memory") < before + (2 << 20));
    assert_eq!(count(&client.ask_many(&untagged), Hit), 2000);
    client.ok((BY_TAG, "STALE", "1h"));
    assert_eq!(count(&client.ask_many(&tagged), Lock), 100);
    assert!(!client.fill_with("page:slow", token, "old TAG tea"));
    client.restore("page:restored", &dump);
    client.peek("page:restored").is(Miss);

    let token = client.lock("page:new");
    assert!(client.fill_with("page:new", token, "new TAG tea TAG unheard-of"));
    client.ask("page:new").has(Hit, "new");
}

#[test]
fn a_million_other_tags_cost_an_entry_with_a_thousand_nothing() {
    let (_server, mut client) = serve();
    client.put(&format!("k v {}", tags("own:", 1000)));
    client.flood("CACHE.INVALIDATETAG", "flood:", 1_000_000);
    client.ask("k").has(Hit, "v");
}

#[test]
fn invalidations_work_when_memory_is_full() {
    for_each_invalidation(|_, client, invalidation| {
        client.put_tagged("page:1");
        client.ok("CONFIG SET maxmemory 1");
        assert!(client.run("SET a b").error().starts_with("OOM"));
        client.ok(invalidation);
        client.peek("page:1").is(Miss);
    });
}
