//! Another module answers a keyspace event, in the middle of our command, with a command of its own.

use crate::support::*;

/// What comes first, the event, and the command that causes it. `$` is the token of `k:1`.
const CAUSES: [(&str, &str, &str); 14] = [
    ("PING", "cache.lock", "CACHE.GETORLOCK k:1"),
    ("PING", "cache.lock", "CACHE.MGETORLOCK k:1 k:2 k:3"),
    (LOCK, "cache.set", "CACHE.SET k:1 $ v"),
    (LOCK, "cache.set", "CACHE.PUT k:1 v"),
    (LOCK, "cache.setnull", "CACHE.SETNULL k:1 $"),
    (LOCK, "del", "CACHE.UNLOCK k:1 $"),
    (
        "CACHE.PUT k:1 v",
        "cache.invalidate",
        "CACHE.INVALIDATE k:1 STALE 1h",
    ),
    (LOCK, "bf.add", "CACHE.SET k:1 $ v"),
    (LOCK, "bf.add", "CACHE.INVALIDATE k:1"),
    ("PING", "bf.add", "BF.MADD ids 7 8 9"),
    ("CACHE.PUT k:1 v PX 1", "expired", "CACHE.GETORLOCK k:1"),
    (
        "CACHE.PUT k:2 v PX 1",
        "expired",
        "CACHE.MGETORLOCK k:1 k:2 k:3",
    ),
    ("PEXPIRE ids 1", "expired", "CACHE.MGETORLOCK k:1 k:2 k:3"),
    ("PING", "keymiss", "CACHE.GET k:1"),
];

const LOCK: &str = "CACHE.GETORLOCK k:1";

fn beside_a_neighbour() -> (Server, Client) {
    let options = patient().module_args("guard k:* FILTER ids");
    let server = options.neighbour_before("").start();
    let mut client = server.client();
    client.all(&["DEBUG SET-ACTIVE-EXPIRE 0"]);
    (server, client)
}

/// Gives the command's reply, and the one that the neighbour got.
#[track_caller]
fn interrupt(client: &mut Client, command: &str, event: &str, answer: &str) -> (Reply, Reply) {
    client.run(format!("NEIGHBOUR.ON {event} {answer}")).ok();
    let reply = client.run(command);
    let nested = client.run("NEIGHBOUR.REPLY");
    assert!(!nested.is_nil(), "{command} caused no {event}");
    (
        reply,
        Reply(redis::parse_redis_value(nested.bytes()).unwrap()),
    )
}

/// Both commands succeed, nothing is left behind, and a replica ends up with the same keys.
fn every_event_takes(answers: &[&str]) {
    let (server, mut client) = beside_a_neighbour();
    let replica = server.replica();
    for (first, event, command) in CAUSES {
        for answer in answers {
            println!("{command}: {event}: {answer}");
            client.all(&[
                "FLUSHALL",
                "CACHE.GUARD k:* FILTER ids",
                "BF.RESERVE ids 0.0001 100",
            ]);
            let reply = client.run(first);
            let token = if first == LOCK {
                reply.triple().lock()
            } else {
                0
            };
            std::thread::sleep(std::time::Duration::from_millis(3));
            let command = command.replace('$', &token.to_string());
            let (reply, nested) = interrupt(&mut client, &command, event, answer);
            assert!(
                !reply.is_error() && !nested.is_error(),
                "{reply:?} {nested:?}"
            );
            client.all(&["CACHE.REVOKE *"]);
            await_drained(&mut client);
            // The server replicates an expiry after its event, so a replica loses any module's answer.
            if event != "expired" {
                await_same_contents(&server, &replica);
            }
        }
    }
}

#[test]
fn any_event_may_be_answered_with_a_flush() {
    every_event_takes(&["FLUSHDB"]);
}

#[test]
fn any_event_may_be_answered_by_removing_or_replacing_our_keys() {
    every_event_takes(&["DEL k:1 k:3", "DEL ids", "SET k:1 theirs"]);
}

#[test]
fn any_event_may_be_answered_with_a_command_of_ours() {
    every_event_takes(&[
        "CACHE.GETORLOCK k:1",
        "CACHE.MGETORLOCK k:3 k:4",
        "CACHE.PUT k:1 nested",
        "CACHE.INVALIDATE k:1",
        "CACHE.INVALIDATEALL k:*",
        "CACHE.UNGUARD k:*",
        "BF.ADD ids nested",
    ]);
}

#[test]
fn a_lease_whose_event_removes_its_key_is_void() {
    let (_server, mut client) = beside_a_neighbour();
    for answer in [
        "FLUSHDB",
        "DEL k:1",
        "SET k:1 theirs",
        "CACHE.INVALIDATE k:1",
    ] {
        for command in [LOCK, "CACHE.MGETORLOCK k:1 k:2"] {
            client.all(&["FLUSHALL"]);
            let (reply, _) = interrupt(&mut client, command, "cache.lock", answer);
            let lease = if command == LOCK {
                reply
            } else {
                reply.array().remove(0)
            };
            assert!(
                !client.fill("k:1", lease.triple().lock(), "old"),
                "{command}: {answer}"
            );
        }
    }
}

#[test]
fn a_nested_read_sees_what_the_event_announces() {
    let (server, mut client) = beside_a_neighbour();
    let (reply, nested) = interrupt(&mut client, LOCK, "cache.lock", LOCK);
    nested.triple().is(Wait);
    let mut waiter = waiter(&server, "k:1");
    let fill = format!("CACHE.SET k:1 {} tea", reply.triple().lock());
    let (reply, nested) = interrupt(&mut client, &fill, "cache.set", LOCK);
    assert_eq!(reply.int(), 1);
    nested.triple().has(Hit, "tea");
    waiter.recv().triple().has(Hit, "tea");
}
