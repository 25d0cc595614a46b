//! What the first release stored, in `tests/fixtures/v1`, which every later build must open.

mod echoed;
mod record;

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::aof;
use crate::support::*;

/// 2200-01-01.
const FAR: i64 = 7_258_118_400_000;
const DAY: i64 = 86_400_000;
const BINARY: &[u8] = b"\0\xff\r\n%s";

/// A filter's key, the ids that it was given, and its state once it is read back.
const FILTERS: [(&str, Range<u32>, &str); 9] = [
    ("filter:open", 0..100, "open"),
    ("filter:sealed", 0..500, "suspect"),
    ("filter:precise", 0..200, "suspect"),
    ("filter:grown", 0..600, "suspect"),
    ("filter:overflowed", 0..20, "open"),
    ("filter:out-of-room", 0..20, "open"),
    ("filter:rebuilding", 0..150, "suspect"),
    ("filter:imported", 0..250, "suspect"),
    ("filter:redisbloom", 0..0, "open"),
];

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/v1")
        .join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).unwrap()
}

fn present(client: &mut Client, filter: &str, ids: Range<u32>) -> usize {
    let found = client.run(("BF.MEXISTS", filter, ids.collect::<Vec<_>>()));
    found.array().iter().filter(|it| it.int() == 1).count()
}

fn assert_guards(client: &mut Client) {
    let guards = client.run("CACHE.GUARDS");
    let fresh = Server::start();
    fresh.client().all(&record::GUARDS);
    assert_eq!(guards.fields(), fresh.client().run("CACHE.GUARDS").fields());
    assert_eq!(client.patterns(), ["*", "product:{}:*", "user:*:profile"]);
}

fn assert_entries(client: &mut Client) {
    let mut peek = |key: &[u8]| client.run(("CACHE.GET", key)).triple();
    peek(b"entry:fresh").has(Hit, "tea");
    peek(b"entry:blank").has(Hit, "");
    peek(BINARY).has(Hit, BINARY);
    peek(b"entry:converted").has(Hit, "was a string");
    peek(b"entry:stale").has(Stale, "old");
    peek(b"entry:null").is(Null);
    peek(b"entry:empty").is(Miss);
    // It stood for a load on another node. On Valkey, the visit that follows a `RESTORE` drops it.
    assert!([FAR, -2].contains(&client.run("PEXPIRETIME entry:empty").int()));
    for key in ["fresh", "converted", "stale", "null"] {
        assert_eq!(
            client.run(format!("PEXPIRETIME entry:{key}")).int(),
            FAR,
            "{key}"
        );
    }
    let life = client.run("CACHE.EXPLAIN entry:fresh").fields();
    assert_eq!(life.int("stale_ms") - life.int("ttl_ms"), DAY);
    client.ask("entry:fresh").has(Hit, "tea");
    client.ask("entry:early").has(Refresh, "coffee");
    client.ask("entry:empty").lock();
}

fn assert_filters(client: &mut Client) {
    for (key, ids, state) in FILTERS {
        assert_eq!(client.filter_state(key), state, "{key}");
        if !ids.is_empty() {
            assert_eq!(present(client, key, ids.clone()), ids.len(), "{key}");
        }
        assert!(present(client, key, 10_000..11_000) < 40, "{key}");
        let items = client.run(("BF.CARD", key)).int() as usize;
        assert!(items >= ids.len() * 95 / 100, "{key}: {items}");
    }
    for lossy in ["filter:overflowed", "filter:out-of-room"] {
        assert!(client.run(("BF.SEAL", lossy)).is_error(), "{lossy}");
    }
    client
        .run(("BF.MADD filter:grown", (600..3000).collect::<Vec<_>>()))
        .array();
    assert_eq!(present(client, "filter:grown", 0..3000), 3000);
}

/// What a dump in chunks leaves out.
fn assert_unfinished_filters(client: &mut Client) {
    let build = client.run("GET build").text();
    client
        .run(("BF.SEAL filter:rebuilding BUILD", build, "EXPECT", 50))
        .ok();
    assert_eq!(present(client, "filter:rebuilding", 100..150), 50);
    assert!(present(client, "filter:rebuilding", 0..100) < 10);

    assert_eq!(client.filter_state("filter:half-loaded"), "open");
    for (iterator, chunk) in scan_dump(client, "filter:sealed").into_iter().skip(1) {
        client
            .run(("BF.LOADCHUNK filter:half-loaded", iterator, chunk))
            .ok();
    }
    assert_eq!(present(client, "filter:half-loaded", 0..500), 500);
}

fn assert_keys(client: &mut Client) {
    assert_entries(client);
    assert_filters(client);
    assert_unfinished_filters(client);
}

fn assert_opens(options: Options) {
    let server = options.start();
    let mut client = server.client();
    assert_eq!(client.gauge("unexpected_error_replies"), 0);
    assert_guards(&mut client);
    assert_keys(&mut client);
}

fn with_aof(name: &str) -> Options {
    aof::with_aof(Server::with())
        .file("appendonlydir/v1.aof", fixture(name))
        .file(
            "appendonlydir/appendonly.aof.manifest",
            "file v1.aof seq 1 type i\n",
        )
}

fn replay(name: &str) -> (Server, Client) {
    let server = Server::start();
    let mut client = server.client();
    for call in aof::calls(&fixture(name)) {
        client.run(("", call)).ok();
    }
    (server, client)
}

#[test]
fn a_snapshot_of_version_1_opens() {
    assert_opens(Server::with().file("dump.rdb", fixture("snapshot.rdb")));
}

#[test]
fn an_aof_of_version_1_opens() {
    assert_opens(with_aof("appended.aof"));
}

#[test]
fn a_rewritten_aof_of_version_1_opens() {
    assert_opens(with_aof("rewritten.aof"));
}

#[test]
fn dumps_of_version_1_are_restored() {
    let (_server, mut client) = replay("restore.resp");
    assert_keys(&mut client);
}

#[test]
fn chunks_of_version_1_are_loaded() {
    let (_server, mut client) = replay("loadchunk.resp");
    assert_filters(&mut client);
}
