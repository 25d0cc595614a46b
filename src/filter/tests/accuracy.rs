//! The error rate and the memory it costs.

use super::*;
use crate::filter::blocked::Blocked;
use crate::filter::layer::{Layer, Layout};

const RATES: [f64; 7] = [0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6];

type Naming = fn(u64) -> Vec<u8>;
const NAMINGS: [Naming; 3] = [integer, uuid, long_prefix];

fn integer(id: u64) -> Vec<u8> {
    id.to_string().into_bytes()
}

fn uuid(id: u64) -> Vec<u8> {
    let hex = format!("{:032x}", fastrand::Rng::with_seed(id).u128(..));
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
    .into_bytes()
}

fn long_prefix(id: u64) -> Vec<u8> {
    format!("https://shop.example/catalogue/department/kitchen/shelf/teapots/item?id={id}")
        .into_bytes()
}

/// The share of all possible hashes that pass, from the bits themselves. Probing could not tell
/// one in a million from two in the time that a test has.
fn exact_rate(filter: &Filter) -> f64 {
    let of_layer = |layer: &Layer| {
        let Layout::Blocked(Blocked { blocks, .. }) = layer.layout else {
            panic!("not our layout");
        };
        let of_block = |block: &[u8]| {
            let words = block
                .as_chunks()
                .0
                .iter()
                .map(|word| u64::from_le_bytes(*word));
            words
                .map(|word| f64::from(word.count_ones()) / 64.0)
                .product::<f64>()
        };
        let rounds = layer.bits.bytes().chunks(blocks as usize * 64);
        rounds
            .map(|round| round.chunks(64).map(of_block).sum::<f64>() / blocks as f64)
            .product::<f64>()
    };
    1.0 - filter
        .current
        .layers
        .iter()
        .map(|layer| 1.0 - of_layer(layer))
        .product::<f64>()
}

/// Adds members until `items` are counted, then checks both kinds of error.
fn check(mut filter: Filter, items: u64, members: &[Vec<u8>], strangers: &[Vec<u8>]) {
    let mut offered = 0;
    while filter.items() < items {
        let more = (items - filter.items()) as usize;
        add_all(&mut filter, &members[offered..offered + more]);
        offered += more;
    }
    assert_eq!(count_present(&filter, &members[..offered]), offered);
    let (asked, exact) = (filter.error_rate().get(), exact_rate(&filter));
    assert!(exact <= asked, "{exact} for {asked}");
    let (seen, due) = (
        count_present(&filter, strangers) as f64,
        exact * strangers.len() as f64,
    );
    assert!(
        seen <= due + 4.0 * due.sqrt() + 2.0,
        "{seen} false positives, not {due}, at {asked}"
    );
}

fn for_each_case(members: u64, strangers: u64, test: impl Fn(f64, &[Vec<u8>], &[Vec<u8>])) {
    for naming in NAMINGS {
        let all: Vec<_> = (0..members + strangers).map(naming).collect();
        let (members, strangers) = all.split_at(members as usize);
        RATES
            .into_iter()
            .for_each(|rate| test(rate, members, strangers));
    }
}

#[test]
fn a_full_filter_keeps_its_rate_and_its_members() {
    for_each_case(60_000, 100_000, |rate, members, strangers| {
        for expansion in [0, 2] {
            check(filter(rate, 50_000, expansion), 50_000, members, strangers);
        }
    });
}

#[test]
fn a_filter_grown_ten_thousand_fold_keeps_its_rate_and_its_members() {
    // 14 full layers.
    let items = 7 * ((1 << 14) - 1);
    for_each_case(160_000, 50_000, |rate, members, strangers| {
        check(filter(rate, 7, 2), items, members, strangers);
    });
}

#[test]
fn hundreds_of_equal_layers_keep_the_rate() {
    check(
        filter(0.01, 50, 1),
        15_000,
        &ids(0..16_000),
        &ids(16_000..26_000),
    );
}

