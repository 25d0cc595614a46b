//! The stored format with tags, in `tests/fixtures/v2`, which every later build must open.
//!
//! The files hold the databases of [`scene`], so its keys and cases must stay as they are.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::scene;
use crate::support::*;

const GUARD: &str = "row:* FILTER rows ID uint VERIFY auto SETTLE 1500ms MAXLOADS 0";

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/v2")
        .join(name)
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(path(name)).unwrap()
}

fn assert_opens(files: Options) {
    let server = files.start();
    let mut client = server.client();
    assert_eq!(client.info("stats").int("unexpected_error_replies"), 0);
    assert_eq!(client.guards(), start_with(options(), &[GUARD]).1.guards());
    client.peek("row:1").has(Hit, HOSTILE);
    assert_eq!(client.explain("row:1").text("filter_state"), "suspect");
    assert!(client.yes_or_no("BF.EXISTS rows 1"));
    client.ok(("CACHE.INVALIDATETAG", HOSTILE));
    client.peek("row:1").is(Miss);
    scene::assert_carries_on(&server);
}

fn with_aof(name: &str) -> Options {
    let manifest = "file v2.aof seq 1 type b\n";
    Server::with()
        .config("appendonly yes")
        .file("appendonlydir/v2.aof", fixture(name))
        .file("appendonlydir/appendonly.aof.manifest", manifest)
}

#[test]
fn a_snapshot_of_version_2_opens() {
    assert_opens(Server::with().file("dump.rdb", fixture("snapshot.rdb")));
}

#[test]
fn each_aof_of_version_2_opens() {
    for name in ["appended.aof", "rewritten.aof", "preamble.aof"] {
        println!("{name}");
        assert_opens(with_aof(name));
    }
}

#[test]
fn dumps_of_version_2_are_restored() {
    let server = Server::start();
    let mut client = server.client();
    client.send_bytes(&fixture("restore.resp"));
    client.send("PING");
    while client.recv().text() != "PONG" {}
    scene::assert_entries(&server);
    scene::assert_tags(&server);
}

fn write(name: &str, contents: &[u8]) {
    let mut file = fs::File::create_new(path(name)).expect("a fixture is never replaced");
    file.write_all(contents).unwrap();
}

/// The files that the manifest names, end to end.
fn aof_of(server: &Server) -> Vec<u8> {
    let read = |name: &str| fs::read(server.dir().join("appendonlydir").join(name)).unwrap();
    let manifest = String::from_utf8(read("appendonly.aof.manifest")).unwrap();
    let files = manifest.lines().filter(|line| !line.ends_with("type h"));
    files
        .flat_map(|line| read(line.split(' ').nth(1).unwrap()))
        .collect()
}

#[test]
#[ignore = "made the fixtures, which stay as they are"]
fn record_the_fixtures() {
    let config = "appendonly yes\nappendfsync always\naof-use-rdb-preamble no";
    let (server, mut client) = start_with(options().config(config), &[GUARD]);
    let version = client.info("server").text("redis_version");
    assert!(
        version.starts_with("7.0."),
        "only its files open everywhere"
    );
    let seconds: u64 = client.run("TIME").array()[0].parse();
    assert!(seconds > 7_000_000_000, "set the server's clock to 2200");
    client.ok("BF.RESERVE rows 0.01 100");
    client.ok(("CACHE.PUT row:1", HOSTILE, "TAG", HOSTILE));
    client.ok("BF.SEAL rows");
    scene::store(&server);
    scene::invalidate(&server);

    write("appended.aof", &aof_of(&server));
    for (name, preamble) in [("rewritten.aof", "no"), ("preamble.aof", "yes")] {
        client.ok(("CONFIG SET aof-use-rdb-preamble", preamble));
        server.rewrite_aof();
        write(name, &aof_of(&server));
    }
    client.ok("SAVE");
    write(
        "snapshot.rdb",
        &fs::read(server.dir().join("dump.rdb")).unwrap(),
    );

    let mut calls = redis::pipe();
    for db in 0..scene::CASES.len() {
        client.ok(("SELECT", db));
        calls.add_command(("SELECT", db).into_cmd());
        for key in client.run("KEYS *").array().iter().map(Reply::text) {
            let expiry = client.run(("PEXPIRETIME", &key)).int().max(0);
            calls.add_command(("RESTORE", &key, expiry, client.dump(&key), "ABSTTL").into_cmd());
        }
    }
    write("restore.resp", &calls.get_packed_pipeline());
}
