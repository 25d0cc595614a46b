//! The commands that 0.2.0 appended to its AOF much as the client had sent them.

use super::record::write;
use super::{BINARY, FAR, with_aof};
use crate::aof;
use crate::support::*;

const HOUR: i64 = 3_600_000;

/// A key, its value or none for a null marker, the fill's options, and the key's life in hours.
const FILLS: [(&str, Option<&[u8]>, &str, i64); 8] = [
    ("fill:value", Some(b"tea"), "", 11),
    ("fill:blank", Some(b""), "", 11),
    ("fill:binary", Some(BINARY), "", 11),
    ("fill:value-ex", Some(b"EX"), "EX 7200", 3),
    ("fill:value-px", Some(b"coffee"), "px 10800000", 4),
    ("fill:null", None, "", 5),
    ("fill:null-ex", None, "EX 21600", 6),
    ("fill:null-px", None, "PX 25200000", 7),
];

/// 0.2.0 took each of these for one id, quotes and all.
const LINES: [&str; 8] = [
    r#""id""#,
    r#""1""#,
    r#""a ""b"" c""#,
    r#""never closed"#,
    r#""4","tea""#,
    "5,tea",
    "00006",
    "7",
];

const FILTERS: [&str; 3] = ["lines:new", "lines:guarded", "lines:full"];

#[test]
fn the_fills_and_lines_in_an_aof_of_version_1_open() {
    let server = with_aof("echoed.aof").start();
    let mut client = server.client();
    assert_eq!(client.gauge("unexpected_error_replies"), 0);
    for (key, value, _, hours) in FILLS {
        let held = client.run(("CACHE.GET", key)).triple();
        match value {
            Some(value) => held.has(Hit, value),
            None => held.is(Null),
        };
        let expiry = client.run(("PEXPIRETIME", key)).int();
        assert_eq!((expiry - FAR) / HOUR, hours, "{key}");
    }
    for filter in FILTERS {
        for line in LINES {
            let found = client.run(("BF.EXISTS", filter, line));
            assert_eq!(found.int(), 1, "{line} in {filter}");
        }
    }
    assert_eq!(client.run("BF.CARD lines:new").int(), LINES.len() as i64);
    let keys = FILLS.len() + FILTERS.len();
    assert_eq!(client.run("DBSIZE").int(), keys as i64);
}

#[test]
#[ignore = "made the fixture, which stays as it is"]
fn record_the_fixture() {
    let options = aof::with_aof(Server::with()).config(aof::AS_COMMANDS);
    let server = options.start();
    let mut client = server.client();
    let now = client.run("TIME").array()[0].parse::<i64>() * 1000;
    let is_far = (FAR..FAR + HOUR / 2).contains(&now);
    assert!(
        is_far,
        "set the server's clock to the first minutes of 2200"
    );
    client.all(&[
        "CACHE.GUARD fill:* TTL 10h STALE 1h NULLTTL 5h JITTER 0",
        "CACHE.GUARD row:* ID uint FILTER lines:guarded",
        "BF.RESERVE lines:guarded 0.000001 100",
        "BF.RESERVE lines:full 0.000001 8 NONSCALING",
    ]);
    for (key, value, options, _) in FILLS {
        let token = client.ask(key).lock();
        let command = value.map_or("CACHE.SETNULL", |_| "CACHE.SET");
        let options: Vec<_> = options.split_whitespace().collect();
        assert_eq!(client.run((command, key, token, value, options)).int(), 1);
    }
    let text = LINES.join("\r\n");
    client.run(("BF.ADDLINES lines:new", &text)).int();
    client.run(("BF.ADDLINES lines:guarded", &text)).int();
    client.run(("BF.ADDLINES lines:full", text + "\n8")).error();
    write("echoed.aof", &aof::stream(&server));
}
