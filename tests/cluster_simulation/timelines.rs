//! Single situations, with the exact outcome of each.

use cacheguard::cluster::{Change, Failure, Group, Invalidation, Millis, TIMEOUT};

use crate::node::{Data, LONGEST_LOAD, id_of, options};
use crate::topology::{NODE_TIMEOUT, Role};
use crate::world::{OWNER, STEP, Traffic, Weather, World, configured};

fn three() -> World {
    World::new(3, 90, 1, None)
}

fn set(pattern: &str, name: &str, value: u64) -> Change {
    Change::Guard {
        pattern: pattern.into(),
        reset: false,
        options: options(name, value),
    }
}

fn tag() -> Change {
    Change::Invalidate(Invalidation {
        db: 0,
        group: Group::Tags(vec![[7; 6]]),
        stale: 0,
    })
}

fn with_guard(mut data: Data, pattern: &str, ttl: u64) -> Data {
    data.guards.insert(pattern.into(), options("ttl", ttl));
    data
}

fn ttls(world: &World, pattern: &str) -> Vec<Option<u64>> {
    let nodes = world.nodes.iter();
    nodes
        .map(|node| node.engine.option(pattern.as_bytes(), "ttl"))
        .collect()
}

/// These nodes take every seat that they can get.
fn press(world: &mut World, nodes: &[usize], span: Millis) {
    for _ in 0..span / STEP {
        for &node in nodes {
            while world.try_load(node, b"*") {}
        }
        world.step();
    }
}

#[test]
fn seats_follow_the_traffic_and_return_when_it_ends() {
    let mut world = three();
    assert_eq!(world.allowances(), [30, 30, 30]);
    press(&mut world, &[0], 300);
    assert_eq!(world.allowances(), [88, 1, 1]);
    press(&mut world, &[0, 1, 2], 3000);
    assert_eq!(world.allowances(), [30, 30, 30]);
    press(&mut world, &[1], 3000);
    assert_eq!(world.allowances(), [1, 88, 1]);
    world.pass(8000);
    assert_eq!(world.allowances(), [30, 30, 30]);
}

#[test]
fn a_limit_is_in_force_everywhere_when_its_command_replies() {
    let mut world = three();
    for (seats, each) in [(300, 100), (30, 10), (2, 1), (90, 30)] {
        assert_eq!(world.run(1, set("*", "maxloads", seats)), Ok(()));
        assert_eq!(world.allowances(), [each; 3]);
    }
}

#[test]
fn a_failed_nodes_seats_come_back_after_its_longest_load() {
    let mut world = three();
    world.part(2);
    world.pass(NODE_TIMEOUT + LONGEST_LOAD);
    assert_eq!(world.allowances(), [30, 30, 1]);
    world.pass(500);
    assert_eq!(world.allowances(), [45, 45, 1]);
}

#[test]
fn a_promoted_node_has_one_seat_until_its_peers_have_spoken() {
    let mut world = three();
    world.weather = Weather {
        lost: 100,
        ..Weather::default()
    };
    let promoted = world.fail_over(0, world.nodes[0].engine.data.clone());
    world.pass(900);
    assert_eq!(world.allowances(), [30, 30, 1]);
    assert!(!world.nodes[promoted].cluster.is_caught_up());
    world.weather = Weather::default();
    assert_eq!(world.run(promoted, tag()), Ok(()));
    assert_eq!(world.allowances(), [30, 30, 30]);
}

#[test]
fn a_planned_failover_keeps_tagged_entries_and_a_crash_does_not() {
    let mut world = three();
    let data = world.nodes[0].engine.data.clone();
    let planned = world.fail_over(0, data.clone());
    world.pass(1000);
    assert_eq!(
        world.nodes[planned].engine.data.tags_forgotten,
        data.tags_forgotten
    );
    world.stop(planned);
    world.pass(2 * NODE_TIMEOUT);
    let forced = world.fail_over(planned, data);
    assert_eq!(world.nodes[forced].engine.data.tags_forgotten, world.now);
}

#[test]
fn nobody_waits_for_a_primary_that_was_replaced_by_force() {
    let mut world = three();
    world.stop(0);
    let promoted = world.fail_over(0, world.nodes[0].engine.data.clone());
    assert_eq!(world.run(promoted, tag()), Ok(()));
    assert!(world.now < NODE_TIMEOUT);
}

#[test]
fn a_change_names_the_primary_that_is_down_and_reaches_it_later() {
    let mut world = three();
    world.part(2);
    let began = world.now;
    assert_eq!(
        world.run(0, set("p:*", "ttl", 5)),
        Err(Failure::NoAnswer(id_of(2)))
    );
    assert_eq!(world.now - began, TIMEOUT);
    world.reunite(2);
    world.pass(500);
    assert_eq!(ttls(&world, "p:*"), [Some(5); 3]);
}

#[test]
fn changes_to_different_options_at_once_both_hold() {
    let mut world = three();
    world.submit(0, set("p:*", "ttl", 5));
    world.submit(1, set("p:*", "maxloads", 9));
    world.pass(500);
    assert_eq!(ttls(&world, "p:*"), [Some(5); 3]);
    assert_eq!(world.nodes[2].engine.allowance(b"p:*"), 3);
}

