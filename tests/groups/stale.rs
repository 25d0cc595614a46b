//! Invalidating with `STALE`.

use crate::support::*;

#[test]
fn one_reader_reloads_while_the_others_get_the_old_value() {
    for_each_invalidation(|server, client, invalidation| {
        client.put_tagged("page:1");
        client.put_tagged_null("page:2");
        client.ok((invalidation, "STALE", "1h"));
        assert_counts_down_from(client.explain("page:1").int("stale_ms"), HOUR);
        let token = client.ask("page:1").has(Refresh, "old").number;
        server.client().ask("page:1 WAIT 1h").has(Stale, "old");
        assert!(client.fill_with("page:1", token, "new TAG tea"));
        client.ask("page:1").has(Hit, "new");
        client.ask("page:2").lock();
    });
}

#[test]
fn a_later_window_can_be_shorter_but_not_longer() {
    for_each_invalidation(|_, client, invalidation| {
        for windows in [["1h", "2h"], ["2h", "1h"]] {
            client.ok(invalidation);
            client.put_tagged("page:1");
            for window in windows {
                client.ok((invalidation, "STALE", window));
            }
            client.peek("page:1").has(Stale, "old");
            assert!(client.explain("page:1").int("stale_ms") <= HOUR);
        }
    });
}

#[test]
fn a_later_window_revives_nothing() {
    for_each_invalidation(|_, client, invalidation| {
        for first in ["", "STALE 0", "STALE 20ms"] {
            client.put_tagged("page:1");
            client.ok(format!("{invalidation} {first}"));
            outlast(20);
            client.put_tagged("page:2");
            client.ok((invalidation, "STALE", "1h"));
            assert_eq!(client.peek("page:1").status, Miss, "{first}");
            client.peek("page:2").has(Stale, "old");
        }
    });
}

#[test]
fn the_strictest_of_an_entrys_groups_decides() {
    for strict in INVALIDATIONS {
        for_each_invalidation(|_, client, lenient| {
            client.put_tagged("page:1");
            client.ok((lenient, "STALE", "1h"));
            client.peek("page:1").has(Stale, "old");
            client.ok(strict);
            client.ok((lenient, "STALE", "1h"));
            client.peek("page:1").is(Miss);
        });
    }
}

#[test]
fn a_window_is_cut_short_by_the_values_own_life_and_not_lengthened_by_the_guards() {
    for_each_invalidation(|_, client, invalidation| {
        client.put("page:1 old PX 20 TAG tea");
        client.ok((invalidation, "STALE", "1h"));
        outlast(20);
        client.peek("page:1").is(Miss);

        client.guard("page:* STALE 1h");
        client.put_tagged("page:2");
        client.ok((invalidation, "STALE", "20ms"));
        outlast(20);
        client.ask("page:2").lock();
    });
}
