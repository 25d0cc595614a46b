//! The promises, on thousands of seeded schedules.

use std::collections::BTreeMap;

use crate::ledger::Promise;
use crate::node::Sabotage;
use crate::world::World;

const STEPS: usize = 400;

/// `SIMULATION_SEEDS` asks for a longer search.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(3000, |count| count.parse().unwrap())
}

#[test]
fn every_promise_holds_on_every_schedule() {
    let mut seen = BTreeMap::<_, u64>::new();
    for seed in seeds() {
        let mut world = World::new(seed, None);
        assert_eq!(world.run(STEPS), Ok(()), "seed {seed}");
        for (what, count) in world.seen {
            *seen.entry(what).or_default() += count;
        }
    }
    let expected = [
        "hit", "refresh", "stale", "null", "absent", "lock", "wait", "limited", "woken",
    ];
    for what in expected {
        assert!(seen[what] > seeds().end, "too few {what} in {seen:?}");
    }
}

#[test]
fn each_broken_rule_is_caught_as_its_promise() {
    let cases = [
        (Sabotage::LeasesLapseEarly, Promise::OneLoadPerKey),
        (Sabotage::InvalidationKeepsTokens, Promise::NoStaleFill),
        (Sabotage::DeleteKeepsTokens, Promise::NoStaleFill),
        (Sabotage::KeyExpiresUnderToken, Promise::SlowLoadLands),
        (Sabotage::OpenFilterIsTrusted, Promise::AbsentIsTrue),
        (Sabotage::FilterIsNotTaught, Promise::AbsentIsTrue),
        (Sabotage::EveryLoadIsNested, Promise::LoadsAreBounded),
        (Sabotage::RateIsDropped, Promise::LoadsAreBounded),
        (Sabotage::TimerIsLate, Promise::EveryWaitEnds),
    ];
    for (sabotage, promise) in cases {
        let caught =
            (0..200).any(|seed| World::new(seed, Some(sabotage)).run(STEPS) == Err(promise));
        assert!(caught, "{sabotage:?} went unnoticed");
    }
}
