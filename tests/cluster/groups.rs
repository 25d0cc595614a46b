//! A tag or a guard that is invalidated through one node is gone on all.

use std::sync::atomic::{AtomicBool, Ordering};

use cacheguard_harness::Status;

use crate::fleet::*;
use crate::slots::{Move, id_of};
use crate::support::*;

fn guarded() -> Options {
    patient().module_args("guard p:*")
}

/// On each primary, an entry with the tag `t`, one of the guard `p:*`, and one with another tag.
fn fill(fleet: &Fleet) {
    for (shard, home) in HOMES.into_iter().enumerate() {
        fleet.client(shard).all(&[
            &format!("CACHE.PUT tagged:{home} row TAG t"),
            &format!("CACHE.PUT p:{home} row"),
            &format!("CACHE.PUT other:{home} row TAG u"),
        ]);
    }
}

#[track_caller]
fn assert_shard(fleet: &Fleet, shard: usize, expected: [Status; 3]) {
    for mut reader in fleet.readers(shard) {
        let keys = ["tagged", "p", "other"].map(|name| format!("{name}:{}", HOMES[shard]));
        assert_eq!(
            keys.map(|key| reader.run(("CACHE.GET", key)).triple().status),
            expected
        );
    }
}

#[track_caller]
fn assert_all(fleet: &Fleet, expected: [Status; 3]) {
    (0..3).for_each(|shard| assert_shard(fleet, shard, expected));
}

#[test]
fn a_group_invalidated_through_any_primary_is_gone_on_every_node() {
    let mut fleet = Fleet::with_replicas(guarded());
    for shard in 0..3 {
        fill(&fleet);
        let token = fleet.client(2).ask("late:{a}").lock();
        confirmed(&mut fleet.client(shard), "CACHE.INVALIDATETAG t").ok();
        assert_eq!(
            fleet
                .client(2)
                .run(("CACHE.SET late:{a}", token, "old", "TAG", "t"))
                .int(),
            0
        );
        assert_all(&fleet, [Miss, Hit, Hit]);
        confirmed(&mut fleet.client(shard), "CACHE.INVALIDATEALL p:* STALE 1h").ok();
        assert_all(&fleet, [Miss, Stale, Hit]);
        confirmed(&mut fleet.client(shard), "CACHE.INVALIDATEALL TAGGED").ok();
        assert_all(&fleet, [Miss, Stale, Miss]);
    }
    assert!(
        fleet
            .client(0)
            .run("CACHE.INVALIDATEALL q:*")
            .error()
            .contains("no guard")
    );

    fill(&fleet);
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATETAG t").ok();
    fleet.fail_over(1);
    assert_shard(&fleet, 0, [Miss, Hit, Hit]);
    fleet
        .client(1)
        .run("CACHE.GET tagged:{c}")
        .triple()
        .is(Miss);
    fleet.client(1).run("CACHE.GET p:{c}").triple().is(Hit);

    // The replica falls behind, and what it has missed dies with its primary.
    fill(&fleet);
    fleet.await_replicas();
    fleet.replicas[2].client().all(&[
        "CONFIG SET masterauth wrong",
        "CONFIG SET masteruser nobody",
    ]);
    fleet.client(2).all(&["CLIENT KILL TYPE replica"]);
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATETAG t").ok();
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATEALL p:*").ok();
    fleet.crash_last_primary();
    assert_shard(&fleet, 2, [Miss, Miss, Miss]);
    assert_shard(&fleet, 0, [Miss, Miss, Hit]);
}

#[test]
fn with_a_primary_down_the_reply_is_an_error_and_it_catches_up_on_its_return() {
    let mut fleet = Fleet::start(guarded());
    fill(&fleet);
    fleet.client(2).all(&["SAVE"]);
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATEALL p:*").ok();
    let down = id_of(&fleet.cluster.nodes[2]);
    fleet.cluster.nodes[2].kill();
    let refusal = fleet.client(1).run("CACHE.INVALIDATETAG t").error();
    let cause = format!("UNCONFIRMED the primary {down} did not confirm within 2 s");
    assert!(refusal.starts_with(&cause), "{refusal}");
    fleet.cluster.nodes[2].start_again();
    fleet.await_calm();
    assert_shard(&fleet, 2, [Miss, Miss, Miss]);
    assert_shard(&fleet, 0, [Miss, Miss, Hit]);
}