#[test]
fn small_filters_keep_the_rate_under_nearly_every_seed() {
    let members = ids(0..3000);
    for (rate, capacity) in [
        (0.1, 100),
        (0.01, 100),
        (0.01, 2000),
        (1e-3, 500),
        (1e-6, 1000),
    ] {
        let over = (0..200).filter(|&seed| {
            let mut filter = Filter::new(spec(rate, capacity, 0), seed, &Limits::NONE).unwrap();
            filter.add_each(slices(&members), &Limits::NONE, |_| {});
            exact_rate(&filter) > rate
        });
        assert!(over.count() <= 1, "{rate} at capacity {capacity}");
    }
}

#[test]
fn rounds_fail_independently() {
    for naming in NAMINGS {
        // Crowded, so that passing five rounds is common enough to count.
        let mut filter = filter(0.01, 1, 0);
        let layout = Layout::Blocked(Blocked {
            rounds: 5,
            blocks: 100,
        });
        filter.current.layers[0] = Layer::planned(layout, 1 << 20, 0);
        filter.current.allocate().unwrap();
        let all: Vec<_> = (0..115_000).map(naming).collect();
        add_all(&mut filter, &all[..15_000]);
        let (seen, due) = (
            count_present(&filter, &all[15_000..]) as f64,
            exact_rate(&filter) * 1e5,
        );
        assert!(
            due > 1000.0 && (seen - due).abs() < 4.0 * due.sqrt(),
            "{seen}, not {due}"
        );
    }
}

#[test]
fn the_estimate_follows_the_real_rate() {
    let mut filter = filter(0.01, 20_000, 2);
    assert_eq!(filter.estimated_error(), 0.0);
    for step in 0..5 {
        add_all(&mut filter, &ids(step * 15_000..(step + 1) * 15_000));
        let ratio = filter.estimated_error() / exact_rate(&filter);
        assert!((0.8..1.2).contains(&ratio), "{ratio}");
    }
}

#[test]
fn the_lowest_rate_is_kept_by_the_last_possible_layer() {
    let mut filter = filter(ErrorRate::MIN, 1, 1);
    add_all(&mut filter, &ids(0..2048));
    assert!(filter.layers().map(|layer| layer.rate).sum::<f64>() <= ErrorRate::MIN);
}

#[test]
fn a_million_ids_take_little_more_than_in_redisbloom_or_less() {
    for (rate, expansion, theirs, allowed) in [
        (0.01, 2, 1_378_568, 1.0),
        (0.01, 0, 1_198_232, 1.15),
        (1e-3, 2, 1_977_632, 1.15),
        (1e-3, 0, 1_797_296, 1.15),
        (1e-4, 2, 2_576_704, 1.15),
        (1e-6, 2, 3_774_832, 1.15),
    ] {
        let ours = filter(rate, 1_000_000, expansion).memory();
        assert!(
            ours as f64 <= f64::from(theirs) * allowed,
            "{ours} at {rate}"
        );
    }
    let mut grown = filter(0.01, 100, 2);
    add_all(&mut grown, &ids(0..1_000_000));
    assert!(grown.memory() < 5_804_920);
}

/// `cargo test --release --lib -- --ignored --nocapture measured`
#[test]
#[ignore = "takes a minute: the figures of docs/filters.md"]
fn measured_rates_of_a_million_ids() {
    let members = ids(0..1_000_000);
    let reserved = [
        (0.01, 2),
        (0.01, 0),
        (1e-3, 2),
        (1e-3, 0),
        (1e-4, 2),
        (1e-6, 2),
    ];
    let reserved = reserved.map(|(rate, expansion)| (rate, 1_000_000, expansion));
    for (rate, capacity, expansion) in reserved.into_iter().chain([(0.01, 100, 2), (1e-6, 100, 2)])
    {
        let mut filter = filter(rate, capacity, expansion);
        add_all(&mut filter, &members);
        let millions = if rate < 1e-4 { 200 } else { 10 };
        let seen: usize = (1..=millions)
            .map(|million| {
                count_present(
                    &filter,
                    &ids(million * 1_000_000..(million + 1) * 1_000_000),
                )
            })
            .sum();
        let measured = seen as f64 / (millions as f64 * 1e6);
        println!(
            "{rate} {capacity} {expansion}: {} bytes, {measured:e}",
            filter.memory()
        );
        assert!(measured <= rate);
    }
}
