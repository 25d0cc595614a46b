//! Slots move, key by key or atomically, while loads run and clients wait.

use crate::payload::{redisbloom, signed};
use crate::slots::{Move, cluster};
use crate::support::*;

const FILTER: &str = "ids:{t}";

fn guarded_cluster() -> Cluster {
    let cluster = cluster(patient().module_args("guard k:{}:* FILTER ids:{}"));
    let mut client = cluster.owner(FILTER).client();
    client.all(&["BF.RESERVE ids:{t} 0.000001 100"]);
    client.seal_with(FILTER, "1 2 3");
    cluster
}

fn a_move_ends_waits_and_voids_tokens(travel: impl Fn(&Move)) {
    let cluster = guarded_cluster();
    let away = Move::of(&cluster, FILTER);
    let (mut source, mut target) = (away.source.client(), away.target.client());
    let tokens = ["k:{t}:1", "k:{t}:2", "k:{t}:3"].map(|key| source.ask(key).lock());
    let mut waiters = ["k:{t}:1"; 3].map(|key| waiter(away.source, key));
    travel(&away);
    waiters.iter_mut().for_each(assert_sent_away);
    assert_eq!(source.run("DBSIZE").int(), 0);
    assert_eq!(
        code(&source.run(("CACHE.SET k:{t}:1", tokens[0], "late"))),
        "MOVED"
    );
    assert!(!target.fill("k:{t}:1", tokens[0], "late"));
    let token = target.ask("k:{t}:1").lock();
    assert!(target.fill("k:{t}:1", token, "new"));
    assert_eq!(target.filter_state(FILTER), "suspect");

    // The first node never hears of this write, and must not honour its old tokens for all that.
    target.all(&["CACHE.INVALIDATE k:{t}:2"]);
    travel(&away.back());
    for (key, token) in ["k:{t}:1", "k:{t}:2", "k:{t}:3"].into_iter().zip(tokens) {
        assert!(!source.fill(key, token, "late"), "{key}");
    }
    source.ask("k:{t}:1").has(Hit, "new");
    await_drained(&mut source);
}

#[test]
fn a_move_key_by_key_ends_waits_and_voids_tokens_for_good() {
    a_move_ends_waits_and_voids_tokens(|it| it.key_by_key());
}

#[needs(atomic_slot_migration)]
#[test]
fn an_atomic_move_ends_waits_and_voids_tokens_for_good() {
    a_move_ends_waits_and_voids_tokens(|it| it.atomically());
}

fn a_move_carries_everything(travel: impl Fn(&Move)) {
    let cluster = guarded_cluster();
    let away = Move::of(&cluster, FILTER);
    let mut source = away.source.client();
    let token = source.ask("k:{t}:1").lock();
    source.run(("CACHE.SETNULL k:{t}:1", token));
    source
        .run((
            "RESTORE imported:{t} 0",
            signed(redisbloom::payload().body()),
        ))
        .ok();
    source.all(&[
        "CACHE.PUT k:{t}:2 fresh",
        "CACHE.PUT k:{t}:3 old",
        "CACHE.INVALIDATE k:{t}:3 STALE 20m",
        "BF.RESERVE big:{t} 0.001 2000000",
        "BF.ADD big:{t} 1",
        "BF.REBUILD big:{t}",
        "BF.MADD big:{t} 2 3",
    ]);
    let digests = |node| {
        let keys = Contents::of(node).keys.into_iter();
        // MIGRATE sends a relative expiry.
        keys.map(|(key, (digest, expiry))| (key, digest, expiry > 0))
            .collect::<Vec<_>>()
    };
    let before = digests(away.source);
    travel(&away);
    assert_eq!(digests(away.target), before);
}

#[test]
fn a_move_key_by_key_carries_every_kind_of_entry_and_filter() {
    a_move_carries_everything(|it| it.key_by_key());
}

#[needs(atomic_slot_migration)]
#[test]
fn an_atomic_move_carries_every_kind_of_entry_and_filter() {
    a_move_carries_everything(|it| it.atomically());
}

#[test]
fn a_waiter_that_a_free_slot_promotes_after_its_key_has_left_creates_no_key() {
    let cluster = guarded_cluster();
    let away = Move::of(&cluster, FILTER);
    let mut source = away.source.client();
    source.all(&["CACHE.GUARD * MAXLOADS 1"]);
    let token = source.ask("k:{t}:1").lock();
    let mut blocked = waiter(away.source, "k:{t}:2");
    away.begin();
    let migrate = (
        "MIGRATE 127.0.0.1",
        away.target.port(),
        "k:{t}:2",
        0,
        30_000,
    );
    source.pipeline([
        migrate.into_cmd(),
        ("CACHE.UNLOCK k:{t}:1", token).into_cmd(),
    ]);
    let reply = blocked.recv().triple();
    assert_eq!(names(&source.run("KEYS *")), [FILTER.into()].into());
    away.complete();
    let mut target = away.target.client();
    assert!(!target.fill("k:{t}:2", reply.number, "late"));
    target.ask("k:{t}:2").lock();
}

#[test]
fn a_row_inserted_while_its_key_and_its_filter_are_apart_heals() {
    let cluster = guarded_cluster();
    let away = Move::of(&cluster, FILTER);
    let (mut source, mut target) = (away.source.client(), away.target.client());
    let token = source.ask("k:{t}:5 FORCE").lock();
    source.run(("CACHE.SETNULL k:{t}:5", token));
    away.begin();

    // The key is sent to the target, and the filter is still on the source.
    assert_eq!(code(&source.run("CACHE.INVALIDATE k:{t}:4")), "ASK");
    target.all(&["ASKING", "CACHE.INVALIDATE k:{t}:4"]);
    assert_eq!(code(&source.run("CACHE.GETORLOCK k:{t}:4")), "ASK");
    // The filter has left, and the key is still on the source.
    away.migrate(&[FILTER.into()]);
    assert_eq!(source.run("CACHE.INVALIDATE k:{t}:5").int(), 1);
    away.complete();

    for key in ["k:{t}:4", "k:{t}:5"] {
        let token = target.ask(key).lock();
        assert!(target.fill(key, token, "row"));
    }
    assert_eq!(target.stats().int("healed"), 2);
}

fn promises_hold_while_slots_move(plan: Plan, travel: impl Fn(&Move)) {
    let cluster = cluster(Server::with().module_args(Plan::guard()));
    let ports: Vec<_> = cluster.nodes.iter().map(Server::port).collect();
    let traffic = Traffic::start(
        Plan {
            tags: 3,
            ids: 600,
            groups: true,
            ..plan
        },
        &ports,
    );
    for tag in [0, 1, 2, 0] {
        traffic.await_more(80, "fills");
        travel(&Move::of(&cluster, &Plan::filter(tag)));
    }
    traffic.await_more(80, "fills");
    assert!(traffic.finish()["absent"] > 0);
    for node in &cluster.nodes {
        let mut client = node.client();
        await_drained(&mut client);
        for key in names(&client.run("KEYS *")) {
            assert!(!client.run(("EXISTS", &key)).is_error(), "{key} is a stray");
        }
    }
}

#[test]
fn the_promises_hold_under_traffic_while_slots_move_key_by_key() {
    let plan = Plan {
        filters_may_miss_adds: true,
        ..Plan::default()
    };
    promises_hold_while_slots_move(plan, |it| it.key_by_key());
}

#[needs(atomic_slot_migration)]
#[test]
fn the_promises_hold_under_traffic_while_slots_move_atomically() {
    promises_hold_while_slots_move(Plan::default(), |it| it.atomically());
}
