//! The recipe against a real server.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use cacheguard_harness::{PATIENCE, Server, Status, eventually};
use cacheguard_recipe::{Cache, Error, LOCAL_LOADS, Row, Rows};

type Loaded = Result<Row, &'static str>;

/// The local semaphore belongs to the process, so tests that need it take turns.
static SEMAPHORE: Mutex<()> = Mutex::new(());

fn cache_with(server: &Server, patience: Duration) -> Cache {
    Cache::new(redis::Client::open(server.url()).unwrap(), patience)
}

fn start() -> (Server, Cache) {
    let server = Server::start();
    let cache = cache_with(&server, PATIENCE);
    (server, cache)
}

fn row(value: &str) -> Row {
    Some(value.into())
}

fn rows(pairs: &[(&str, &str)]) -> Rows {
    pairs
        .iter()
        .map(|&(key, value)| (key.into(), value.into()))
        .collect()
}

fn finds(value: &str) -> impl FnOnce() -> Loaded {
    move || Ok(row(value))
}

fn finds_nothing() -> Loaded {
    Ok(None)
}

fn fails() -> Loaded {
    Err("the database is down")
}

fn must_not_run() -> Loaded {
    panic!("the loader ran")
}

#[track_caller]
fn assert_tokens_are_back(server: &Server) {
    assert_eq!(server.client().stats().int("loads_running"), 0);
}

#[test]
fn rows_empty_rows_and_missing_rows_are_loaded_once() {
    let (server, mut cache) = start();
    for (key, expected) in [("a", row("tea")), ("b", row("")), ("c", None)] {
        let load = || Loaded::Ok(expected.clone());
        assert_eq!(cache.get_or_load(key, load).unwrap(), expected);
        assert_eq!(cache.get_or_load(key, must_not_run).unwrap(), expected);
    }
    assert_tokens_are_back(&server);
}

#[test]
fn absent_and_invalid_ids_are_not_loaded_but_an_announced_row_is() {
    let (server, mut cache) = start();
    let mut admin = server.client();
    admin.run("CACHE.GUARD p:* FILTER ids ID uint").ok();
    admin.run("BF.RESERVE ids 0.000001 1000").ok();
    admin.run("BF.ADD ids 1").int();
    admin.run("BF.SEAL ids").ok();
    assert_eq!(cache.get_or_load("p:2", must_not_run).unwrap(), None);
    assert_eq!(cache.get_or_load("p:x", must_not_run).unwrap(), None);
    cache.invalidate("p:2").unwrap();
    assert_eq!(cache.get_or_load("p:2", finds("new")).unwrap(), row("new"));
}

#[test]
fn a_write_during_a_load_keeps_the_old_row_out_of_the_cache() {
    let (server, mut cache) = start();
    let overtaken = || {
        cache_with(&server, PATIENCE).invalidate("k").unwrap();
        finds("old")()
    };
    assert_eq!(cache.get_or_load("k", overtaken).unwrap(), row("old"));
    assert_eq!(cache.get_or_load("k", finds("new")).unwrap(), row("new"));
}

#[test]
fn waiting_readers_share_one_load() {
    let (server, mut cache) = start();
    server.client().run("CACHE.GUARD * LEASE 1m").ok();
    thread::scope(|scope| {
        let load = || {
            for _ in 0..20 {
                scope.spawn(|| {
                    let answer = cache_with(&server, PATIENCE).get_or_load("k", must_not_run);
                    assert_eq!(answer.unwrap(), row("tea"));
                });
            }
            server.client().await_blocked(20);
            finds("tea")()
        };
        cache.get_or_load("k", load).unwrap();
    });
}

#[test]
fn waiting_for_a_load_or_a_slot_ends_at_the_deadline() {
    let server = Server::start();
    let mut cache = cache_with(&server, Duration::from_millis(300));
    let mut other = server.client();
    other.run("CACHE.GUARD * MAXLOADS 1 LEASE 1m").ok();
    other.run("CACHE.GETORLOCK taken").triple().lock();
    for key in ["taken", "limited"] {
        assert!(matches!(
            cache.get_or_load(key, must_not_run),
            Err(Error::Deadline)
        ));
        let batch = cache.get_many_or_load(&[key], |_| Err(()));
        assert!(matches!(batch, Err(Error::Deadline)));
    }
}

#[test]
fn a_loader_that_fails_or_panics_hands_its_tokens_back() {
    let (server, mut cache) = start();
    assert!(matches!(cache.get_or_load("a", fails), Err(Error::Load(_))));
    let batch = cache.get_many_or_load(&["b", "c"], |_| Err(()));
    assert!(matches!(batch, Err(Error::Load(()))));
    assert!(catch_unwind(AssertUnwindSafe(|| cache.get_or_load("d", must_not_run))).is_err());
    assert_tokens_are_back(&server);
    assert_eq!(cache.get_or_load("a", finds("tea")).unwrap(), row("tea"));
}

