//! Keyspace events, `WATCH` and client tracking fire on real changes, and on nothing else.

use crate::support::*;

/// In order on one server: a command, and the events that it causes as `key event`. `$` is the
/// token of the latest lease.
const ENTRIES: &[(&str, &[&str])] = &[
    ("CACHE.INVALIDATE k", &[]),
    ("CACHE.GETORLOCK k", &["k cache.lock"]),
    ("CACHE.GETORLOCK k", &[]),
    ("CACHE.EXTEND k $ 2h", &[]),
    ("CACHE.SET k 1 forged", &[]),
    ("CACHE.SET k $ v", &["k cache.set"]),
    ("CACHE.GETORLOCK k", &[]),
    ("CACHE.MGETORLOCK k k", &[]),
    ("CACHE.GET k", &[]),
    ("CACHE.EXPLAIN k", &[]),
    ("CACHE.GETORLOCK k FORCE", &[]),
    ("CACHE.UNLOCK k $", &[]),
    ("CACHE.INVALIDATE k STALE 10m", &["k cache.invalidate"]),
    ("CACHE.INVALIDATE k STALE 20m", &[]),
    ("CACHE.GETORLOCK k", &[]),
    ("CACHE.SETNULL k $", &["k cache.setnull"]),
    ("CACHE.GETORLOCK k", &[]),
    ("CACHE.NULLS *", &[]),
    ("CACHE.PUT k v", &["k cache.set"]),
    ("CACHE.PUT k v EX never", &[]),
    ("CACHE.INVALIDATE k", &["k del"]),
    ("CACHE.GETORLOCK k", &["k cache.lock"]),
    ("CACHE.UNLOCK k $", &["k del"]),
];

/// Here only the key of each event is fixed.
const FILTERS: &[(&str, &[&str])] = &[
    ("BF.EXISTS ids 1", &[]),
    ("BF.RESERVE ids 0.000001 100", &["ids"]),
    ("BF.RESERVE ids 0.000001 100", &[]),
    ("BF.ADD ids 1", &["ids"]),
    ("BF.ADD ids 1", &[]),
    ("BF.MADD ids 1 2 3", &["ids"]),
    ("BF.MADD ids 1 2 3", &[]),
    ("BF.INSERT ids ITEMS 3", &[]),
    ("BF.ADDLINES ids 3", &[]),
    ("BF.ADDLINES ids 4", &["ids"]),
    ("BF.MEXISTS ids 1 9", &[]),
    ("BF.SCANDUMP ids 0", &[]),
    ("BF.STATE ids", &[]),
    ("BF.UNSEAL ids", &[]),
    ("BF.SEAL ids EXPECT 1000", &[]),
    ("BF.SEAL ids", &["ids"]),
    ("BF.SEAL ids", &[]),
    ("CACHE.GETORLOCK row:9", &[]),
    ("CACHE.INVALIDATE row:1", &[]),
    ("CACHE.INVALIDATE row:9", &["ids"]),
    ("BF.REBUILD ids", &["ids"]),
    ("BF.ADD ids 1", &["ids"]),
    ("BF.UNSEAL ids", &["ids"]),
];

fn start() -> Server {
    let options = patient().module_args("guard row:* FILTER ids");
    options.config("notify-keyspace-events KA").start()
}

/// Runs each step, and hands `check` its command and expected events.
fn play(server: &Server, steps: &[(&str, &[&str])], mut check: impl FnMut(&str, &[&str])) {
    let (mut client, mut token) = (server.client(), 0);
    for (command, events) in steps {
        let reply = client.run(command.replace('$', &token.to_string()));
        if command.starts_with("CACHE.GETORLOCK") {
            token = reply.triple().token().unwrap_or(token);
        }
        check(command, events);
    }
}

fn subscriber(server: &Server) -> Client {
    let mut client = server.client3();
    client.all(&["PSUBSCRIBE __keyspace@0__:*"]);
    client
}

/// The messages that were pushed before the reply to a `PING`.
fn pushed(client: &mut Client) -> Vec<Vec<Reply>> {
    client.send("PING");
    let replies = std::iter::repeat_with(|| client.recv());
    let pushes = replies.take_while(|reply| matches!(reply.0, redis::Value::Push { .. }));
    pushes.map(|push| push.array()).collect()
}

fn events(subscriber: &mut Client) -> Vec<String> {
    let event = |message: Vec<Reply>| {
        let key = message[1].text().replace("__keyspace@0__:", "");
        format!("{key} {}", message[2].text())
    };
    pushed(subscriber).into_iter().map(event).collect()
}

#[test]
fn each_change_of_an_entry_is_one_event_on_the_primary_and_on_its_replica() {
    let server = start();
    let replica = Server::with()
        .config("notify-keyspace-events KA")
        .replica_of(&server)
        .start();
    replica.sync_with(&server);
    let (mut here, mut there) = (subscriber(&server), subscriber(&replica));
    play(&server, ENTRIES, |command, expected| {
        assert_eq!(events(&mut here), expected, "{command}");
        replica.sync_with(&server);
        // A lease moves the expiry, which a replica learns from a `PEXPIREAT`.
        let mut replayed = events(&mut there);
        replayed.retain(|event| event != "k expire");
        assert_eq!(replayed, expected, "{command} on the replica");
    });
}

#[test]
fn each_change_of_a_filter_is_one_event() {
    let server = start();
    let mut listener = subscriber(&server);
    play(&server, FILTERS, |command, expected| {
        let events = events(&mut listener);
        let keys: Vec<_> = events
            .iter()
            .filter_map(|it| it.split(' ').next())
            .collect();
        assert_eq!(keys, expected, "{command}");
    });
}

#[test]
fn watch_breaks_on_real_changes_only() {
    let server = start();
    let mut watcher = server.client();
    watcher.all(&["WATCH k ids"]);
    play(&server, &[ENTRIES, FILTERS].concat(), |command, events| {
        let replies = watcher.pipeline(["MULTI", "EXEC", "WATCH k ids"]);
        assert_eq!(replies[1].is_nil(), !events.is_empty(), "{command}");
    });
}

#[test]
fn a_tracking_client_is_told_of_real_changes_only() {
    let server = start();
    let mut tracker = server.client3();
    let reads = ["CACHE.GET k", "BF.EXISTS ids 1"];
    tracker.all(&["CLIENT TRACKING on"]);
    tracker.all(&reads);
    play(&server, &[ENTRIES, FILTERS].concat(), |command, events| {
        let told: Vec<_> = pushed(&mut tracker)
            .iter()
            .flat_map(|push| names(&push[0]))
            .collect();
        let changed: Vec<_> = events
            .iter()
            .filter_map(|it| it.split(' ').next())
            .collect();
        assert_eq!(told, changed, "{command}");
        tracker.all(&reads);
    });
}
