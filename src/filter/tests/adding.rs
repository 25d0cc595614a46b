//! Adds: their order, growth, and running out of room.

use proptest::prelude::*;

use super::*;
use crate::filter::{Error, State};

fn answers(filter: &mut Filter, items: &[Vec<u8>], limits: &Limits) -> (Vec<bool>, Option<Error>) {
    let mut answers = Vec::new();
    let added = filter.add_each(slices(items), limits, |new| answers.extend(new));
    assert_eq!(added.new, answers.iter().filter(|&&new| new).count() as u64);
    (answers, added.error)
}

#[test]
fn a_layer_is_full_at_its_capacity_and_the_next_is_larger_by_the_expansion() {
    let mut filter = filter(1e-6, 2, 4);
    add_all(&mut filter, &ids(0..2));
    assert_eq!(filter.capacity(), 2);
    add_all(&mut filter, &ids(0..11));
    let layers: Vec<_> = filter
        .layers()
        .map(|layer| (layer.capacity, layer.items))
        .collect();
    assert_eq!(layers, [(2, 2), (8, 8), (32, 1)]);
}

/// A batch sweeps the small layers, sixteen at a time, and a single lookup asks each in turn.
#[test]
fn a_batch_gets_the_answers_of_single_lookups_whatever_the_layers() {
    for (rate, capacity, expansion, members) in [
        (0.25, 50, 1, 3000),
        (0.25, 10, 2, 600_000),
        (1e-6, 100, 1, 2150),
    ] {
        let mut filter = filter(rate, capacity, expansion);
        add_all(&mut filter, &ids(0..members));
        assert!(filter.layers().count() >= 15);
        let asked = [ids(0..2150), ids(members..members + 20_000)].concat();
        let mut batched = Vec::new();
        filter.contains_each(slices(&asked), |found| batched.extend(found));
        let singly: Vec<_> = asked.iter().map(|id| filter.contains(id)).collect();
        assert!(batched == singly && !batched[..2150].contains(&false));
    }
}

#[test]
fn a_refused_add_stops_the_run_and_opens_the_filter_for_good() {
    let mut filter = filter(1e-6, 3, 0);
    add_all(&mut filter, &ids(0..3));
    filter.seal(None, None, EPOCH).unwrap();
    assert!(!filter.add(b"2", &Limits::NONE).changed);
    assert_eq!(filter.state(EPOCH), State::Sealed);

    let items = [ids(1..5), ids(0..1)].concat();
    assert_eq!(
        answers(&mut filter, &items, &Limits::NONE),
        (vec![false, false], Some(Error::Full))
    );
    assert_eq!(filter.state(EPOCH), State::Open);
    assert_eq!(filter.seal(None, Some(0), EPOCH), Err(Error::Lossy));
    assert!(!filter.add(b"9", &Limits::NONE).changed);
}

#[test]
fn growth_stops_at_each_limit_and_resumes_when_it_is_lifted() {
    let mut filter = filter(0.01, 100, 2);
    let items = ids(0..5000);
    let (_, error) = answers(&mut filter, &items, &Limits::new(2000, &|_| true));
    assert!(matches!(error, Some(Error::TooBig { limit: 2000, .. })));
    assert!(filter.memory() <= 2000);
    let (_, error) = answers(&mut filter, &items, &Limits::new(u64::MAX, &|_| false));
    assert!(matches!(error, Some(Error::NoMemory { .. })));
    add_all(&mut filter, &items);
    assert_eq!(count_present(&filter, &items), items.len());
}

#[test]
fn the_number_of_layers_is_bounded() {
    let mut filter = filter(1e-6, 1, 1);
    let (answers, error) = answers(&mut filter, &ids(0..2100), &Limits::NONE);
    assert_eq!((answers.len(), error), (2048, Some(Error::TooManyLayers)));
}

#[test]
fn values_out_of_range_are_refused() {
    for rate in [0.0, 1.0, 2.0, -1.0, f64::NAN, f64::INFINITY, 1e-300] {
        assert_eq!(ErrorRate::new(rate), Err(Error::ErrorRate));
    }
    assert_eq!(ErrorRate::new(0.99).map(ErrorRate::get), Ok(0.25));
    assert!(Capacity::new(0).is_err() && Capacity::new((1 << 30) + 1).is_err());
    assert!(Expansion::new(32_769).is_err());
}

fn crowded_items() -> impl Strategy<Value = Vec<Vec<u8>>> {
    prop::collection::vec((0..400u16).prop_map(|id| id.to_le_bytes().to_vec()), 0..500)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_batch_acts_like_its_items_one_by_one(
        items in crowded_items(),
        rate in prop::sample::select(vec![0.25, 0.01, 1e-9]),
        capacity in 1..150u64,
        expansion in 0..4u64,
    ) {
        let [mut batched, mut single] = [(); 2].map(|()| filter(rate, capacity, expansion));
        let (answers, _) = answers(&mut batched, &items, &Limits::NONE);
        let mut expected = Vec::new();
        for item in &items {
            let was_present = single.contains(item);
            let added = single.add(item, &Limits::NONE);
            if added.error.is_some() {
                break;
            }
            prop_assert_eq!((added.new == 1, added.changed), (!was_present, !was_present));
            expected.push(!was_present);
        }
        prop_assert_eq!(answers, expected);
        prop_assert_eq!(saved(&batched), saved(&single));
    }

    #[test]
    fn a_replica_without_limits_follows_a_primary_that_has_them(
        runs in prop::collection::vec((crowded_items(), 0..3000u64, any::<bool>()), 1..5),
        expansion in 0..3u64,
    ) {
        let [mut primary, mut replica] = [(); 2].map(|()| filter(0.01, 20, expansion));
        for (id, (items, max_bytes, rebuild)) in (0..).zip(runs) {
            for node in [&mut primary, &mut replica].into_iter().filter(|_| rebuild) {
                node.rebuild(spec(0.01, 30, 2), id, id, EPOCH, &Limits::NONE).unwrap();
            }
            let mut accepted = 0;
            let added = primary.add_each(slices(&items), &Limits::new(max_bytes, &|_| true), |new| accepted += new.len());
            prop_assert_eq!(count_present(&primary, &items[..accepted]), accepted);
            if added.changed {
                let limits = if added.ran_out { Limits::replaying(primary.layer_counts()) } else { Limits::NONE };
                replica.add_each(slices(&items), &limits, |_| {});
            }
            prop_assert_eq!(saved(&primary), saved(&replica));
        }
    }
}
