//! Quirks of the servers' module API that the code works round, and no other file here covers.

use std::time::{Duration, Instant};

use cacheguard_harness::module_path;

use crate::support::*;

/// On 7.0, deleting an expired key from inside a blocked client's callback can abort the server.
#[test]
fn a_waiter_is_promoted_although_its_filter_has_expired() {
    let server = patient().module_args("guard k:* FILTER ids").start();
    let replica = server.replica();
    let mut client = server.client();
    client.seal_with("ids", "1");
    let token = client.ask("k:1").lock();
    let [mut first, mut second] = ["k:1"; 2].map(|key| waiter(&server, key));
    client.all(&["DEBUG SET-ACTIVE-EXPIRE 0", "PEXPIRE ids 1"]);
    client.run(("CACHE.EXTEND k:1", token, "10ms"));
    let token = first.recv().triple().lock();
    assert!(first.fill("k:1", token, "v"));
    second.recv().triple().has(Hit, "v");
    await_same_contents(&server, &replica);
}

#[needs(array_type)]
#[test]
fn a_key_type_that_the_bindings_do_not_know_is_wrongtype() {
    let server = patient().module_args("guard k:* FILTER new").start();
    let mut client = server.client();
    client.all(&["ARSET new 0 v"]);
    for command in [
        "CACHE.GETORLOCK new",
        "CACHE.PUT new v",
        "BF.ADD new 1",
        "BF.SEAL new",
    ] {
        assert_eq!(code(&client.run(command)), "WRONGTYPE", "{command}");
    }
    client.ask("k:1").lock();
}

#[test]
fn a_name_in_the_log_is_neither_a_format_nor_a_new_line() {
    let server = patient().start();
    let mut client = server.client();
    client
        .run(("CACHE.GUARD", "%n%s*", "FILTER", b"%n%n\0\xff\nforged"))
        .ok();
    client.ask("%n%s1").lock();
    let log = server.log();
    let line = log
        .lines()
        .find(|line| line.contains("forged"))
        .expect("a warning");
    assert!(line.contains("%n%s*") && line.contains("%n%n"), "{line}");
}

/// A server that holds the filter `big`, of some 500 MB, and can get only 128 MB more.
#[cfg(target_os = "linux")]
fn short_of_address_space() -> (Server, Client) {
    let server = patient().start();
    let mut client = server.client();
    client.all(&["BF.RESERVE big 0.01 400000000", "BF.ADD big 1"]);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"));
    let kilobytes: u64 = size.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    let limit = (kilobytes << 10) + (128 << 20);
    let pid = server.pid() as i32;
    rlimit::prlimit(pid, rlimit::Resource::AS, Some((limit, limit)), None).unwrap();
    (server, client)
}

#[cfg(target_os = "linux")]
#[test]
fn a_filter_that_the_system_has_no_memory_for_is_an_error_and_no_abort() {
    let (_server, mut client) = short_of_address_space();
    for command in [
        "BF.RESERVE new 0.01 1000000000",
        "BF.REBUILD big CAPACITY 1000000000",
        "COPY big new",
    ] {
        assert!(client.run(command).is_error(), "{command}");
    }
    assert_eq!(client.run("BF.EXISTS big 1").int(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn saving_a_filter_does_not_take_its_size_again() {
    let (_server, mut client) = short_of_address_space();
    client.run("SAVE").ok();
}

#[test]
fn a_wait_does_not_depend_on_the_servers_tick() {
    const WAITS: u32 = 40;
    let server = patient().config("hz 1\ndynamic-hz no").start();
    server.client().ask("k").lock();
    let (mut client, start) = (server.client(), Instant::now());
    for _ in 0..WAITS {
        client.ask("k WAIT 1ms").is(Wait);
    }
    // By the tick, each would take a second.
    assert!(start.elapsed() < Duration::from_secs(1) * WAITS / 2);
}

#[test]
fn every_change_of_a_filter_keeps_its_expiry() {
    let server = patient().module_args("guard k:* FILTER ids").start();
    let mut client = server.client();
    let imported = crate::payload::signed(crate::payload::redisbloom::payload().body());
    client.run(("RESTORE ids 3600000", imported)).ok();
    let expiry = client.run("PEXPIRETIME ids");
    client
        .run(("BF.MADD ids", (0..500).collect::<Vec<_>>()))
        .array();
    let build = client.run("BF.REBUILD ids").int();
    client.all(&[
        "CACHE.INVALIDATE k:new",
        &format!("BF.SEAL ids BUILD {build} EXPECT 1"),
    ]);
    assert_eq!(client.run("PEXPIRETIME ids"), expiry);
}

#[test]
fn reading_a_plain_string_leaves_its_encoding() {
    let server = patient().module_args("guard * PLAINGET yes").start();
    let mut client = server.client();
    for (value, encoding) in [("12", "int"), ("tea", "embstr")] {
        client.run(("SET k", value)).ok();
        client.ask("k").has(Hit, value);
        client.all(&["CACHE.GET k", "CACHE.MGETORLOCK k", "GET k"]);
        assert_eq!(client.run("OBJECT ENCODING k").text(), encoding);
    }
}

/// The server's own clock for expiry stands still during a script, while the real one goes on.
#[test]
fn a_life_and_a_lease_may_end_in_the_middle_of_a_script() {
    let server = patient().module_args("guard k* GRACE 1ms").start();
    let replica = server.replica();
    let script = "
        local function micros() local now = redis.call('TIME') return now[1] * 1e6 + now[2] end
        redis.call('CACHE.PUT', 'k1', 'v', 'PX', 1)
        local token = redis.call('CACHE.GETORLOCK', 'k2', 'LEASE', '1ms')[3]
        for _ = 1, 30000 do micros() end
        redis.call('CACHE.SET', 'k2', token, 'late', 'PX', 1)
        return redis.call('CACHE.GETORLOCK', 'k1', 'LEASE', '1ms')[1]";
    let mut client = server.client();
    let status = client.run(("EVAL", script, 0)).text();
    assert!(matches!(&*status, "hit" | "lock"), "{status}");
    await_drained(&mut client);
    eventually("both keys are gone", || client.run("DBSIZE").int() == 0);
    await_same_contents(&server, &replica);
}

#[needs(redis_7_2)]
#[test]
fn a_snapshot_with_nothing_of_ours_opens_without_the_module() {
    let mut server = Server::start();
    let mut client = server.client();
    client.all(&[
        "SET k v",
        "CACHE.GUARD a:* TTL 1h",
        "CACHE.UNGUARD a:*",
        "SAVE",
    ]);
    server.stop();
    server.reconfigure(Server::with().without_module());
    server.start_again();
    assert_eq!(server.client().run("GET k").text(), "v");
}

#[test]
fn the_module_loads_into_a_running_server_and_then_stays() {
    let server = Server::with().without_module().start();
    let (mut client, path) = (server.client(), module_path().to_str().unwrap());
    client.all(&["SET k:1 warm"]);
    assert!(
        client
            .run(("MODULE LOAD", path, "guard", "no-star"))
            .is_error()
    );
    client
        .run(("MODULE LOAD", path, "guard", "k:*", "MAXLOADS", 1))
        .ok();
    assert!(client.run(("MODULE LOAD", path)).is_error());
    assert!(client.run("MODULE UNLOAD cacheguard").is_error());
    client.ask("k:1").has(Hit, "warm");
    client.ask("k:2 LEASE 1h").lock();
    client.ask("k:3 WAIT 1ms").is(Limited);
}
