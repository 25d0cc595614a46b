//! `filter load` on one server.

use crate::support::*;

const LOAD: &str = "filter load p:*";

#[test]
fn a_load_seals_a_filter_of_the_right_size_and_the_next_replaces_it() {
    let (server, mut client) = guarded(&format!("bf-aliases no {GUARD}"));
    let replica = server.replica();
    let printed = tool(&server.url(), LOAD).with_ids(0..200_000).succeeds();
    assert!(
        printed.starts_with("Sealed 'ids' with 200,000 ids: "),
        "{printed}"
    );
    let filter = state(&mut client, "ids");
    assert_eq!((filter.int("layers"), filter.int("capacity")), (1, 250_016));
    assert_eq!(rejected([&server], keys(0..200_000).step_by(97)), 0);
    assert!(rejected([&server], keys(200_000..201_000)) >= 985);

    // A replica leads to its primary.
    let again = tool(&replica.url(), "filter load p:* --error-rate 0.0000001");
    again.with_ids(1000..200_000).succeeds();
    assert_eq!(rejected([&server], keys(0..2000)), 1000);
    replica.sync_with(&server);
    assert_eq!(
        client.run("DEBUG DIGEST").text(),
        replica.client().run("DEBUG DIGEST").text()
    );
}

#[test]
fn the_filter_goes_into_the_logical_database_of_the_url() {
    let (server, mut client) = guarded(GUARD);
    tool(&format!("{}/3", server.url()), LOAD)
        .with_ids(0..5)
        .succeeds();
    assert_eq!(client.run("DBSIZE").int(), 0);
    client.run("SELECT 3").ok();
    assert_eq!(state(&mut client, "ids").text("state"), "sealed");
}

#[test]
fn a_list_that_is_empty_or_much_shorter_than_the_last_needs_a_word() {
    let (server, mut client) = guarded(GUARD);
    let load = |options| tool(&server.url(), &format!("{LOAD} {options}"));
    load("").with_ids(0..0).fails_with("there are no ids");
    assert_eq!(client.run("DBSIZE").int(), 0);
    load("").with_ids(0..1000).succeeds();
    let before = client.run("DEBUG DIGEST").text();
    load("").with_ids(0..400).fails_with("say --expect 400");
    load("--expect 1000")
        .with_ids(0..999)
        .fails_with("there are 999 ids");
    assert_eq!(client.run("DEBUG DIGEST").text(), before);
    load("--expect 0").with_ids(0..0).succeeds();
    assert_eq!(rejected([&server], keys(0..10)), 10);
    load("").with_file("repeats", "7\n".repeat(500)).succeeds();
}

#[test]
fn a_guard_that_cannot_be_loaded_is_named() {
    let (server, mut client) = guarded(&format!(
        "{GUARD} guard bare:* guard b:{{}}:* FILTER b:{{}}"
    ));
    client.run("SET ids text").ok();
    for (arguments, cause) in [
        (
            "q:*",
            "no guard has the pattern 'q:*'; there are '*', 'b:{}:*', 'bare:*', 'p:*'",
        ),
        ("bare:*", "CACHE.GUARD 'bare:*' FILTER name"),
        ("p:*", "the filter 'ids': WRONGTYPE"),
        ("p:* --buckets 4", "has no {}"),
        ("b:{}:*", "--buckets N"),
    ] {
        tool(&server.url(), &format!("filter load {arguments}"))
            .with_ids(0..5)
            .fails_with(cause);
    }
    let bare = Server::with().without_module().start();
    tool(&bare.url(), LOAD)
        .with_ids(0..5)
        .fails_with("without the cacheguard module");
}

#[test]
fn a_pipe_is_sized_as_a_file_is() {
    let (server, mut client) = guarded(GUARD);
    let mut load = tool(&server.url(), "filter load p:* -").spawn();
    load.feed("1\n2\n3\n4");
    load.finish().succeeds();
    assert_eq!(state(&mut client, "ids").int("capacity"), 21);
    assert_eq!(rejected([&server], keys(1..5)), 0);
}

#[test]
fn a_row_that_is_announced_while_a_pipe_is_open_is_kept() {
    let (server, mut client) = guarded(GUARD);
    let mut load = tool(&server.url(), "filter load p:* -").spawn();
    load.feed("1\n2\n");
    await_build(&mut client, "ids");
    client.run("CACHE.INVALIDATE p:3").int();
    load.finish().succeeds();
    assert_eq!(rejected([&server], keys(1..5)), 1);
}

#[test]
fn a_pipe_that_breaks_off_leaves_the_old_filter_answering() {
    let (server, mut client) = guarded(GUARD);
    tool(&server.url(), LOAD).with_ids(0..3000).succeeds();
    let mut load = tool(&server.url(), "filter load p:* -").spawn();
    load.feed(&numbers(0..3000)[..8192]);
    load.finish().fails_with("in the middle of a line");
    assert_eq!(state(&mut client, "ids").text("state"), "sealed");
    assert_eq!(rejected([&server], keys(0..3000)), 0);
}

#[test]
fn a_load_is_not_sealed_after_it_lost_its_connection_or_its_build() {
    for (mishap, cause) in [
        ("CLIENT KILL TYPE normal", "cannot talk to"),
        ("CACHE.BFREBUILD ids", "that build is not under way"),
    ] {
        let (server, mut client) = guarded(GUARD);
        let mut load = tool(&server.url(), "filter load p:* -").spawn();
        load.feed("1\n2\n");
        await_build(&mut client, "ids");
        client.run(mishap).int();
        client.run("CACHE.INVALIDATE p:3").int();
        load.finish().fails_with(cause);
        assert_eq!(state(&mut client, "ids").text("state"), "open");
    }
}

#[test]
fn a_filter_over_the_limit_is_refused() {
    let (server, mut client) = guarded(GUARD);
    client
        .run("CONFIG SET cacheguard.max-filter-bytes 100000")
        .ok();
    tool(&server.url(), LOAD)
        .with_ids(0..100_000)
        .fails_with("max-filter-bytes");
}