#[test]
fn an_invalidation_reaches_both_halves_of_a_slot_that_moves_to_a_new_shard() {
    let mut fleet = Fleet::start(guarded());
    fleet.add_shard(guarded());
    let away = Move::of(&fleet.cluster, "{a}");
    assert_eq!(away.target.port(), fleet.cluster.nodes[3].port());
    let (mut source, mut target) = (away.source.client(), away.target.client());
    source.all(&[
        "CACHE.PUT p:{a}gone row",
        "CACHE.PUT p:{a}stays row",
        "CACHE.PUT {a}stays row TAG t",
    ]);
    away.begin();
    away.migrate(&["p:{a}gone".into()]);
    target.all(&["ASKING", "CACHE.PUT {a}new row TAG t"]);
    confirmed(&mut fleet.client(0), "CACHE.INVALIDATETAG t").ok();
    confirmed(&mut fleet.client(1), "CACHE.INVALIDATEALL p:*").ok();
    for key in ["p:{a}gone", "{a}new"] {
        target.all(&["ASKING"]);
        target.run(("CACHE.GET", key)).triple().is(Miss);
    }
    away.complete();
    for key in ["p:{a}stays", "{a}stays"] {
        target.run(("CACHE.GET", key)).triple().is(Miss);
    }
}

/// Each entry is stored and then invalidated, while its slot is on the way.
fn nothing_invalidated_survives_a_move(travel: impl Fn(&Move) + Sync) {
    let fleet = Fleet::with_replicas(guarded());
    let away = Move::of(&fleet.cluster, "{b}");
    let ballast = (0..300).map(|it| format!("CACHE.PUT ballast:{{b}}{it} row"));
    fleet.client(0).pipeline(ballast);
    // Keeps the snapshot of an atomic move open, so that later writes queue up behind it.
    fleet.client(0).all(&["CONFIG SET rdb-key-save-delay 1000"]);
    let (moved, mut keys) = (AtomicBool::new(false), Vec::new());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            travel(&away);
            moved.store(true, Ordering::Relaxed);
        });
        let [mut source, mut target, mut third] = [0, 1, 2].map(|shard| fleet.client(shard));
        while !moved.load(Ordering::Relaxed) {
            let (key, number) = (format!("k:{{b}}{}", keys.len()), keys.len());
            let put = format!("CACHE.PUT {key} row TAG {number}");
            if source.run(&put).is_error() {
                target.pipeline(["ASKING", &put]);
            }
            confirmed(&mut third, &format!("CACHE.INVALIDATETAG {number}")).ok();
            keys.push(key);
        }
    });
    assert!(!keys.is_empty());
    for mut reader in fleet.readers(1) {
        for key in &keys {
            // The replica is told a moment after the import, and may be last to hear of the move.
            eventually("the entry is gone", || {
                let reply = reader.run(("CACHE.GET", key));
                !reply.is_error() && reply.triple().status == Miss
            });
        }
        reader.run("CACHE.GET ballast:{b}0").triple().is(Hit);
    }
}

#[test]
fn nothing_invalidated_survives_a_move_key_by_key_on_the_importer_or_its_replica() {
    nothing_invalidated_survives_a_move(|it| it.key_by_key());
}

#[needs(atomic_slot_migration)]
#[test]
fn nothing_invalidated_survives_an_atomic_move_on_the_importer_or_its_replica() {
    nothing_invalidated_survives_a_move(|it| it.atomically());
}

#[test]
fn a_slots_new_owner_refuses_a_fill_from_a_snapshot_that_is_older_than_the_move() {
    let fleet = Fleet::start(guarded());
    let away = Move::of(&fleet.cluster, "{b}");
    let mut target = away.target.client();
    let fill = |client: &mut Client, key: &str| {
        client.all(&["ASKING"]);
        let token = client.ask(key).lock();
        client.all(&["ASKING"]);
        client
            .run(("CACHE.SET", key, token, "old", "SNAPSHOT", "1500ms"))
            .int()
    };
    eventually("the start is long enough ago", || {
        fill(&mut target, "p:{c}") == 1
    });
    let began = std::time::Instant::now();
    away.source.client().all(&["CACHE.INVALIDATE p:{b}"]);
    away.begin();
    let stored = fill(&mut target, "p:{b}");
    assert!(stored == 0 || began.elapsed().as_millis() >= 1500);
}
