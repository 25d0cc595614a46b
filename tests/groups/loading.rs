//! Invalidations that come while a load runs.

use crate::support::*;

#[test]
fn an_invalidation_during_a_load_refuses_its_fill_and_frees_its_seat() {
    for_each_invalidation(|_, client, invalidation| {
        for window in ["", "STALE 1h"] {
            let [value, null] = ["page:1", "page:2"].map(|key| client.lock(key));
            client.ok(format!("{invalidation} {window}"));
            assert!(!client.fill_with("page:1", value, "old TAG milk TAG tea"));
            assert!(!client.yes_or_no(("CACHE.SETNULL page:2", null, "TAG", "tea")));
            client.peek("page:1").is(Miss);
            client.peek("page:2").is(Miss);
            client.await_drained();
        }
        assert_eq!(client.stat("refused_fills"), 4);
    });
}

#[test]
fn a_refused_token_gets_no_second_try_without_its_tags() {
    let (_server, mut client) = serve();
    let token = client.lock("k");
    client.ok(BY_TAG);
    assert!(!client.fill_with("k", token, "old TAG tea"));
    assert!(!client.fill("k", token, "old"));
}

#[test]
fn an_invalidation_before_the_lease_or_of_another_group_lets_the_fill_land() {
    for_each_invalidation(|_, client, invalidation| {
        let other = client.lock("other:1");
        let replies = client.atomically([invalidation, "CACHE.GETORLOCK page:1"]);
        client.ok("CACHE.INVALIDATETAG coffee");
        assert!(client.fill_with("page:1", replies[1].triple().lock(), "new TAG tea"));
        assert!(client.fill("other:1", other, "new"));
        assert_eq!(statuses(&client.ask_many("page:1 other:1")), [Hit, Hit]);
    });
}

#[test]
fn a_refresh_that_an_invalidation_overtakes_leaves_neither_value() {
    for_each_invalidation(|_, client, invalidation| {
        client.put_tagged("page:1");
        let token = client.ask("page:1 FORCE").has(Refresh, "old").number;
        client.ok(invalidation);
        client.peek("page:1").is(Miss);
        assert!(!client.fill_with("page:1", token, "newer TAG tea"));
        client.ask("page:1").lock();
    });
}

#[test]
fn extending_a_lease_does_not_make_it_younger() {
    for_each_invalidation(|_, client, invalidation| {
        let token = client.lock("page:1");
        client.ok(invalidation);
        client.run(("CACHE.EXTEND page:1", token, "2h")).int();
        assert!(!client.fill_with("page:1", token, "old TAG tea"));
    });
}

#[test]
fn of_two_loads_only_the_one_after_the_invalidation_lands() {
    for_each_invalidation(|server, client, invalidation| {
        let slow = client.lock("page:1 LEASE 1ms");
        outlast(1);
        client.ok(invalidation);
        let mut second = server.client();
        let fresh = second.lock("page:1");
        assert!(!client.fill_with("page:1", slow, "old TAG tea"));
        assert!(second.fill_with("page:1", fresh, "new TAG tea"));
        client.ask("page:1").has(Hit, "new");
    });
}

/// A load has no tags until its fill, so readers go on waiting for it.
fn for_each_invalidation_of_tags(test: impl Fn(&Server, &mut Client, &str)) {
    for invalidation in [BY_TAG, ALL_TAGGED] {
        let (server, mut client) = serve();
        test(&server, &mut client, invalidation);
    }
}

#[test]
fn a_refused_fill_passes_the_lease_to_a_waiter_and_the_old_row_to_none() {
    for_each_invalidation_of_tags(|server, client, invalidation| {
        let token = client.lock("page:1");
        client.ok(invalidation);
        let [mut first, mut second] = block(server, ["page:1"; 2]);
        assert!(!client.fill_with("page:1", token, "old TAG tea"));
        let token = first.recv().triple().lock();
        assert!(first.fill_with("page:1", token, "new TAG tea"));
        second.recv().triple().has(Hit, "new");
        client.await_drained();
    });
}

#[test]
fn a_group_that_is_invalidated_during_every_load_still_serves_its_waiters() {
    for_each_invalidation_of_tags(|server, client, invalidation| {
        let token = client.lock("page:1");
        let [mut loader, mut early] = block(server, ["page:1"; 2]);
        assert!(client.unlock("page:1", token));
        let token = loader.recv().triple().lock();
        client.ok(invalidation);
        let [mut late] = block(server, ["page:1"]);
        assert!(!loader.fill_with("page:1", token, "old TAG tea"));
        early.recv().triple().has(Hit, "old");
        late.recv().triple().lock();
    });
}

#[test]
fn a_waiter_takes_over_from_an_invalidated_load_that_never_ends() {
    for_each_invalidation(|server, client, invalidation| {
        client.lock("page:1 LEASE 100ms");
        let mut waiter = server.client();
        waiter.send("CACHE.GETORLOCK page:1 WAIT 1h");
        client.ok(invalidation);
        waiter.recv().triple().lock();
    });
}

#[test]
fn a_call_that_waits_for_a_seat_gets_a_lease_and_not_the_invalidated_value() {
    for_each_invalidation(|server, client, invalidation| {
        client.guard("* MAXLOADS 1");
        client.put_tagged("page:1");
        let token = client.lock("other:1");
        client.ok(invalidation);
        let [mut waiter] = block(server, ["page:1"]);
        client.ok(invalidation);
        assert!(client.unlock("other:1", token));
        let token = waiter.recv().triple().lock();
        assert!(waiter.fill_with("page:1", token, "new TAG tea"));
    });
}

#[test]
fn a_reader_does_not_wait_for_a_load_whose_pattern_was_invalidated() {
    let (server, mut client) = serve();
    let old = client.lock("page:1");
    client.ok(BY_PATTERN);
    let new = server.client().lock("page:1");
    assert!(!client.fill("page:1", old, "old"));
    assert!(client.fill("page:1", new, "new"));
}