#[test]
fn an_old_value_is_served_until_a_refresh_succeeds() {
    let (server, mut cache) = start();
    let mut admin = server.client();
    for key in ["one", "many"] {
        admin.run(("CACHE.PUT", key, "old")).ok();
        admin.run(("CACHE.INVALIDATE", key, "STALE", "1m")).int();
    }
    assert_eq!(cache.get_or_load("one", fails).unwrap(), row("old"));
    let batch = cache.get_many_or_load(&["many"], |_| Err(()));
    assert_eq!(batch.unwrap(), rows(&[("many", "old")]));
    assert_tokens_are_back(&server);
    eventually("the refresh finds a new row", || {
        cache.get_or_load("one", finds("new")).unwrap() == row("new")
    });
    eventually("the refresh finds the row gone", || {
        let batch = cache.get_many_or_load(&["many"], |_| Ok::<_, ()>(Rows::new()));
        batch.unwrap().is_empty()
    });
}

#[test]
fn a_batch_makes_one_query_and_then_waits_for_keys_that_others_load() {
    let (server, mut cache) = start();
    let mut other = server.client();
    other.run("CACHE.PUT warm 1").ok();
    let token = other.run("CACHE.GETORLOCK taken LEASE 1m").triple().lock();
    let mut queries = Vec::new();
    let found = cache.get_many_or_load(&["warm", "cold", "taken", "gone", "cold"], |keys| {
        queries.push(keys.join(" "));
        other.run(("CACHE.SET taken", token, "3")).int();
        Ok::<_, ()>(rows(&[("cold", "2")]))
    });
    assert_eq!(
        found.unwrap(),
        rows(&[("warm", "1"), ("cold", "2"), ("taken", "3")])
    );
    assert_eq!(queries, ["cold gone"]);
    other.run("CACHE.GET gone").triple().is(Status::Null);
    assert_tokens_are_back(&server);
}

#[test]
fn without_redis_only_a_few_loads_run_at_once() {
    let _turn = SEMAPHORE.lock();
    let mut server = Server::start();
    server.kill();
    let (running, latecomer_gave_up) = (AtomicUsize::new(0), Mutex::new(()));
    thread::scope(|scope| {
        let _until_then = latecomer_gave_up.lock();
        for _ in 0..LOCAL_LOADS {
            scope.spawn(|| {
                let slow = || {
                    running.fetch_add(1, SeqCst);
                    drop(latecomer_gave_up.lock());
                    finds("tea")()
                };
                assert_eq!(
                    cache_with(&server, PATIENCE)
                        .get_or_load("k", slow)
                        .unwrap(),
                    row("tea")
                );
            });
        }
        eventually("every permit is taken", || {
            running.load(SeqCst) == LOCAL_LOADS
        });
        let mut latecomer = cache_with(&server, Duration::from_millis(100));
        assert!(matches!(
            latecomer.get_or_load("k", must_not_run),
            Err(Error::Deadline)
        ));
        assert!(latecomer.invalidate("k").is_err());
    });
    let batch = cache_with(&server, PATIENCE)
        .get_many_or_load(&["k"], |_| Ok::<_, ()>(rows(&[("k", "tea")])));
    assert_eq!(batch.unwrap(), rows(&[("k", "tea")]));
}

#[test]
fn a_full_redis_still_gives_answers() {
    let _turn = SEMAPHORE.lock();
    let (server, mut cache) = start();
    server.client().run("CACHE.PUT warm ale").ok();
    let fills_up = || {
        server.client().run("CONFIG SET maxmemory 1").ok();
        finds("tea")()
    };
    assert_eq!(cache.get_or_load("a", fills_up).unwrap(), row("tea"));
    assert_eq!(cache.get_or_load("b", finds("rum")).unwrap(), row("rum"));
    let batch = cache.get_many_or_load(&["warm", "c", "d"], |_| Ok::<_, ()>(rows(&[("c", "gin")])));
    assert_eq!(batch.unwrap(), rows(&[("warm", "ale"), ("c", "gin")]));
    assert_tokens_are_back(&server);
}

#[test]
fn the_cache_is_used_again_after_a_restart() {
    let (mut server, mut cache) = start();
    cache.get_or_load("k", finds_nothing).unwrap();
    server.restart();
    server.client().run("CACHE.PUT k tea").ok();
    assert_eq!(cache.get_or_load("k", must_not_run).unwrap(), row("tea"));
}

#[test]
fn a_key_of_another_type_is_an_error_and_not_a_load() {
    let (server, mut cache) = start();
    server.client().run("LPUSH k x").int();
    assert!(matches!(
        cache.get_or_load("k", must_not_run),
        Err(Error::Redis(_))
    ));
}

#[test]
fn the_job_rechecks_only_null_markers_that_are_read() {
    let (server, mut cache) = start();
    server.client().run("CACHE.GUARD p:* NULLTTL 1h").ok();
    for key in [
        "p:inserted",
        "p:inserted",
        "p:gone",
        "p:gone",
        "p:forgotten",
    ] {
        cache.get_or_load(key, finds_nothing).unwrap();
    }
    let mut asked = Vec::new();
    let found = cache.recheck_nulls("p:*", 10, |key| {
        asked.push(key.to_owned());
        Loaded::Ok(row("tea").filter(|_| key == "p:inserted"))
    });
    asked.sort();
    assert_eq!(
        (found.unwrap(), asked.join(" ")),
        (1, "p:gone p:inserted".into())
    );
    assert_eq!(
        cache.get_or_load("p:inserted", must_not_run).unwrap(),
        row("tea")
    );
    assert_tokens_are_back(&server);
}
