//! One logical database for each way to invalidate, so that a single restart or sync tries them all.

use crate::support::*;

/// By database. The last is left alone.
pub const CASES: [(&str, &str); 7] = [
    (BY_TAG, ""),
    (BY_PATTERN, ""),
    (ALL_TAGGED, ""),
    (BY_TAG, "STALE 1h"),
    (BY_PATTERN, "STALE 1h"),
    (ALL_TAGGED, "STALE 1h"),
    ("", ""),
];

fn in_each_database(server: &Server, step: impl Fn(&mut Client, &str, &str)) {
    let mut client = server.client();
    for (db, (invalidation, stale)) in CASES.into_iter().enumerate() {
        println!("in database {db}: {invalidation} {stale}");
        client.ok(("SELECT", db));
        step(&mut client, invalidation, stale);
    }
}

pub fn store(server: &Server) {
    in_each_database(server, |client, _, _| {
        client.put_tagged("page:old");
        client.put_tagged("page:asked");
        client.put_tagged_null("page:null");
        client.put("page:untagged old");
        client.put("other:tagged old TAG coffee TAG milk");
        client.put("other:untagged old");
        client.ok("SET page:string old");
        let dump = client.dump("page:old");
        client.ok(("SET dump", dump));
    });
}

/// Leaves the outdated entries unread, but for one whose load then fails.
pub fn invalidate(server: &Server) {
    in_each_database(server, |client, invalidation, stale| {
        if !invalidation.is_empty() {
            client.ok(format!("{invalidation} {stale}"));
            let token = client.ask("page:asked").token().unwrap();
            assert!(client.unlock("page:asked", token));
        }
        let token = client.lock("page:new");
        assert!(client.fill_with("page:new", token, "new TAG tea"));
    });
}

/// What was invalidated is gone or stale, and all else is a hit. This only reads.
pub fn assert_holds(server: &Server) {
    assert_entries(server);
    in_each_database(server, |client, invalidation, _| {
        let is_miss = client.peek("page:string").status == Miss;
        assert_eq!(is_miss, invalidation == BY_PATTERN);
    });
}

/// The part of [`assert_holds`] that entries carry with them.
pub fn assert_entries(server: &Server) {
    in_each_database(server, |client, invalidation, stale| {
        let outdated = if stale.is_empty() { Miss } else { Stale };
        for (key, covered_by, status, otherwise) in [
            ("page:old", &INVALIDATIONS[..], outdated, Hit),
            ("page:asked", &INVALIDATIONS, outdated, Hit),
            ("page:null", &INVALIDATIONS, Miss, Null),
            ("page:untagged", &[BY_PATTERN], outdated, Hit),
            ("other:tagged", &[ALL_TAGGED], outdated, Hit),
            ("other:untagged", &[], Miss, Hit),
            ("page:new", &[], Miss, Hit),
        ] {
            let is_covered = covered_by.contains(&invalidation);
            let expected = if is_covered { status } else { otherwise };
            assert_eq!(client.peek(key).status, expected, "{key}");
        }
        if outdated == Stale {
            let [old, new] =
                ["page:old", "page:new"].map(|key| client.explain(key).int("stale_ms"));
            assert!(
                old < new - 8 * HOUR,
                "the window is an hour, and a life ten"
            );
        }
    });
}

/// Beyond [`assert_holds`]: old dumps stay outdated, and entries still know their tags.
pub fn assert_carries_on(primary: &Server) {
    assert_holds(primary);
    in_each_database(primary, |client, invalidation, _| {
        let dump = client.run("GET dump");
        client.restore("page:restored", dump.bytes());
        let is_hit = client.peek("page:restored").status == Hit;
        assert_eq!(is_hit, invalidation.is_empty());
    });
    assert_tags(primary);
}

pub fn assert_tags(primary: &Server) {
    in_each_database(primary, |client, _, _| {
        client.ok("CACHE.INVALIDATETAG milk");
        client.peek("other:tagged").is(Miss);
        client.peek("page:new").has(Hit, "new");
        client.ok(BY_TAG);
        client.ask("page:new").lock();
    });
}
