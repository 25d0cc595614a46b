mod accuracy;
mod adding;
mod encodings;
mod golden;
mod rebuilding;
mod text;

use super::{Capacity, ErrorRate, Expansion, Filter, Limits, Spec};

const EPOCH: u64 = 7;

fn spec(rate: f64, capacity: u64, expansion: u64) -> Spec {
    Spec {
        rate: ErrorRate::new(rate).unwrap(),
        capacity: Capacity::new(capacity).unwrap(),
        expansion: Expansion::new(expansion).unwrap(),
    }
}

fn filter(rate: f64, capacity: u64, expansion: u64) -> Filter {
    Filter::new(spec(rate, capacity, expansion), 0x5eed, &Limits::NONE).unwrap()
}

fn ids(range: std::ops::Range<u64>) -> Vec<Vec<u8>> {
    range.map(|id| id.to_string().into_bytes()).collect()
}

fn slices(items: &[Vec<u8>]) -> impl Iterator<Item = &[u8]> {
    items.iter().map(Vec::as_slice)
}

fn add_all(filter: &mut Filter, items: &[Vec<u8>]) {
    let added = filter.add_each(slices(items), &Limits::NONE, |_| {});
    assert_eq!(added.error, None);
}

fn count_present(filter: &Filter, items: &[Vec<u8>]) -> usize {
    let mut present = 0;
    filter.contains_each(slices(items), |found| {
        present += found.filter(|&yes| yes).count()
    });
    present
}

/// Everything about a filter that is stored.
fn saved(filter: &Filter) -> Vec<u8> {
    super::fuzz::packed_snapshot(filter, super::Format::Ours)
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
