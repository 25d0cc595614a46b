//! `filter load --query`. A database is slow to start, so each goes through all the scenes.

use cacheguard_harness::eventually_some;

use crate::databases::{Database, Kind};
use crate::support::*;

#[test]
fn from_mariadb() {
    let database = Database::start(Kind::MariaDb);
    let mut sql = database.session();
    sql.run("CREATE TABLE products (id BIGINT PRIMARY KEY) SELECT seq AS id FROM seq_0_to_4999");
    sql.run("CREATE TABLE names (name VARCHAR(20), raw BLOB) CHARACTER SET utf8mb4");
    sql.run("INSERT INTO names VALUES (NULL, x'00ff0a')");
    sql.run("SET GLOBAL sql_select_limit = 4000");
    all_scenes(&database);
    let (server, _) = guarded(GUARD);
    load(&server, &database.url, "SELECT 1; SELECT 2")
        .run()
        .fails_with("several results");
}

#[test]
fn from_postgresql() {
    let database = Database::start(Kind::PostgreSql);
    let mut sql = database.session();
    sql.run("CREATE TABLE products AS SELECT generate_series(0, 4999) AS id");
    sql.run("CREATE TABLE names (name VARCHAR(20), raw BYTEA)");
    sql.run(r"INSERT INTO names VALUES (NULL, '\x00ff0a')");
    all_scenes(&database);
}

fn all_scenes(database: &Database) {
    every_row_is_loaded(database);
    ids_keep_their_bytes(database);
    a_bad_query_changes_nothing(database);
    tls_is_verified(database);
    rows_that_come_during_a_load_are_kept(database);
    a_query_that_dies_midway_is_not_sealed(database);
}

fn load(server: &Server, database: &str, query: &str) -> Tool {
    let mut load = tool(&server.url(), "filter load p:* --error-rate 1e-9 --query").arg(query);
    load.0.env("CACHEGUARD_DATABASE", database);
    load
}

fn every_row_is_loaded(database: &Database) {
    let (server, mut client) = guarded(GUARD);
    for query in [
        "SELECT id FROM products;\n",
        "SELECT id FROM products -- all",
    ] {
        load(&server, &database.url, query).run().succeeds();
        assert_eq!(rejected([&server], keys(0..5000)), 0);
        assert_eq!(state(&mut client, "ids").int("capacity"), 6266);
    }
    client.run("CACHE.GUARD b:{}:* FILTER b:{}").ok();
    let by_column = tool(
        &server.url(),
        "filter load b:{}:* --bucket-column tag --database",
    );
    let query = "SELECT id % 3 AS tag, id FROM products";
    by_column
        .arg(&database.url)
        .arg("--query")
        .arg(query)
        .run()
        .succeeds();
    assert_eq!(rejected([&server], ["b:{0}:3", "b:{1}:4", "b:{2}:5"]), 0);
}

fn ids_keep_their_bytes(database: &Database) {
    let (server, _) = guarded("guard p:* FILTER ids");
    let names = [
        "茶-1",
        "tea🍵",
        " padded ",
        "\"quoted\"",
        "two\nlines",
        "a,b",
        "",
    ];
    for name in names {
        database
            .session()
            .run(&format!("INSERT INTO names VALUES ('{name}', NULL)"));
    }
    load(&server, &database.url, "SELECT name FROM names")
        .run()
        .succeeds();
    assert_eq!(
        rejected([&server], names.map(|name| format!("p:{name}"))),
        0
    );
    assert_eq!(rejected([&server], ["p:padded", "p:quoted", "p:two"]), 3);
    let raw = load(&server, &database.url, "SELECT * FROM names");
    raw.arg("--column=raw").arg("--expect=1").run().succeeds();
    assert_eq!(rejected([&server], [b"p:\0\xff\n"]), 0);
}

fn a_bad_query_changes_nothing(database: &Database) {
    let (server, mut client) = guarded(GUARD);
    for (query, cause) in [
        ("SELECT id FROM nowhere", "nowhere"),
        (
            "SELECT * FROM names",
            "which of 'name', 'raw' holds the ids",
        ),
        (
            "SELECT id - 1 FROM products ORDER BY id",
            "row 1: '-1' breaks the guard's rule ID uint",
        ),
        ("SELECT id FROM products WHERE id < 0", "there are no ids"),
        ("DELETE FROM products RETURNING id", "nothing was sealed"),
    ] {
        load(&server, &database.url, query).run().fails_with(cause);
    }
    assert_eq!(client.run("DBSIZE").int(), 0);
    assert_eq!(
        database.session().number("SELECT COUNT(*) FROM products"),
        Some(5000)
    );
}

fn tls_is_verified(database: &Database) {
    let (server, _) = guarded(GUARD);
    let if_encrypted = match database.kind {
        Kind::MariaDb => {
            "SELECT 1 FROM information_schema.session_status WHERE variable_name = 'ssl_cipher' AND variable_value <> ''"
        }
        Kind::PostgreSql => "SELECT 1 FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl",
    };
    let url = format!("{}?sslmode=require", database.url);
    load(&server, &url, if_encrypted)
        .run()
        .fails_with("UnknownIssuer");
    let url = format!(
        "{url}&sslrootcert={}",
        database.certificates.authority.display()
    );
    load(&server, &url, if_encrypted).run().succeeds();
}

/// Runs `meanwhile` while the second run of the query stands still at its last row.
fn during_a_load(database: &Database, server: &Server, meanwhile: impl FnOnce(i64)) -> Outcome {
    let (lock, unlock, query, blocked) = match database.kind {
        Kind::MariaDb => (
            "DO GET_LOCK('gate', 60)",
            "DO RELEASE_LOCK('gate')",
            "SELECT id FROM products WHERE id <> 4999 OR GET_LOCK('gate', 60 + id)",
            "SELECT id FROM information_schema.processlist WHERE state = 'User lock'",
        ),
        Kind::PostgreSql => (
            "SELECT pg_advisory_lock(4999)",
            "SELECT pg_advisory_unlock(4999)",
            "SELECT id FROM products WHERE id <> 4999 OR pg_advisory_xact_lock(id)::text = ''",
            "SELECT pid::bigint FROM pg_stat_activity WHERE wait_event = 'advisory'",
        ),
    };
    let (mut sql, mut client) = (database.session(), server.client());
    // The pause holds the tool between its two readings, at its first write.
    client.run("CLIENT PAUSE 60000 WRITE").ok();
    let load = load(server, &database.url, query).spawn();
    client.await_blocked(1);
    sql.run(lock);
    client.run("CLIENT UNPAUSE").ok();
    meanwhile(eventually_some("the query waits", || sql.number(blocked)));
    sql.run(unlock);
    load.finish()
}

fn rows_that_come_during_a_load_are_kept(database: &Database) {
    let (server, mut client) = guarded(GUARD);
    let outcome = during_a_load(database, &server, |_| {
        database.session().run("INSERT INTO products VALUES (5000)");
        client.run("CACHE.INVALIDATE p:5000").int();
    });
    outcome.succeeds();
    assert_eq!(rejected([&server], keys(0..5002)), 1);
}

fn a_query_that_dies_midway_is_not_sealed(database: &Database) {
    let (server, mut client) = guarded(GUARD);
    let outcome = during_a_load(database, &server, |session| {
        database.session().run(&match database.kind {
            Kind::MariaDb => format!("KILL {session}"),
            Kind::PostgreSql => format!("SELECT pg_terminate_backend({session}, 30000)"),
        });
    });
    outcome.fails_with("nothing was sealed");
    assert_eq!(state(&mut client, "ids").text("state"), "open");
}
