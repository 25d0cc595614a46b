//! Files as people and their tools save them.

use crate::support::*;

const TEXTS: &str = "guard p:* FILTER ids VERIFY 0";

fn load(server: &Server, options: &str) -> Tool {
    tool(
        &server.url(),
        &format!("filter load p:* --error-rate 1e-9 {options}"),
    )
}

#[track_caller]
fn assert_holds_just(server: &Server, ids: &[&str]) {
    assert_eq!(
        rejected([server], ids.iter().map(|id| format!("p:{id}"))),
        0
    );
    assert_eq!(
        state(&mut server.client(), "ids").int("items"),
        ids.len() as i64
    );
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_to_save_a_list_gives_the_same_filter() {
    let (server, _) = guarded(GUARD);
    for file in [
        "5\n60".into(),
        "\u{feff}Products\r\n\r\n\"id\",\r\n\"5\",\r\n 60 ,\r\n".into(),
        utf16("\u{feff}5\r\n60\r\n"),
    ] {
        load(&server, "").with_file("ids.csv", file).succeeds();
        assert_holds_just(&server, &["5", "60"]);
    }
}

#[test]
fn every_way_to_save_a_table_gives_the_same_filter() {
    let (server, _) = guarded(TEXTS);
    for file in [
        "n,sku\n1,茶-1\n2,\"a,\"\"b\"\"\"\n3,\n".into(),
        "sep=;\rExport, 2027\r\rSKU ;n;\r茶-1;\"1\r1\";\r \r\"a,\"\"b\"\"\";2;\r;;".into(),
        utf16("\u{feff}\tsku\r\n1\t茶-1\r\n2\ta,\"b\"\r\n"),
        [b"n,sku\nth\xe9,", "茶-1\n2,\"a,\"\"b\"\"\"".as_bytes()].concat(),
    ] {
        load(&server, "--column sku")
            .with_file("t.csv", file)
            .succeeds();
        assert_holds_just(&server, &["茶-1", "a,\"b\""]);
    }
}

#[test]
fn rows_and_line_numbers_carry_over_from_one_piece_of_a_file_to_the_next() {
    let (server, _) = guarded(GUARD);
    let filler = "a\r\n".repeat(40);
    let rows: String = (0..10_000)
        .map(|id| format!("\"{filler}\",{id}\r\n"))
        .collect();
    let table = format!("note,id\r\n{rows}");
    load(&server, "--column id")
        .with_file("t", &table)
        .succeeds();
    assert_eq!(rejected([&server], keys(0..10_000)), 0);
    load(&server, "--column id")
        .with_file("t", table + "x,y\r\n")
        .fails_with("line 410002: 'y'");
    let list = numbers(0..200_000) + "5.0\n";
    load(&server, "")
        .with_file("t", list)
        .fails_with("line 200001: '5.0'");
}

#[test]
fn a_file_that_could_be_misread_is_refused_before_anything_changes() {
    let (server, mut client) = guarded(TEXTS);
    let endless = format!("id\n\"{}", "1\n".repeat(600_000));
    for (options, file, cause) in [
        (
            "",
            &b"id,name\n5,tea\n"[..],
            "line 1: 'id,name' has several columns",
        ),
        ("", b"5\nth\xe9\n", "line 2 is not UTF-8"),
        ("", &utf16("5\n6\n"), "line 1 is not UTF-8"),
        ("", &[b'5'; 2 << 20], "a line is longer than 1 MiB"),
        (
            "--column sku",
            b"id,name\n5,tea\n",
            "no header names a column \"sku\"",
        ),
        (
            "--column id",
            b"name,id\ntea,5\ntea, green,6\n",
            "line 3: the header has 2 columns",
        ),
        (
            "--column id",
            b"id,name\n5,tea\n6",
            "line 3: the header has 2 columns",
        ),
        (
            "--column id",
            b"id,name\n5,\"tea\n6,tea\n",
            "ends inside quotes",
        ),
        ("--column id", endless.as_bytes(), "is a quote not closed?"),
        (
            "--column id",
            b"n, id\n1, \"5\"\n",
            "a space before its quote",
        ),
        (
            "--column id",
            b"id\nth\xe9\n",
            "line 2: 'th\\xe9' is not UTF-8",
        ),
    ] {
        load(&server, options)
            .with_file("t.CSV", file)
            .fails_with(cause);
    }
    load(&server, "nowhere.txt")
        .run()
        .fails_with("cannot open \"nowhere.txt\"");
    assert_eq!(client.run("DBSIZE").int(), 0);
}
