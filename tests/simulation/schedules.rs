//! The promises, on thousands of seeded schedules.

use std::collections::BTreeMap;

use crate::groups::Shop;
use crate::hidden_rows::Catalogue;
use crate::ledger::{Checked, Promise};
use crate::sabotage::Sabotage;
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
    assert_caught(&cases, |seed, sabotage| {
        World::new(seed, sabotage).run(STEPS)
    });
}

fn assert_caught(cases: &[(Sabotage, Promise)], run: impl Fn(u64, Option<Sabotage>) -> Checked) {
    for &(sabotage, promise) in cases {
        let caught = (0..1000).any(|seed| run(seed, Some(sabotage)) == Err(promise));
        assert!(caught, "{sabotage:?} went unnoticed");
    }
}

#[test]
fn no_row_stays_hidden_on_any_schedule() {
    let mut healed = 0;
    for seed in seeds().step_by(10) {
        let mut catalogue = Catalogue::new(seed, None);
        assert_eq!(catalogue.run(STEPS), Ok(()), "seed {seed}");
        healed += catalogue.node.stat("healed");
    }
    assert!(
        healed > seeds().end / 10,
        "only {healed} rows had to be found"
    );
}

#[test]
fn each_broken_rule_on_hidden_rows_is_caught() {
    let cases = [
        (Sabotage::NothingIsChecked, Promise::NoRowStaysHidden),
        (Sabotage::FilterIsNotTaught, Promise::AbsentIsTrue),
        (Sabotage::ReturningGuardTrustsFilter, Promise::AbsentIsTrue),
    ];
    assert_caught(&cases, |seed, sabotage| {
        Catalogue::new(seed, sabotage).run(STEPS)
    });
}

#[test]
fn groups_snapshots_and_settling_hold_on_every_schedule() {
    let mut seen = BTreeMap::<_, u64>::new();
    for seed in seeds() {
        let mut shop = Shop::new(seed, None);
        assert_eq!(shop.run(STEPS), Ok(()), "seed {seed}");
        for (what, count) in shop.seen {
            *seen.entry(what).or_default() += count;
        }
    }
    for what in [
        "hit", "refresh", "stale", "lock", "wait", "stored", "refused",
    ] {
        assert!(seen[what] > seeds().end, "too few {what} in {seen:?}");
    }
}

#[test]
fn each_broken_rule_on_groups_is_caught() {
    let cases = [
        (Sabotage::TagsAreNotStored, Promise::GroupsGoAsKeys),
        (Sabotage::FillIgnoresGroups, Promise::GroupsGoAsKeys),
        (Sabotage::SavedEntriesAreNotJudged, Promise::GroupsGoAsKeys),
        (Sabotage::GroupsAreNotSaved, Promise::GroupsGoAsKeys),
        (Sabotage::RestoredEntriesCountAsNew, Promise::GroupsGoAsKeys),
        (Sabotage::GroupsAreNotReplicated, Promise::GroupsGoAsKeys),
        (Sabotage::WindowsAreLengthened, Promise::GroupsGoAsKeys),
        (Sabotage::SnapshotIsIgnored, Promise::OldSnapshotsAreRefused),
        (
            Sabotage::PromotionKeepsHistory,
            Promise::OldSnapshotsAreRefused,
        ),
        (Sabotage::SettleIsDropped, Promise::EarlyLoadsSettle),
    ];
    assert_caught(&cases, |seed, sabotage| {
        Shop::new(seed, sabotage).run(STEPS)
    });
}
