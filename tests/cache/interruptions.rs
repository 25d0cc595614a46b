//! Whatever happens to a key or a connection, no waiter hangs and no slot leaks.

use crate::support::*;

/// Interrupts a load of `k` that has three waiters, who then behave as an application would.
fn survives(interrupt: impl FnOnce(&mut Client)) {
    let (server, mut client) = start(&["* MAXLOADS 4"]);
    let token = client.lock("k");
    let mut waiters = Vec::from(block(&server, ["k"; 3]));
    interrupt(&mut server.client());
    while !waiters.is_empty() {
        for (mut waiter, reply) in answered(&mut waiters) {
            match reply.status {
                Lock => assert!(waiter.fill("k", reply.number, "new")),
                Wait => assert_eq!(reply.number, 1),
                _ => drop(reply.has(Hit, "new")),
            }
        }
    }
    assert!(!client.fill("k", token, "old"));
    client.await_drained();
    eventually("no key is tracked", || client.stat("tracked_keys") == 0);
    for key in ["a", "b", "c", "d"] {
        client.lock(key);
    }
}

fn survives_commands(commands: &[&str]) {
    survives(|client| {
        let replies = client.pipeline(commands.iter().copied());
        assert!(!replies.iter().any(Reply::is_error), "{replies:?}");
    });
}

#[test]
fn deleting_the_key_leaves_no_waiter_hanging() {
    survives_commands(&["DEL k"]);
    survives_commands(&["UNLINK k"]);
    survives_commands(&["MULTI", "DEL k", "CACHE.PUT k new", "EXEC"]);
}

#[test]
fn overwriting_the_key_leaves_no_waiter_hanging() {
    survives_commands(&["SET k new"]);
    survives_commands(&["MSET j new k new"]);
    survives_commands(&["CACHE.PUT j new", "COPY j k REPLACE"]);
}

#[test]
fn expiry_leaves_no_waiter_hanging() {
    survives_commands(&["PEXPIRE k 10"]);
}

#[test]
fn eviction_leaves_no_waiter_hanging() {
    survives(|client| {
        client
            .run("CONFIG SET maxmemory-policy allkeys-random maxmemory 1")
            .ok();
        eventually("the key is evicted", || {
            client.info("stats").int("evicted_keys") > 0
        });
        client.run("CONFIG SET maxmemory 0").ok();
    });
}

#[test]
fn renaming_or_moving_the_key_leaves_no_waiter_hanging() {
    survives_commands(&["RENAME k away"]);
    survives_commands(&["CACHE.PUT j new", "RENAME j k"]);
    survives_commands(&["MOVE k 1"]);
}

#[test]
fn flushing_leaves_no_waiter_hanging() {
    for flush in ["FLUSHALL", "FLUSHALL ASYNC", "FLUSHDB"] {
        survives_commands(&[flush]);
    }
}

#[test]
fn swapping_databases_leaves_no_waiter_hanging() {
    survives_commands(&["SWAPDB 0 1"]);
    survives_commands(&["SELECT 1", "CACHE.PUT k new", "SWAPDB 1 0"]);
}

#[test]
fn reloading_the_dataset_leaves_no_waiter_hanging() {
    survives_commands(&["DEBUG RELOAD"]);
}

#[test]
fn what_happens_in_another_database_disturbs_nobody() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let [mut waiter] = block(&server, ["k"]);
    server.client().pipeline([
        "SELECT 1",
        "CACHE.PUT k v",
        "DEL k",
        "FLUSHDB",
        "SWAPDB 1 2",
    ]);
    assert!(client.fill("k", token, "v"));
    waiter.recv().triple().has(Hit, "v");
}

#[test]
fn client_unblock_ends_a_wait_and_the_lease_goes_to_the_next() {
    let (server, mut client) = start(&[]);
    for mode in ["TIMEOUT", "ERROR"] {
        let token = client.lock(mode);
        let mut unblocked = server.client();
        let id = unblocked.run("CLIENT ID").int();
        unblocked.send(("CACHE.GETORLOCK", mode, "WAIT", "1h"));
        client.await_blocked(1);
        let [mut next] = block(&server, [mode]);

        assert_eq!(client.run(("CLIENT UNBLOCK", id, mode)).int(), 1);
        let reply = unblocked.recv();
        assert!(reply.is_error() || reply.triple().status == Wait);
        assert_eq!(unblocked.run("PING").text(), "PONG");
        client.unlock(mode, token);
        let token = next.recv().triple().lock();
        next.unlock(mode, token);
        client.await_drained();
    }
}

#[test]
fn a_waiter_that_disconnects_is_passed_over() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let [gone, mut next] = block(&server, ["k", "k"]);
    drop(gone);
    eventually("one waiter is left", || client.stat("waiters") == 1);
    client.unlock("k", token);
    next.recv().triple().lock();
    assert_eq!(client.stat("loads_running"), 1);
}

#[test]
fn a_waiter_killed_as_it_is_promoted_leaks_no_slot() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    let token = client.lock("k");
    let mut victim = server.client();
    let id = victim.run("CLIENT ID").int();
    victim.send("CACHE.GETORLOCK k WAIT 1h LEASE 20ms");
    client.await_blocked(1);
    let [mut next] = block(&server, ["k"]);
    client.guard("* GRACE 1h");
    client.atomically([
        format!("CACHE.UNLOCK k {token}"),
        format!("CLIENT KILL ID {id}"),
    ]);
    next.recv().triple().lock();
}

#[test]
fn the_last_waiter_to_leave_takes_its_empty_entry_along() {
    let (server, mut client) = start(&["* MAXLOADS 1"]);
    client.lock("occupant");
    let waiters = block(&server, ["k", "k"]);
    assert_eq!(client.explain("k").text("entry"), "empty");
    client.peek("k").is(Miss);
    drop(waiters);
    eventually("the entry is gone", || !client.exists("k"));
}

#[test]
fn a_waiter_unblocked_as_it_is_promoted_gets_a_reply_or_is_disconnected() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let mut waiter = server.client();
    let id = waiter.run("CLIENT ID").int();
    waiter.send("CACHE.GETORLOCK k WAIT 1h");
    client.await_blocked(1);
    client.atomically([
        format!("CACHE.UNLOCK k {token}"),
        format!("CLIENT UNBLOCK {id}"),
    ]);
    match waiter.try_recv() {
        Ok(reply) => {
            if let Some(token) = reply.triple().token() {
                assert!(waiter.unlock("k", token));
            }
            assert_eq!(waiter.run("PING").text(), "PONG", "one reply, not two");
        }
        Err(error) => assert!(!error.is_timeout(), "the waiter hangs"),
    }
    client.await_drained();
}
