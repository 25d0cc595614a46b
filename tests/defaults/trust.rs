//! A filter is suspect whenever an invalidation may have missed it, and only then.

use crate::support::*;

const INSERT: &str = "CACHE.INVALIDATE p:2";
const GUARD: &str = "CACHE.GUARD p:* FILTER f";

/// Runs the commands on a server whose guard has the sealed filter `f`.
fn after(commands: &[&str]) -> (Server, Client) {
    let server = patient().start();
    let mut client = server.client();
    client.all(&[GUARD, "BF.RESERVE f 1e-15 100"]);
    client.seal_with("f", "1");
    client.all(commands);
    (server, client)
}

#[track_caller]
fn assert_suspect(client: &mut Client) {
    assert_eq!(client.filter_state("f"), "suspect");
    let explained = client.run("CACHE.EXPLAIN p:2").fields();
    assert_eq!(explained.text("filter_state"), "suspect");
    client.ask("p:2").lock();
}

macro_rules! suspect_after {
    ($($name:ident: $commands:expr;)+) => {$(
        #[test]
        fn $name() {
            assert_suspect(&mut after(&$commands).1);
        }
    )+};
}

suspect_after! {
    suspect_after_a_reset: ["CACHE.GUARD p:* RESET", INSERT, GUARD];
    suspect_after_an_unguard: ["CACHE.UNGUARD p:*", INSERT, GUARD];
    suspect_after_another_filter_and_back: ["CACHE.GUARD p:* FILTER g", INSERT, GUARD];
    suspect_after_a_narrower_guard: ["CACHE.GUARD p:2*", INSERT, "CACHE.UNGUARD p:2*"];
    suspect_after_a_narrower_guard_with_its_own_filter:
        ["CACHE.GUARD p:*2 FILTER g", INSERT, "CACHE.UNGUARD p:*2"];
    suspect_after_a_seal_while_unguarded: ["CACHE.UNGUARD p:*", "BF.SEAL f", INSERT, GUARD];
    suspect_after_a_rename_and_back: ["RENAME f g", INSERT, "RENAME g f"];
    suspect_after_a_move_and_back: ["MOVE f 1", INSERT, "SELECT 1", "MOVE f 0", "SELECT 0"];
    suspect_after_a_swap_and_back: ["SWAPDB 0 1", INSERT, "SWAPDB 0 1"];
    suspect_after_a_copy_is_put_back: ["COPY f g", INSERT, "COPY g f REPLACE"];
    suspect_after_another_filter_is_renamed_over_it: ["BF.ADD g 1", "BF.SEAL g", INSERT, "RENAME g f"];
}

fn rebuild_around(client: &mut Client, commands: &[&str]) {
    let build = client.run("BF.REBUILD f").int();
    client.all(&["BF.ADD f 1"]);
    client.all(commands);
    client.run(("BF.SEAL f BUILD", build)).ok();
}

#[test]
fn suspect_after_a_rebuild_while_unguarded() {
    let (_server, mut client) = after(&["CACHE.UNGUARD p:*"]);
    rebuild_around(&mut client, &[INSERT]);
    client.all(&[GUARD]);
    assert_suspect(&mut client);
}

#[test]
fn suspect_after_a_rebuild_that_began_before_the_guard_came_back() {
    let (_server, mut client) = after(&["CACHE.UNGUARD p:*"]);
    rebuild_around(&mut client, &[INSERT, GUARD]);
    assert_suspect(&mut client);
}

#[test]
fn a_rebuild_or_a_seal_under_the_guard_ends_the_suspicion() {
    let (_server, mut client) = after(&["CACHE.UNGUARD p:*", INSERT, GUARD]);
    rebuild_around(&mut client, &[]);
    assert_eq!(client.filter_state("f"), "sealed");
    client.all(&["RENAME f g", "RENAME g f", "BF.SEAL f"]);
    assert_eq!(client.filter_state("f"), "sealed");
}

#[test]
fn a_change_that_leaves_the_feed_alone_leaves_it_sealed() {
    let (_server, mut client) = after(&[]);
    for change in [
        "CACHE.GUARD p:* TTL 1m",
        GUARD,
        "CACHE.GUARD p:* RESET FILTER f",
        "CACHE.GUARD * MAXLOADS 5",
        "CACHE.GUARD other:* FILTER g",
        "CACHE.UNGUARD other:*",
        "COPY f backup",
        "SWAPDB 1 2",
    ] {
        client.all(&[INSERT, change, INSERT]);
        assert_eq!(client.filter_state("f"), "sealed", "{change}");
    }
    client.ask("p:3").is(Absent);
}

#[test]
fn sealing_first_and_guarding_next_on_a_quiet_server_leaves_it_sealed() {
    let server = Server::start();
    let mut client = server.client();
    client.seal_with("f", "1");
    client.all(&[GUARD]);
    assert_eq!(client.filter_state("f"), "sealed");
}
