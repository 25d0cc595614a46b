//! `BF.ADDLINES`.

use std::io::Write;
use std::process::{Command, Stdio};

use cacheguard_harness::{Server, cli_path};

use crate::support::*;

#[test]
fn a_new_filter_is_sized_for_the_ids_and_an_old_one_grows() {
    let (_server, mut client) = start();
    let all = ids(0..60_000);
    let new = client
        .run(("BF.ADDLINES f", all[..20_000].join("\r\n\r\n")))
        .int();
    let filter = client.describe("f");
    assert!(new > 19_800 && new == filter.int("items"));
    assert_eq!((filter.int("capacity"), filter.int("layers")), (22_500, 1));
    assert_eq!(filter.text("state"), "open");

    let more = client.run(("BF.ADDLINES f", all.join("\n"))).int();
    assert_eq!(client.run("BF.CARD f").int(), new + more);
    client.assert_holds("f", &all);
    client.run("BF.SEAL f EXPECT 60000").ok();
}

#[test]
fn a_file_from_powershell_goes_through_redis_cli() {
    let (server, mut client) = start();
    let file: Vec<u8> = "\u{feff}  17\r\n  thé\r\n\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut cli = Command::new(cli_path())
        .args([
            "-p",
            &server.port().to_string(),
            "-e",
            "-x",
            "BF.ADDLINES",
            "f",
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    cli.stdin.take().unwrap().write_all(&file).unwrap();
    assert_eq!(cli.wait_with_output().unwrap().stdout, b"2\n");
    client.assert_holds("f", &["17".into(), "thé".into()]);
}

#[test]
fn text_that_cannot_be_read_is_refused_whole() {
    let (_server, mut client) = start();
    client.sealed("f", &ids(0..1));
    let before = client.digest();
    for key in ["f", "new"] {
        assert_error(
            client.run(("BF.ADDLINES", key, b"1\n2\nth\xe9\n")),
            "neither UTF-8 nor UTF-16",
        );
        assert_error(
            client.run(("BF.ADDLINES", key, b"1\0\n\0")),
            "byte-order mark",
        );
    }
    assert_error(
        client.run(("BF.ADDLINES f", vec![b'1'; (128 << 20) + 1])),
        "128 MiB",
    );
    assert_eq!(client.digest(), before);
}

#[test]
fn the_output_of_a_query_that_failed_does_not_seal() {
    let (_server, mut client) = start();
    assert_eq!(client.run(("BF.ADDLINES f", "")).int(), 0);
    assert_error(client.run("BF.SEAL f"), "holds 0 ids where 1");
}

#[test]
fn a_filter_that_fills_up_midway_says_so_and_does_not_seal() {
    let (_server, mut client) = start();
    client.run("BF.RESERVE f 0.01 10 NONSCALING").ok();
    assert_error(
        client.run(("BF.ADDLINES f", ids(0..100).join("\n"))),
        "full",
    );
    assert_error(client.run("BF.SEAL f"), "refused an add");
}

#[test]
fn a_csv_export_gives_the_bare_ids_here_on_a_replica_and_from_the_aof() {
    let (mut server, mut client) = start_with(Server::with().config("appendonly yes"));
    let replica = server.replica();
    client.run("CACHE.GUARD p:* FILTER numbers ID uint").ok();
    client.run("BF.RESERVE short 0.000001 2 NONSCALING").ok();
    let numbers = "Products\r\n\r\n\"id\",\r\n\"5\",\r\n60,\r\n";
    assert_eq!(client.run(("BF.ADDLINES numbers", numbers)).int(), 2);
    let names = "\"\"\"a\"\"\"\n\"b,c\"\nd,e\n12\" disc";
    assert_eq!(client.run(("BF.ADDLINES names", names)).int(), 4);
    assert_error(client.run(("BF.ADDLINES short", names)), "full");

    replica.sync_with(&server);
    let digest = client.digest();
    assert_eq!(replica.client().digest(), digest);
    server.restart();
    let mut client = server.client();
    assert_eq!(client.digest(), digest);
    client.assert_holds("numbers", &["5", "60"].map(String::from));
    client.assert_holds(
        "names",
        &["\"a\"", "b,c", "d,e", "12\" disc"].map(String::from),
    );
}

#[test]
fn a_line_that_breaks_the_rule_of_the_guard_has_the_text_refused_whole() {
    let (_server, mut client) = start();
    client.run("CACHE.GUARD p:* FILTER f ID uint").ok();
    client.run("CACHE.GUARD q:{}:* FILTER f:{} ID uint").ok();
    for key in ["f", "f:{7}"] {
        for (text, error) in [
            ("5.0\n6\n", "line 1: '5.0' breaks the guard's rule ID uint"),
            ("id,name\n5,tea\n", "line 2: '5,tea' has several columns"),
            ("4\n00005\n", "line 2: '00005'"),
            ("+----+\n| id |\n+----+\n|  5 |\n", "line 4: '|  5 |'"),
            ("4\n\"5\n", "line 2: '\\\"5' opens a quote"),
        ] {
            assert_error(client.run(("BF.ADDLINES", key, text)), error);
        }
    }
    assert_eq!(client.run("DBSIZE").int(), 0);
}

#[test]
fn guards_that_share_a_filter_but_not_a_rule_impose_none() {
    let (_server, mut client) = start();
    client.run("CACHE.GUARD p:* FILTER f ID uint").ok();
    client.run("CACHE.GUARD q:* FILTER f ID uint").ok();
    assert_error(client.run("BF.ADDLINES f tea"), "ID uint");
    assert_eq!(client.run("BF.ADDLINES other tea").int(), 1);
    client.run("CACHE.GUARD r:* FILTER f").ok();
    assert_eq!(client.run("BF.ADDLINES f tea").int(), 1);
}
