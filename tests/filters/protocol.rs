//! RedisBloom's commands and replies.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use cacheguard_harness::{PATIENCE, Server};

use crate::support::*;

/// The errors that programs test for. Others may be worded better than RedisBloom's.
const FIXED_ERRORS: [&str; 5] = [
    "not found",
    "item exists",
    "non scaling filter is full",
    "WRONGTYPE",
    "wrong number of arguments",
];

/// Sends a command, and returns its reply byte for byte.
fn exchange(stream: &mut BufReader<TcpStream>, words: &[String]) -> Vec<String> {
    let mut both = redis::pipe();
    both.cmd(&words[0]).arg(&words[1..]).cmd("PING");
    stream
        .get_mut()
        .write_all(&both.get_packed_pipeline())
        .unwrap();
    stream
        .lines()
        .map(Result::unwrap)
        .take_while(|line| line != "+PONG")
        .collect()
}

fn line_matches(recorded: &str, ours: &str, command: &str) -> bool {
    if recorded == ":?" {
        ours.starts_with(':')
    } else if recorded.starts_with('-') && !FIXED_ERRORS.iter().any(|text| recorded.contains(text))
    {
        ours.starts_with("-ERR ")
    } else if command.starts_with("CACHE.") {
        ours.replace("'cache.bf", "'bf.") == recorded
    } else {
        ours == recorded
    }
}

#[test]
fn every_recorded_reply_matches_in_both_protocols_under_both_names() {
    for (protocol, prefix) in [
        ("2", "BF."),
        ("3", "BF."),
        ("2", "CACHE.BF"),
        ("3", "CACHE.BF"),
    ] {
        let server = Server::start();
        let stream = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut stream = BufReader::new(stream);
        exchange(&mut stream, &["HELLO".into(), protocol.into()]);
        for line in json_lines(include_str!("../fixtures/redisbloom/replies.jsonl")) {
            let mut words: Vec<String> = serde_json::from_value(line["send"].clone()).unwrap();
            words[0] = words[0].replace("BF.", prefix);
            let recorded: Vec<_> = line[format!("resp{protocol}")]
                .as_str()
                .unwrap()
                .lines()
                .collect();
            let ours = exchange(&mut stream, &words);
            assert!(
                ours.len() == recorded.len()
                    && recorded
                        .iter()
                        .zip(&ours)
                        .all(|(recorded, ours)| line_matches(recorded, ours, &words[0])),
                "{words:?} gave {ours:?}, not {recorded:?}"
            );
        }
    }
}

#[test]
fn a_bad_argument_is_named_and_changes_nothing() {
    let (_server, mut client) = start();
    client.sealed("f", &ids(0..3));
    let before = (client.digest(), client.changes());
    for (command, cause) in [
        (
            "BF.RESERVE new 0.01x 10",
            "error rate must be a number from 1e-20 to below 1, not '0.01x'",
        ),
        (
            "BF.RESERVE new 0.01 1.5",
            "capacity must be an integer from 1 to 1073741824",
        ),
        (
            "BF.RESERVE new 0.01 10 EXPANSION 32769",
            "EXPANSION must be an integer from 0 to 32768",
        ),
        (
            "BF.RESERVE new 0.01 10 SCALING",
            "unknown option 'SCALING'; allowed: EXPANSION, NONSCALING",
        ),
        (
            "BF.RESERVE new 0.01 10 NONSCALING NONSCALING",
            "NONSCALING is given twice",
        ),
        (
            "BF.INSERT new CAPACITY 5 CAPACITY 6 ITEMS a",
            "CAPACITY is given twice",
        ),
        ("BF.INSERT f ERROR 7 ITEMS a", "ERROR must be"),
        ("BF.INSERT new NOCREATE ERROR", "ERROR needs a value"),
        ("BF.REBUILD new CAPACITY 0", "CAPACITY must be"),
        ("BF.REBUILD f EXPANSION 2", "unknown option 'EXPANSION'"),
        ("BF.SEAL f BUILD -1", "BUILD must be"),
        ("BF.SEAL f EXPECT", "EXPECT needs a value"),
        ("BF.SEAL new", "not found"),
        ("BF.UNSEAL new", "not found"),
        ("BF.STATE new", "not found"),
        ("BF.INFO f SIZE ITEMS", "wrong number of arguments"),
        ("BF.SCANDUMP f -1", "iterator must be"),
        ("BF.LOADCHUNK f 1 header", "item exists"),
        ("CACHE.BFAPPLY f BITS 0 x", "internal"),
    ] {
        assert_error(client.run(command), cause);
    }
    assert_error(client.run("BF.APPLY f BITS 0 x"), "unknown command");
    assert_eq!((client.digest(), client.changes()), before);
}

