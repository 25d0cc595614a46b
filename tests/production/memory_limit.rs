//! A server at `maxmemory`, under each policy.

use crate::support::*;

const ROOM: i64 = 512 << 10;

/// Sets the limit a little above what the server uses now, and returns it.
fn cap(client: &mut Client, policy: &str) -> i64 {
    let limit = client.gauge("used_memory") + ROOM;
    client
        .run(("CONFIG SET maxmemory", limit, "maxmemory-policy", policy))
        .ok();
    limit
}

fn out_of_memory(client: &mut Client) {
    client.all(&["CONFIG SET maxmemory 1 maxmemory-policy noeviction"]);
}

/// The latency histograms take 24 KB for each command on its first use.
fn lean(options: Options) -> Options {
    options.config("latency-tracking no")
}

#[test]
fn no_evicting_policy_refuses_a_lease_a_fill_or_an_add() {
    let server = lean(patient()).start();
    let (mut client, value) = (server.client(), "x".repeat(4000));
    let allkeys = ["lru", "lfu", "random"].map(|it| format!("allkeys-{it}"));
    let volatile = ["lru", "lfu", "random", "ttl"].map(|it| format!("volatile-{it}"));
    for policy in allkeys.iter().chain(&volatile) {
        client.all(&["FLUSHALL", "CONFIG RESETSTAT", "CACHE.GUARD k:* FILTER ids"]);
        let limit = cap(&mut client, policy);
        for id in 0..400 {
            let key = format!("k:{id}");
            client.all(&[&format!("BF.ADD ids {id}")]);
            let token = client.ask(&key).lock();
            let fill = ("CACHE.SET", &key, token, &value).into_cmd();
            let exists = ("EXISTS", &key).into_cmd();
            let replies = client.pipeline(["MULTI".into_cmd(), exists, fill, "EXEC".into_cmd()]);
            let [kept, stored]: [bool; 2] = replies[3].parse();
            assert_eq!(stored, kept, "{policy}: only an eviction voids the token");
        }
        assert!(client.gauge("evicted_keys") > 100, "{policy}");
        assert!(client.gauge("used_memory") < limit + ROOM / 4, "{policy}");
        await_drained(&mut client);
    }
}

#[test]
fn a_filter_grows_under_an_evicting_policy_and_stays_sealed() {
    let server = lean(patient()).module_args("guard k:* FILTER ids").start();
    let (mut client, value) = (server.client(), "x".repeat(4000));
    client.seal_with("ids", "first");
    cap(&mut client, "volatile-lru");
    for batch in 0..40 {
        let puts = (0..8).map(|id| ("CACHE.PUT", format!("other:{batch}:{id}"), &value));
        client.pipeline(puts).iter().for_each(Reply::ok);
        let inserts = (0..250).map(|id| format!("CACHE.INVALIDATE k:{batch}:{id}"));
        client
            .pipeline(inserts)
            .iter()
            .for_each(|reply| assert_eq!(reply.int(), 0));
    }
    assert!(client.gauge("evicted_keys") > 100);
    assert_eq!(client.filter_state("ids"), "sealed");
}

fn promises_hold_while_evicting(policy: &str) {
    let server = lean(Server::with()).module_args(Plan::guard()).start();
    let mut client = server.client();
    let plan = Plan {
        value_bytes: 8000,
        ..Plan::default()
    };
    let traffic = Traffic::start(plan, &[server.port()]);
    traffic.await_more(50, "fills");
    cap(&mut client, policy);
    while client.gauge("evicted_keys") < 300 {
        traffic.await_more(50, "fills");
    }
    traffic.finish();
    await_drained(&mut client);
}

#[test]
fn the_promises_hold_under_traffic_with_allkeys_lru() {
    promises_hold_while_evicting("allkeys-lru");
}

#[test]
fn the_promises_hold_under_traffic_with_allkeys_lfu() {
    promises_hold_while_evicting("allkeys-lfu");
}

#[test]
fn the_promises_hold_under_traffic_with_volatile_ttl() {
    promises_hold_while_evicting("volatile-ttl");
}

#[test]
fn an_evicted_filter_rejects_nothing() {
    let server = patient().module_args("guard k:* FILTER ids").start();
    let mut client = server.client();
    client.seal_with("ids", "1");
    client.all(&["CONFIG SET maxmemory-policy allkeys-lru maxmemory 1"]);
    eventually("the filter is evicted", || {
        client.run("EXISTS ids").int() == 0
    });
    client.all(&["CONFIG SET maxmemory 0", "BF.ADD ids 2"]);
    client.ask("k:1").lock();
}

