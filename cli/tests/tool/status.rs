//! `status`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::*;

/// Also checks that the exit code says whether anything needs attention.
fn status(server: &Server) -> Value {
    let outcome = tool(&server.url(), "status --json").run();
    let report: Value = serde_json::from_str(&outcome.printed).expect(&outcome.printed);
    assert_eq!(
        outcome.code,
        Some((report["attention"] != json!([])).into())
    );
    report
}

fn attention(server: &Server) -> Vec<String> {
    let findings = status(server)["attention"].as_array().unwrap().clone();
    findings
        .iter()
        .map(|it| it["kind"].as_str().unwrap().into())
        .collect()
}

#[test]
fn the_table_shows_each_guard_and_the_oldest_loads() {
    let (server, mut client) = guarded(&format!("{GUARD} MAXLOADS 8 LEASE 1m"));
    tool(&server.url(), "filter load p:*")
        .with_ids(0..5)
        .succeeds();
    client.run("CLIENT SETNAME web").ok();
    client.run("CACHE.PUT p:1 tea").ok();
    for key in ["p:1", "p:1", "p:99", "p:2", "\x1b[2J"] {
        client.run(("CACHE.GETORLOCK", key)).triple();
    }
    let mut waiter = server.client();
    waiter.send("CACHE.GETORLOCK p:2 WAIT 1m");
    client.await_blocked(1);

    let report = status(&server);
    assert_eq!(
        report["guards"][1],
        json!({"pattern": "p:*", "requests": 4, "hit_rate": 0.75, "limited": 0,
               "loads_running": 1, "max_loads": 8, "waiters": 1, "filter": "sealed"})
    );
    assert_eq!(report["total"]["loads_running"], 2);
    let printed = tool(&server.url(), "status").run().succeeds();
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "p:* 4 75.0% 0 1/8 1 sealed",
        "name=web",
        r"\u{1b}[2J",
        "Nothing needs attention.",
    ] {
        assert!(words.contains(part), "{printed}");
    }
}

#[test]
fn each_trouble_with_a_filter_shows_until_its_remedy_is_applied() {
    let (mut server, mut client) = guarded(GUARD);
    let remedy = |server: &Server| {
        tool(&server.url(), "filter load p:*")
            .with_ids(0..5)
            .succeeds();
        assert_eq!(attention(server), [""; 0]);
    };
    tool(&server.url(), "status")
        .run()
        .fails_with("remedy: cacheguard filter load 'p:*'");
    client.run("CACHE.BFADD ids 1").int();
    assert_eq!(attention(&server), ["filter_unusable"]);
    remedy(&server);

    client.run("CACHE.GUARD p:* VERIFY 100").ok();
    let token = client.run("CACHE.GETORLOCK p:77").triple().lock();
    client.run(("CACHE.SET p:77", token, "tea")).int();
    assert_eq!(attention(&server), ["rows_healed"]);
    remedy(&server);

    client.run("CONFIG SET maxmemory-policy allkeys-lfu").ok();
    assert_eq!(attention(&server), [""; 0]);
    client.run("CONFIG SET maxmemory 1gb").ok();
    tool(&server.url(), "status")
        .run()
        .fails_with("maxmemory-policy volatile-lfu");

    client.run("SAVE").ok();
    server.restart();
    assert_eq!(attention(&server), ["filter_suspect"]);
    remedy(&server);
}

#[test]
fn a_replica_without_the_module_needs_attention() {
    let (server, mut client) = guarded("");
    let replica = Server::with().without_module().start();
    // It stays in the list of those who wait for a snapshot, which it could not load.
    client.run("CONFIG SET repl-diskless-sync-delay 600").ok();
    replica
        .client()
        .run(("REPLICAOF 127.0.0.1", server.port()))
        .ok();
    eventually("the replica is listed", || {
        client.info("replication").get("slave0").is_some()
    });
    assert_eq!(attention(&server), ["no_module"]);
}

#[test]
fn a_cluster_is_added_up_and_a_dead_node_is_named() {
    let mut cluster = Cluster::start_with(
        3,
        Server::with().module_args("guard * MAXLOADS 90 LEASE 1m"),
    );
    let mut loaders = ["a", "b", "c"].map(|key| (key, cluster.owner(key).client()));
    for (key, loader) in &mut loaders {
        loader.run(("CACHE.GETORLOCK", *key)).triple().lock();
    }
    let report = status(&cluster.nodes[0]);
    assert_eq!(report["attention"], json!([]));
    assert_eq!(report["total"]["loads_running"], 3);
    assert_eq!(report["total"]["max_loads"], 90);
    assert_eq!(report["oldest_loads"].as_array().unwrap().len(), 3);

    cluster.nodes[2].kill();
    let dead = format!("cannot talk to 127.0.0.1:{}", cluster.nodes[2].port());
    tool(&cluster.nodes[0].url(), "status")
        .run()
        .fails_with(&dead);
}

#[test]
fn a_watch_counts_from_look_to_look_and_outlasts_an_outage() {
    let (mut server, mut client) = guarded("");
    client.run("CACHE.GETORLOCK k").triple().lock();
    let mut watch = tool(&server.url(), "status --watch --json").spawn();
    let lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    let mut looks = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let requests: Vec<_> = looks
        .by_ref()
        .take(2)
        .map(|it| it["total"]["requests"].clone())
        .collect();
    assert_eq!(requests, [1, 0]);
    server.kill();
    assert!(
        looks
            .take(10)
            .any(|it| it["attention"][0]["kind"] == "no_answer")
    );
    // Its next line finds the pipe closed.
    watch.finish().fails_with("Broken pipe");
}