#[test]
fn our_own_commands_refuse_a_key_of_another_type() {
    let (_server, mut client) = start();
    client.run("CACHE.PUT entry v").ok();
    client.run("RPUSH list v");
    for key in ["entry", "list"] {
        for command in ["BF.REBUILD", "BF.SEAL", "BF.UNSEAL", "BF.STATE", "BF.DEBUG"] {
            assert_error(client.run((command, key)), "WRONGTYPE Operation");
        }
        assert_error(
            client.run(("BF.ADDLINES", key, "1\n")),
            "WRONGTYPE Operation",
        );
    }
}

#[test]
fn the_defaults_of_new_filters_can_be_configured() {
    let (mut server, mut client) =
        start_with(Server::with().config("cacheguard.bf-error-rate 0.001"));
    client
        .run("CONFIG SET cacheguard.bf-initial-size 700 cacheguard.bf-expansion-factor 4")
        .ok();
    assert_error(
        client.run("CONFIG SET cacheguard.bf-error-rate nan"),
        "error rate must be",
    );
    client.run("CONFIG REWRITE").ok();
    client.run("BF.ADD f x");
    assert_eq!(client.describe("f").float("error_rate"), 0.001);
    let info = client.run("BF.INFO f").fields();
    assert_eq!((info.int("Capacity"), info.int("Expansion rate")), (700, 4));

    server.restart();
    let configured = server
        .client()
        .run("CONFIG GET cacheguard.bf-error-rate")
        .fields();
    assert_eq!(configured.float("cacheguard.bf-error-rate"), 0.001);
}

#[test]
fn debug_describes_each_layer() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE f 1e-15 2");
    client.add("f", &ids(0..3));
    let lines: Vec<String> = client.run("BF.DEBUG f").parse();
    assert_eq!((lines.len(), &*lines[0]), (3, "size:3"));
    assert!(
        lines[2].starts_with("bytes:") && lines[2].contains(" capacity:4 size:1 ratio:"),
        "{lines:?}"
    );
}

#[test]
fn items_are_any_bytes_of_any_length() {
    let (_server, mut client) = start();
    let items = [
        vec![],
        vec![0],
        vec![0, 0],
        b"%s\xff\r\n".to_vec(),
        vec![7; 1 << 20],
    ];
    client.run("BF.RESERVE f 1e-15 10").ok();
    for item in &items {
        let replies = ["BF.EXISTS f", "BF.ADD f", "BF.EXISTS f"]
            .map(|command| client.run((command, item)).int());
        assert_eq!(replies, [0, 1, 1]);
    }
}

#[test]
fn a_write_that_changes_nothing_breaks_no_watch_and_is_not_replicated() {
    let (server, mut client) = start();
    let mut watcher = server.client();
    client.sealed("f", &ids(0..3));
    client.run("CACHE.GUARD k:* FILTER f").ok();
    let mut is_a_change = |command: &str| {
        watcher.run("WATCH f").ok();
        let before = client.changes();
        client.run(command);
        let broken = watcher.pipeline(["MULTI", "EXEC"])[1].is_nil();
        assert_eq!(client.changes() > before, broken, "{command}");
        broken
    };
    for command in [
        "BF.ADD f 1",
        "BF.MADD f 1 2",
        "BF.INSERT f ITEMS 1",
        "BF.ADDLINES f 2",
        "BF.SEAL f",
        "CACHE.INVALIDATE k:1",
    ] {
        assert!(!is_a_change(command), "{command}");
    }
    for command in [
        "BF.ADD f 4",
        "BF.ADDLINES f 5",
        "CACHE.INVALIDATE k:6",
        "BF.REBUILD f",
        "BF.ADD f 1",
        "BF.UNSEAL f",
    ] {
        assert!(is_a_change(command), "{command}");
    }
    assert!(!is_a_change("BF.UNSEAL f"));
}
