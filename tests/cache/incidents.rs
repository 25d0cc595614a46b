//! Outages that users of other caches have had, replayed with many clients.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use crate::support::*;

/// Stands in for a database: counts the queries that it runs at once.
#[derive(Default)]
struct Database {
    running: AtomicI64,
    peak: AtomicI64,
}

impl Database {
    fn query(&self, millis: u64) {
        self.peak
            .fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        outlast(millis);
        self.running.fetch_sub(1, SeqCst);
    }
}

fn read_through(
    client: &mut Client,
    key: &str,
    options: &str,
    load: impl FnOnce(&mut Client) -> String,
) -> String {
    let reply = client.ask(&format!("{key} WAIT 20s {options}"));
    let Some(token) = reply.token() else {
        return String::from_utf8_lossy(reply.is(Hit).value.as_ref().unwrap()).into();
    };
    let value = load(client);
    client.fill(key, token, &value);
    value
}

fn in_parallel(server: &Server, clients: usize, work: impl Fn(usize, &mut Client) + Sync) {
    thread::scope(|scope| {
        for index in 0..clients {
            let (work, mut client) = (&work, server.client());
            scope.spawn(move || work(index, &mut client));
        }
    });
}

fn calls_of_getorlock(client: &mut Client) -> String {
    let stats = client.info("commandstats");
    let line = stats
        .0
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case("cmdstat_cache.getorlock"));
    line.expect("it was called")
        .1
        .text()
        .split(',')
        .next()
        .unwrap()
        .into()
}

#[test]
fn three_thousand_clients_on_one_key_cause_one_load() {
    let (server, mut client) = start(&[]);
    let mut waiters = crowd(&server, ["CACHE.GETORLOCK hot WAIT 1h"; 3000]);
    client.await_blocked(2999);
    let [(mut loader, reply)] = answered(&mut waiters).try_into().ok().expect("one reply");
    assert!(loader.fill("hot", reply.lock(), "v"));
    for waiter in &mut waiters {
        waiter.recv().triple().has(Hit, "v");
    }
    assert_eq!((client.stat("lock"), client.stat("hit")), (1, 2999));
    assert_eq!(calls_of_getorlock(&mut client), "calls=3000");
    client.await_drained();
}

#[test]
fn three_thousand_cold_keys_load_a_hundred_at_a_time_and_nobody_polls() {
    let (server, mut client) = start(&["* MAXLOADS 100"]);
    let calls = (0..3000).map(|key| format!("CACHE.GETORLOCK {key} WAIT 1h"));
    let mut waiting: Vec<_> = crowd(&server, calls).into_iter().enumerate().collect();
    while !waiting.is_empty() {
        client.await_blocked(waiting.len() - 100);
        let mut loading = Vec::new();
        eventually("a hundred loads have begun", || {
            waiting.retain_mut(|(key, waiter)| {
                let token = waiter.poll().map(|reply| reply.triple().lock());
                loading.extend(token.map(|token| ("CACHE.SET", *key, token, "v")));
                token.is_none()
            });
            loading.len() >= 100
        });
        assert_eq!((loading.len(), client.stat("loads_running")), (100, 100));
        assert!(
            client
                .pipeline(loading)
                .iter()
                .all(|reply| reply.int() == 1)
        );
    }
    assert_eq!(client.stat("fills"), 3000);
    assert_eq!(calls_of_getorlock(&mut client), "calls=3000");
    client.await_drained();
}

#[test]
fn queries_six_times_as_long_as_their_lease_stay_within_maxloads() {
    let (server, mut client) = start(&["* MAXLOADS 4 LEASE 20ms"]);
    let database = Database::default();
    in_parallel(&server, 24, |index, client| {
        let key = format!("k:{}", index % 12);
        let value = read_through(client, &key, "", |_| {
            database.query(120);
            key.clone()
        });
        assert_eq!(value, key);
    });
    assert!(database.peak.into_inner() <= 4);
    assert!(client.stat("lapsed_leases") >= 12);
    client.await_drained();
}

#[test]
fn failing_loads_stay_one_at_a_time_spaced_by_the_back_off_and_every_wait_ends() {
    let (server, mut client) = start(&[]);
    let token = client.lock("k");
    let began = Instant::now();
    let mut waiters = crowd(&server, ["CACHE.GETORLOCK k WAIT 2s"; 500]);
    let (mut failures, mut failed) = (1, Instant::now());
    client.back_off("k", token, "100ms");
    while !waiters.is_empty() {
        let replies = answered(&mut waiters);
        assert!(replies.iter().filter(|(_, it)| it.status == Lock).count() <= 1);
        for (mut waiter, reply) in replies {
            if reply.status == Lock {
                assert_lasted(failed, 100);
                (failures, failed) = (failures + 1, Instant::now());
                waiter.back_off("k", reply.number, "100ms");
            } else {
                assert!(matches!(reply.status, Wait | Limited), "{reply:?}");
                assert_lasted(began, 2000);
            }
        }
    }
    assert!(failures > 1);
    assert_eq!(client.stat("lock"), failures);
    client.await_drained();
}

#[test]
fn nested_loaders_recover_from_a_burst_that_filled_every_slot() {
    let (server, mut client) = start(&["* MAXLOADS 4"]);
    in_parallel(&server, 20, |index, client| {
        let page = read_through(client, &format!("page:{index}"), "", |client| {
            eventually("every slot has been taken", || client.stat("lock") >= 4);
            read_through(client, &format!("part:{}", index % 7), "NESTED", |_| {
                "part".into()
            })
        });
        assert_eq!(page, "part");
    });
    assert_eq!(client.stat("fills"), 27);
    client.await_drained();
}

#[test]
fn a_key_written_faster_than_it_loads_starves_nobody_and_serves_nothing_stale() {
    let (server, mut client) = start(&["* MAXLOADS 8"]);
    let (committed, acknowledged) = (AtomicI64::new(0), AtomicI64::new(0));
    let (database, done) = (Database::default(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let (mut writer, began) = (server.client(), Instant::now());
            while !done.load(SeqCst) && began.elapsed() < cacheguard_harness::PATIENCE {
                let version = committed.fetch_add(1, SeqCst) + 1;
                writer.invalidate("hot");
                acknowledged.store(version, SeqCst);
                let token = writer.lock("other");
                writer.unlock("other", token);
                outlast(2);
            }
        });
        in_parallel(&server, 30, |_, reader| {
            for _ in 0..3 {
                let oldest_allowed = acknowledged.load(SeqCst);
                let version = read_through(reader, "hot", "", |_| {
                    let version = committed.load(SeqCst);
                    database.query(80);
                    version.to_string()
                });
                assert!(version.parse::<i64>().unwrap() >= oldest_allowed);
            }
        });
        done.store(true, SeqCst);
    });
    assert!(database.peak.into_inner() <= 2);
    assert!(client.stat("hit") > 0 && client.stat("refused_fills") > 0);
    client.await_drained();
}
