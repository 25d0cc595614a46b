//! A filter over keys without a hash tag, in one part for each slot.

use cacheguard_harness::Status;
use cacheguard_ids::cluster::{SLOTS, part_name, slot_of};

use crate::fleet::*;
use crate::slots::Move;
use crate::support::*;

const GUARD: &str = "guard * MAXLOADS 0 guard product:* FILTER products VERIFY 0";
const ROWS: u32 = 20_000;

fn options() -> Options {
    let options = patient().module_args(GUARD);
    options.config("cacheguard.suspect-verify-rate 0")
}

fn key(id: u32) -> String {
    format!("product:{id}")
}

fn part(slot: u16) -> String {
    String::from_utf8(part_name(b"products", b"product:*", slot)).unwrap()
}

fn part_of(id: u32) -> String {
    part(slot_of(key(id).as_bytes()))
}

/// Each command's reply from the primary that takes it.
fn anywhere(fleet: &Fleet, commands: Vec<String>) -> Vec<Reply> {
    let mut replies = Vec::new();
    for some in commands.chunks(1000) {
        let all: Vec<_> = fleet
            .clients()
            .iter_mut()
            .map(|it| it.pipeline(some))
            .collect();
        let taken = |index: usize| {
            all.iter()
                .map(|it| &it[index])
                .find(|it| !it.is_error())
                .cloned()
        };
        replies.extend((0..some.len()).map(|index| taken(index).expect("a node takes it")));
    }
    replies
}

fn statuses(fleet: &Fleet, ids: impl Iterator<Item = u32>) -> Vec<Status> {
    let replies = anywhere(
        fleet,
        ids.map(|id| format!("CACHE.GETORLOCK {} LEASE 1ms", key(id)))
            .collect(),
    );
    replies.iter().map(|reply| reply.triple().status).collect()
}

#[track_caller]
fn assert_only_made_up_ids_are_absent(fleet: &Fleet) {
    assert!(!statuses(fleet, (0..ROWS).step_by(7)).contains(&Absent));
    let made_up = statuses(fleet, ROWS..ROWS + 2000);
    assert!(made_up.iter().filter(|&&it| it != Absent).count() < 20);
}

fn a_filter_in_parts_follows_its_slots(travel: impl Fn(&Move)) {
    let mut fleet = Fleet::with_replicas(options());
    let parts = || (0..SLOTS).map(part);
    anywhere(
        &fleet,
        parts()
            .map(|it| format!("BF.RESERVE {it} 0.001 20"))
            .collect(),
    );
    anywhere(
        &fleet,
        (0..ROWS)
            .map(|id| format!("BF.ADD {} {id}", part_of(id)))
            .collect(),
    );
    anywhere(
        &fleet,
        parts().map(|it| format!("BF.SEAL {it} EXPECT 0")).collect(),
    );
    assert_only_made_up_ids_are_absent(&fleet);

    fleet.fail_over(0);
    fleet.add_shard(patient().config("cacheguard.suspect-verify-rate 0"));
    let on_last = (0..ROWS)
        .find(|&id| slot_of(key(id).as_bytes()) > 11_000)
        .unwrap();
    travel(&Move::of(&fleet.cluster, &key(on_last)));
    assert_only_made_up_ids_are_absent(&fleet);
    let beside = (ROWS..)
        .find(|&id| part_of(id) == part_of(on_last))
        .unwrap();
    let mut newcomer = fleet.client(3);
    newcomer.ask(&key(on_last)).lock();
    newcomer.ask(&key(beside)).is(Absent);
    newcomer.run(("CACHE.INVALIDATE", key(beside))).int();
    newcomer.ask(&key(beside)).lock();
}

#[test]
fn a_filter_in_parts_holds_through_a_failover_and_a_move_key_by_key_to_a_new_shard() {
    a_filter_in_parts_follows_its_slots(|it| it.key_by_key());
}

#[needs(atomic_slot_migration)]
#[test]
fn a_filter_in_parts_holds_through_a_failover_and_an_atomic_move_to_a_new_shard() {
    a_filter_in_parts_follows_its_slots(|it| it.atomically());
}

#[test]
fn a_part_is_reported_never_leased_and_suspect_once_it_has_missed_an_invalidation() {
    let cluster = Cluster::start_with(1, options());
    let (mut client, part) = (cluster.nodes[0].client(), part_of(1));
    client.ask(&part).is(Invalid);
    let token = client.ask(&key(1)).lock();
    client.run(("CACHE.UNLOCK", key(1), token));
    assert_eq!(client.stats().int("filter_missing"), 1);
    client.all(&[
        &format!("BF.RESERVE {part} 0.001 20"),
        &format!("BF.SEAL {part} EXPECT 0"),
    ]);
    client.ask(&key(1)).is(Absent);
    assert_eq!(
        client
            .run(("CACHE.EXPLAIN", key(1)))
            .fields()
            .text("filter"),
        part
    );
    assert_eq!(client.stats().int("filter_sealed"), 1);

    client.all(&["CACHE.GUARD product:* TTL 2h"]);
    assert_eq!(client.filter_state(&part), "sealed");
    client.all(&[
        "CACHE.GUARD product:* RESET",
        "CACHE.INVALIDATE product:1",
        "CACHE.GUARD product:* FILTER products",
    ]);
    assert_eq!(client.filter_state(&part), "suspect");
}

#[test]
fn sealing_a_filter_that_its_guard_would_never_consult_names_the_remedy() {
    let guards = "guard {shop}:* FILTER shop guard u:{}:* FILTER users:{}";
    let cluster = Cluster::start_with(1, options().module_args(guards));
    let mut client = cluster.nodes[0].client();
    client.all(&["BF.ADD products 1"]);
    let refusal = client.run("BF.SEAL products").error();
    assert!(
        refusal.contains("cacheguard filter load 'product:*'"),
        "{refusal}"
    );
    assert_eq!(client.filter_state("products"), "open");
    for filter in ["shop", "users:{7}", "unguarded"] {
        client.seal_with(filter, "1");
    }
    client.ask("{shop}:2").is(Absent);
    client.ask("u:{7}:2").is(Absent);
}

#[test]
fn hits_keep_the_parts_of_other_slots_from_looking_idle() {
    let cluster = Cluster::start_with(1, options().config("maxmemory-policy allkeys-lru"));
    let (mut client, part) = (cluster.nodes[0].client(), part_of(2));
    client.all(&[&format!("BF.ADD {part} 2"), "CACHE.PUT product:1 row"]);
    let dump = client.run(("DUMP", &part));
    client
        .run((
            "RESTORE",
            &part,
            0,
            dump.bytes(),
            "REPLACE",
            "IDLETIME",
            9000,
        ))
        .ok();
    eventually("the part is touched", || {
        client.ask("product:1").is(Hit);
        client.run(("OBJECT IDLETIME", &part)).int() < 9000
    });
}
