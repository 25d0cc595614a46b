//! How the fixtures were made.

use std::fs;
use std::io::Write;

use super::{BINARY, DAY, FAR, FILTERS, path};
use crate::aof;
use crate::payload::{Field, Payload, redisbloom, signed};
use crate::support::*;

pub const GUARDS: [&str; 3] = [
    "CACHE.GUARD * MAXLOADS 200",
    "CACHE.GUARD user:*:profile ID uuid",
    "CACHE.GUARD product:{}:* FILTER products:{} ID uint TTL 10m NULLTTL 30s JITTER 20 EARLY 5 \
     STALE 1h LEASE 1500ms GRACE 2d MAXLOADS 50 RATE 1000 COOLDOWN 250ms VERIFY 10 PLAINGET yes",
];

fn header(kind: u8, life: [i64; 3]) -> Vec<u8> {
    let instants = life
        .iter()
        .flat_map(|it| it.to_le_bytes().into_iter().take(6));
    [1, kind].into_iter().chain(instants).collect()
}

/// No command gives a life of more than ten years, so these are written from `docs/formats.md`.
fn add_entries(client: &mut Client) {
    client.all(&["CACHE.PUT model v"]);
    let type_id = Payload::parse(client.run("DUMP model").bytes()).type_id;
    client.all(&["DEL model"]);
    let life = [FAR - 2 * DAY, FAR - DAY, FAR];
    let mut add = |key: &[u8], kind: u8, life: [i64; 3], value: &[u8]| {
        let fields = vec![Field::Bytes(header(kind, life)), Field::Bytes(value.into())];
        let dump = signed(Payload { type_id, fields }.body());
        client.run(("RESTORE", key, FAR, dump, "ABSTTL")).ok();
    };
    add(b"entry:fresh", 2, life, b"tea");
    add(b"entry:blank", 2, life, b"");
    add(BINARY, 2, life, BINARY);
    add(b"entry:early", 2, [DAY, FAR, FAR], b"coffee");
    add(b"entry:stale", 2, [0, 0, FAR], b"old");
    add(b"entry:null", 1, [FAR; 3], b"");
    add(b"entry:empty", 0, [0; 3], b"");
    client
        .run(("SET entry:converted", "was a string", "PXAT", FAR))
        .ok();
    let token = client.ask("entry:converted FORCE").is(Refresh).number;
    client.run(("CACHE.UNLOCK entry:converted", token));
}

fn add_filters(client: &mut Client) {
    let madd = |client: &mut Client, key: &str, ids: std::ops::Range<u32>| {
        client
            .run(("BF.MADD", key, ids.collect::<Vec<_>>()))
            .array();
    };
    client.all(&[
        "BF.RESERVE filter:sealed 0.01 500",
        "BF.RESERVE filter:precise 0.000000001 200",
        "BF.RESERVE filter:grown 0.01 10 EXPANSION 3",
        "BF.RESERVE filter:overflowed 0.001 20 NONSCALING",
        "BF.RESERVE filter:out-of-room 0.001 20 EXPANSION 1000",
    ]);
    for key in ["filter:imported", "filter:redisbloom"] {
        client
            .run(("RESTORE", key, 0, signed(redisbloom::payload().body())))
            .ok();
    }
    for (key, ids, state) in FILTERS.into_iter().filter(|(_, ids, _)| !ids.is_empty()) {
        madd(client, key, ids);
        if state == "suspect" {
            client.run(("BF.SEAL", key)).ok();
        }
    }
    client.all(&["CONFIG SET cacheguard.max-filter-bytes 4096"]);
    madd(client, "filter:overflowed", 20..30);
    madd(client, "filter:out-of-room", 20..30);
    client.run(("BF.ADDLINES filter:out-of-room", "30\n31\n"));
    client.all(&["CONFIG SET cacheguard.max-filter-bytes 4gb"]);

    let build = client.run("BF.REBUILD filter:precise").int();
    let lines: Vec<_> = (0..200).map(|id| id.to_string()).collect();
    client
        .run(("BF.ADDLINES filter:precise", lines.join("\r\n")))
        .int();
    client.run(("BF.SEAL filter:precise BUILD", build)).ok();
    client.all(&["BF.SEAL filter:open", "BF.UNSEAL filter:open"]);
    let build = client.run("BF.REBUILD filter:rebuilding").int();
    client.run(("SET build", build)).ok();
    madd(client, "filter:rebuilding", 100..150);
    let (iterator, header) = scan_dump(client, "filter:sealed").remove(0);
    client
        .run(("BF.LOADCHUNK filter:half-loaded", iterator, header))
        .ok();
}

pub fn write(name: &str, contents: &[u8]) {
    let mut file = fs::File::create_new(path(name)).expect("a fixture is never replaced");
    file.write_all(contents).unwrap();
}

#[test]
#[ignore = "made the fixtures, which stay as they are; the model for those of a later version"]
fn record_the_fixtures() {
    let options = aof::with_aof(Server::with()).config(aof::AS_COMMANDS);
    let server = options.start();
    let mut client = server.client();
    assert!(
        is_redis_7_0(&mut client),
        "only its files open on every server"
    );
    client.all(&GUARDS);
    client.all(&["CACHE.GUARD gone:* TTL 1s", "CACHE.UNGUARD gone:*"]);
    add_entries(&mut client);
    add_filters(&mut client);
    write("appended.aof", &aof::stream(&server));

    client.rewrite_aof();
    eventually("the old files are deleted", || {
        aof::files(&server).len() == 3
    });
    write("rewritten.aof", &aof::stream(&server));

    client.all(&["SAVE"]);
    write(
        "snapshot.rdb",
        &fs::read(server.dir().join("dump.rdb")).unwrap(),
    );

    let (mut restore, mut load) = (redis::pipe(), redis::pipe());
    for key in client.run("KEYS *").array() {
        let [expiry, dump] = ["PEXPIRETIME", "DUMP"].map(|it| client.run((it, key.bytes())));
        let call = (
            "RESTORE",
            key.bytes(),
            expiry.int().max(0),
            dump.bytes(),
            "ABSTTL",
        );
        restore.add_command(call.into_cmd());
    }
    write("restore.resp", &restore.get_packed_pipeline());
    for (key, ..) in FILTERS {
        for (iterator, chunk) in scan_dump(&mut client, key) {
            load.add_command(("BF.LOADCHUNK", key, iterator, chunk).into_cmd());
        }
    }
    write("loadchunk.resp", &load.get_packed_pipeline());
}
