//! Nothing that was invalidated comes back with a restart, and nothing else is lost.

use crate::scene::{assert_carries_on, invalidate, store};
use crate::support::*;

const PREAMBLE: [&str; 2] = ["yes", "no"];

fn with_aof(preamble: &str) -> Server {
    let config = format!("appendonly yes\nappendfsync no\naof-use-rdb-preamble {preamble}");
    options().config(config).start()
}

#[test]
fn a_snapshot_holds_invalidations_also_when_it_is_saved_again() {
    for restarts in 1..=2 {
        let mut server = options().start();
        store(&server);
        invalidate(&server);
        for _ in 0..restarts {
            server.client().ok("SAVE");
            server.restart();
        }
        assert_carries_on(&server);
    }
}

#[test]
fn a_reload_holds_invalidations() {
    let server = options().start();
    store(&server);
    invalidate(&server);
    server.client().ok("DEBUG RELOAD");
    assert_carries_on(&server);
}

#[test]
fn an_aof_holds_invalidations_wherever_a_rewrite_falls() {
    const REWRITE: fn(&Server) = Server::rewrite_aof;
    let orders: [&[fn(&Server)]; 3] = [
        &[store, invalidate],
        &[store, REWRITE, invalidate],
        &[store, invalidate, REWRITE],
    ];
    for preamble in PREAMBLE {
        for (number, steps) in orders.into_iter().enumerate() {
            println!("order {number}, preamble {preamble}");
            let mut server = with_aof(preamble);
            steps.iter().for_each(|step| step(&server));
            server.restart();
            assert_carries_on(&server);
        }
    }
}

#[test]
fn an_aof_holds_invalidations_through_a_second_rewrite_and_restart() {
    for preamble in PREAMBLE {
        let mut server = with_aof(preamble);
        store(&server);
        invalidate(&server);
        for _ in 0..2 {
            server.rewrite_aof();
            server.restart();
        }
        assert_carries_on(&server);
    }
}

#[test]
fn an_aof_holds_invalidations_that_came_during_its_rewrite() {
    for preamble in PREAMBLE {
        let mut server = with_aof(preamble);
        store(&server);
        let mut client = server.client();
        client.ok("CONFIG SET rdb-key-save-delay 3000");
        client.run("BGREWRITEAOF").text();
        invalidate(&server);
        server.await_rewrite();
        server.restart();
        assert_carries_on(&server);
    }
}

#[test]
fn an_aof_that_is_turned_on_later_holds_earlier_invalidations() {
    for preamble in PREAMBLE {
        let mut server = options().start();
        store(&server);
        invalidate(&server);
        let mut client = server.client();
        client.ok(format!(
            "CONFIG SET aof-use-rdb-preamble {preamble} appendonly yes"
        ));
        server.await_rewrite();
        server.reconfigure(options().config("appendonly yes"));
        server.restart();
        assert_carries_on(&server);
    }
}

#[test]
fn a_restart_does_not_open_a_stale_window_again() {
    let mut servers = [options().start(), with_aof("no")];
    for server in &servers {
        let mut client = server.client();
        for (key, invalidation) in ["a", "page:1"].into_iter().zip([BY_TAG, BY_PATTERN]) {
            client.put_tagged(key);
            client.ok((invalidation, "STALE", "200ms"));
        }
        client.ok("SAVE");
    }
    outlast(200);
    for server in &mut servers {
        server.restart();
        assert_eq!(statuses(&server.client().ask_many("a page:1")), [Lock; 2]);
    }
}

#[test]
fn an_invalidation_counts_toward_a_save_point() {
    for_each_invalidation(|_, client, invalidation| {
        client.put_tagged("page:1");
        client.ok("SAVE");
        client.ok(invalidation);
        assert!(
            client
                .info("persistence")
                .int("rdb_changes_since_last_save")
                > 0
        );
    });
}

#[test]
fn what_version_1_stored_is_older_than_any_invalidation() {
    let snapshot = include_bytes!("../fixtures/v1/snapshot.rdb");
    let (_server, mut client) = start_with(
        Server::with().file("dump.rdb", snapshot),
        &["entry:* TTL 1h"],
    );
    client.ok(ALL_TAGGED);
    client.peek("entry:fresh").has(Hit, "tea");
    client.ok("CACHE.INVALIDATEALL entry:*");
    for key in ["entry:fresh", "entry:stale", "entry:null"] {
        client.ask(key).lock();
    }
}