#[test]
fn out_of_memory_stored_answers_are_served() {
    let server = patient()
        .module_args("guard k:* FILTER ids ID uint")
        .start();
    let mut client = server.client();
    client.all(&["BF.RESERVE ids 0.000001 100"]);
    client.seal_with("ids", "1 2 3 4");
    client.all(&[
        "CACHE.PUT k:1 v",
        "CACHE.PUT k:2 old",
        "CACHE.INVALIDATE k:2 STALE 1h",
    ]);
    let token = client.ask("k:3").lock();
    client.run(("CACHE.SETNULL k:3", token));
    client.ask("k:4").lock();
    out_of_memory(&mut client);
    let expected = [Hit, Stale, Null, Wait, Absent, Invalid];
    let keys = ["k:1", "k:2", "k:3", "k:4", "k:5", "k:x"];
    assert_eq!(keys.map(|key| client.ask(key).status), expected);
    let batch = client.run(("CACHE.MGETORLOCK", &keys)).triples();
    assert!(batch.iter().map(|it| it.status).eq(expected));
    client.all(&[
        "CACHE.GET k:1",
        "CACHE.EXPLAIN k:1",
        "BF.EXISTS ids 1",
        "BF.STATE ids",
    ]);
}

#[test]
fn out_of_memory_what_frees_memory_works_and_what_needs_it_is_refused() {
    let server = patient().start();
    let mut client = server.client();
    client.all(&[
        "CACHE.PUT a v",
        "CACHE.PUT b v",
        "BF.REBUILD ids",
        "CACHE.GUARD x:* RATE 5",
    ]);
    let tokens = ["c", "d"].map(|key| client.ask(key).lock());
    out_of_memory(&mut client);
    let before = Contents::of(&server);
    for refused in [
        "CACHE.GETORLOCK new",
        "CACHE.MGETORLOCK new other",
        "CACHE.PUT new v",
        "BF.RESERVE new 0.01 100",
        "BF.ADD new 1",
        "BF.ADDLINES new 1",
        "BF.REBUILD ids",
        "COPY ids new",
    ] {
        assert_eq!(code(&client.run(refused)), "OOM", "{refused}");
    }
    let batch = client.run("CACHE.MGETORLOCK a new").triples();
    assert_eq!((batch[0].status, batch[1].status), (Hit, Limited));
    assert_eq!(Contents::of(&server), before);
    assert_eq!(code(&client.run(("CACHE.SET c", tokens[0], "v"))), "OOM");
    assert_eq!(client.run(("CACHE.UNLOCK d", tokens[1])).int(), 1);
    client.all(&["CACHE.INVALIDATE a", "CACHE.INVALIDATE b STALE 1h"]);
    client.all(&["BF.UNSEAL ids", "CACHE.UNGUARD x:*"]);
    assert_eq!(
        names(&client.run("KEYS *")),
        ["b", "ids"].map(String::from).into()
    );
    await_drained(&mut client);
}

#[test]
fn without_eviction_leases_and_fills_stop_at_the_limit() {
    let server = lean(patient()).start();
    let (mut client, value) = (server.client(), "x".repeat(4000));
    let limit = cap(&mut client, "noeviction");
    let refusal = (0..1000).find_map(|id| {
        let reply = client.run(("CACHE.GETORLOCK", id));
        let reply = match reply.is_error() {
            true => reply,
            false => client.run(("CACHE.SET", id, reply.triple().lock(), &value)),
        };
        reply.is_error().then_some(reply)
    });
    assert_eq!(code(&refusal.expect("the memory fills up")), "OOM");
    assert!(client.gauge("used_memory") < limit + ROOM / 4);
    client.ask("0").has(Hit, &value);
    await_drained(&mut client);
}

#[test]
fn a_filter_larger_than_maxmemory_is_refused_before_anything_is_evicted_for_it() {
    let server = patient()
        .config("maxmemory 64mb\nmaxmemory-policy allkeys-lru")
        .start();
    let mut client = server.client();
    client.all(&["CACHE.PUT k v", "BF.ADD ids 1"]);
    for command in [
        "BF.RESERVE big 0.01 1000000000",
        "BF.INSERT big CAPACITY 1000000000 ITEMS 1",
        "BF.REBUILD ids CAPACITY 1000000000",
    ] {
        assert!(client.run(command).error().contains("memory"), "{command}");
    }
    assert_eq!(client.run("DBSIZE").int(), 2);
    assert!(client.gauge("used_memory_peak") < 64 << 20);
}

#[test]
fn null_markers_that_have_gone_leave_their_room_to_new_ones() {
    let server = lean(patient()).start();
    let mut client = server.client();
    cap(&mut client, "noeviction");
    for _ in 0..2000 {
        let token = client.ask("k").lock();
        assert_eq!(client.run(("CACHE.SETNULL k", token)).int(), 1);
        client.ask("k").is(Null);
        client.run("DEL k");
    }
}