#[test]
fn a_new_shard_takes_the_clusters_guards_whatever_it_brings() {
    let mut world = three();
    world.run(0, set("p:*", "ttl", 5)).unwrap();
    world.run(0, Change::Unguard("gone:*".into())).unwrap();
    let own = ["p:*", "gone:*", "other:*"].into_iter();
    let new = world.join(own.fold(configured(10), |data, it| with_guard(data, it, 1)));
    assert_eq!(world.run(new, set("p:*", "ttl", 2)), Ok(()));
    world.pass(2000);
    world.topology.roles[new].has_slots = true;
    world.pass(10_000);
    assert_eq!(ttls(&world, "p:*"), [Some(5); 4]);
    assert_eq!(
        world.nodes[new].engine.data.guards,
        world.nodes[0].engine.data.guards
    );
    assert_eq!(world.nodes[0].engine.data.guards.len(), 2);
    assert_eq!(world.allowances().iter().min(), Some(&22));
}

#[test]
fn an_edited_configuration_counts_once_all_have_restarted_but_never_over_a_command() {
    let mut world = three();
    world.run(0, set("p:*", "ttl", 5)).unwrap();
    let restart = |world: &mut World, index: usize| {
        let records = world.nodes[index].engine.data.records.clone();
        world.restart(
            index,
            Data {
                records,
                ..with_guard(configured(60), "p:*", 1)
            },
        );
    };
    restart(&mut world, 0);
    world.pass(1000);
    assert_eq!(world.allowances(), [30; 3]);
    (0..3).for_each(|index| world.stop(index));
    (0..3).for_each(|index| restart(&mut world, index));
    world.pass(1000);
    assert_eq!(world.allowances(), [20; 3]);
    assert_eq!(ttls(&world, "p:*"), [Some(5); 3]);
}

#[test]
fn a_node_of_an_older_release_keeps_its_share_and_fails_only_invalidations() {
    let mut world = World::new(2, 90, 1, None);
    let old = world.add(
        Role {
            is_old: true,
            ..OWNER
        },
        configured(90),
    );
    world.pass(500);
    assert_eq!(world.run(0, set("p:*", "ttl", 5)), Ok(()));
    assert_eq!(world.run(0, tag()), Err(Failure::Silent(id_of(old))));
    assert_eq!(world.allowances(), [30, 30]);
    world.topology.roles[old].is_old = false;
    world.restart(old, configured(90));
    world.pass(500);
    assert_eq!(world.run(0, tag()), Ok(()));
    assert_eq!(ttls(&world, "p:*"), [Some(5); 3]);
    assert_eq!(world.allowances(), [30; 3]);
}

#[test]
fn a_damaged_or_foreign_message_is_counted_and_changes_nothing() {
    let mut world = three();
    world.nodes[0]
        .cluster
        .submit(set("p:*", "ttl", 5), 1, world.now);
    let Some(cacheguard::cluster::Output::Send(_, whole)) = world.nodes[0].advance(world.now).pop()
    else {
        panic!("the change was not sent");
    };
    let receiver = &mut world.nodes[1];
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        receiver.cluster.receive(id_of(0), &flipped);
        receiver.cluster.receive(id_of(0), &whole[..at]);
    }
    receiver.advance(world.now);
    assert_eq!(receiver.cluster.ignored_messages(), 2 * whole.len() as u64);
    assert_eq!(receiver.engine.option(b"p:*", "ttl"), None);
    receiver.cluster.receive(id_of(0), &whole);
    receiver.advance(world.now);
    assert_eq!(receiver.engine.option(b"p:*", "ttl"), Some(5));
}

/// Run with `--nocapture` for the figures in the manual.
#[test]
fn the_traffic_of_a_primary_does_not_grow_with_the_cluster_unless_something_changes() {
    for primaries in [3, 100] {
        let mut world = World::new(primaries, 10 * primaries as u64, 1, None);
        let mut measure = |what: &str, work: &dyn Fn(&mut World)| {
            world.traffic = Traffic::default();
            work(&mut world);
            let Traffic { messages, bytes } = world.traffic;
            println!("{primaries} primaries, {what}: {messages} messages, {bytes} bytes");
            messages
        };
        let all: Vec<_> = (0..primaries).collect();
        assert_eq!(measure("10 s idle", &|it| it.pass(10_000)), 4 * primaries);
        let invalidation = measure("an invalidation", &|it| it.run(0, tag()).unwrap());
        assert_eq!(invalidation, 2 * (primaries - 1));
        assert!(measure("5 s, all short of seats", &|it| press(it, &all, 5000)) < 25 * primaries);
        let new_limit = measure("a new limit", &|it| {
            it.run(0, set("*", "maxloads", 2000)).unwrap();
            it.pass(100);
        });
        let failover = measure("a failover", &|it| {
            let promoted = it.fail_over(1, it.nodes[1].engine.data.clone());
            it.pass(500);
            it.run(promoted, tag()).unwrap();
        });
        assert!(new_limit.max(failover) < 30 * primaries * primaries);
    }
}
