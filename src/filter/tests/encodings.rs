//! Snapshots and dumps, ours and RedisBloom's, whole and damaged.

use proptest::prelude::*;

use super::*;
use crate::filter::fuzz::{self, load_packed, packed_dump, packed_snapshot};
use crate::filter::wire::put;
use crate::filter::{Error, Format, State};

fn chunks(filter: &Filter) -> Vec<(u64, Vec<u8>)> {
    filter
        .chunks()
        .map(|(iterator, chunk)| (iterator, chunk.into_owned()))
        .collect()
}

fn load(chunks: &[(u64, Vec<u8>)]) -> Filter {
    let mut filter = Filter::begin_load(&chunks[0].1, &Limits::NONE).unwrap();
    for (iterator, chunk) in &chunks[1..] {
        filter.load_chunk(*iterator, chunk).unwrap();
    }
    filter
}

fn grown_and_sealed() -> Filter {
    let mut filter = filter(0.001, 20, 2);
    add_all(&mut filter, &ids(0..100));
    filter.seal(None, None, EPOCH).unwrap();
    filter
}

fn rebuilding() -> Filter {
    let mut filter = grown_and_sealed();
    filter
        .rebuild(spec(0.1, 5, 3), 9, 9, EPOCH, &Limits::NONE)
        .unwrap();
    add_all(&mut filter, &ids(0..10));
    filter
}

fn redisbloom_header(options: u32, bits: u64, probes: u32) -> Vec<u8> {
    let mut header = Vec::new();
    put!(header, 0u64, 1u32, options, 2u32);
    put!(
        header,
        bits / 8,
        bits,
        0u64,
        0.005f64,
        11.03f64,
        probes,
        50u64,
        0u8
    );
    header
}

fn imported() -> Filter {
    let mut filter = load(&[(1, redisbloom_header(5, 576, 8)), (73, vec![0; 72])]);
    add_all(&mut filter, &ids(0..40));
    filter
}

fn imported_and_grown() -> Filter {
    let mut filter = imported();
    add_all(&mut filter, &ids(0..200));
    filter
}

fn half_loaded() -> Filter {
    load(&chunks(&grown_and_sealed())[..2])
}

const SAMPLES: [fn() -> Filter; 5] = [
    grown_and_sealed,
    rebuilding,
    imported,
    imported_and_grown,
    half_loaded,
];

#[test]
fn every_kind_of_filter_comes_back_from_a_snapshot_a_log_and_a_copy() {
    for filter in SAMPLES.map(|sample| sample()) {
        let loaded = load_packed(Format::Ours, &saved(&filter), &Limits::NONE).unwrap();
        assert_ne!(loaded.state(EPOCH), State::Sealed);
        let mut replayed = Filter::from_header(&filter.header(), &Limits::NONE).unwrap();
        for (offset, piece) in filter.nonzero_pieces() {
            replayed.merge(offset, piece).unwrap();
        }
        let copy = filter.try_clone(&Limits::NONE).unwrap();
        assert_eq!(copy.state(EPOCH), loaded.state(EPOCH));
        for other in [loaded, replayed, copy] {
            assert_eq!(saved(&other), saved(&filter));
        }
    }
}

#[test]
fn a_dump_loads_in_any_order_and_is_open_until_its_last_chunk() {
    let original = grown_and_sealed();
    let chunks = chunks(&original);
    let mut filter = load(&chunks[..1]);
    for (iterator, chunk) in chunks[1..].iter().rev() {
        assert_eq!(filter.state(EPOCH), State::Open);
        assert!(matches!(
            filter.seal(None, None, EPOCH),
            Err(Error::HalfLoaded { .. })
        ));
        assert_eq!(filter.load_chunk(*iterator, chunk), Ok(true));
        assert_eq!(filter.load_chunk(*iterator, chunk), Ok(false));
    }
    assert_eq!(filter.state(EPOCH), State::Suspect);
    assert_eq!(saved(&filter), saved(&original));

    let (iterator, chunk) = &chunks[1];
    assert!(
        filter
            .load_chunk(*iterator, &vec![0xff; chunk.len()])
            .is_err()
    );
    assert_eq!(
        filter.load_chunk(*iterator, &vec![0; chunk.len()]),
        Ok(false)
    );
    assert_eq!(saved(&filter), saved(&original));
}

#[test]
fn a_dump_of_a_half_loaded_filter_never_seals() {
    let mut filter = load(&chunks(&half_loaded()));
    assert_eq!(filter.state(EPOCH), State::Open);
    assert_eq!(filter.seal(None, Some(0), EPOCH), Err(Error::Lossy));
}

#[test]
fn a_dump_that_spans_a_swap_is_refused() {
    let mut filter = rebuilding();
    let before = chunks(&filter);
    filter.seal(Some(9), Some(1), EPOCH).unwrap();
    assert_eq!(filter.scan(before[1].0).err(), Some(Error::OtherDump));
    let (iterator, chunk) = &chunks(&filter)[1];
    assert_eq!(
        load(&before[..1]).load_chunk(*iterator, chunk),
        Err(Error::OtherDump)
    );
}

#[test]
fn an_imported_filter_grows_within_its_rate() {
    let mut filter = imported();
    let members = ids(0..50_000);
    add_all(&mut filter, &members);
    assert_eq!(count_present(&filter, &members), members.len());
    assert!(filter.layers().map(|layer| layer.rate).sum::<f64>() <= 0.01);
}

#[test]
fn headers_are_refused_before_memory_is_taken() {
    let refusal =
        |header: Vec<u8>| Filter::begin_load(&header, &Limits::new(1 << 30, &|_| true)).err();
    assert_eq!(refusal(redisbloom_header(1, 576, 8)), Some(Error::OldHash));
    assert!(matches!(
        refusal(redisbloom_header(5, 1 << 40, 8)),
        Some(Error::TooBig { .. })
    ));
    for (bits, probes) in [
        (0, 8),
        (576, 0),
        (576, 1076),
        (576, 1 << 16 | 8),
        (u64::MAX, 8),
    ] {
        assert!(matches!(
            refusal(redisbloom_header(5, bits, probes)),
            Some(Error::BadData(_))
        ));
    }
    let mut future = grown_and_sealed().header();
    future[8] = 2;
    assert_eq!(refusal(future), Some(Error::Version(2)));
}

/// Overwrites a few fields, mostly in the header, with the values that break arithmetic.
fn damaged(inputs: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let value = prop_oneof![
        (0..64u32, -1..=1i64).prop_map(|(shift, near)| (1u64 << shift).wrapping_add_signed(near)),
        prop::sample::select(vec![
            u64::MAX,
            f64::NAN.to_bits(),
            1e-300f64.to_bits(),
            0.99f64.to_bits()
        ]),
    ];
    let edit = (0..220usize, value, prop::sample::select(vec![1, 4, 8]));
    let cut = prop::option::weighted(0.1, 0..600usize);
    (
        prop::sample::select(inputs),
        prop::collection::vec(edit, 1..3),
        cut,
    )
        .prop_map(|(mut input, edits, cut)| {
            for (at, value, width) in edits {
                let field = input.iter_mut().skip(at).take(width);
                field
                    .zip(value.to_le_bytes())
                    .for_each(|(old, new)| *old = new);
            }
            input.truncate(cut.unwrap_or(usize::MAX));
            input
        })
}

fn snapshots() -> Vec<Vec<u8>> {
    let theirs = packed_snapshot(&imported(), Format::RedisBloom);
    SAMPLES
        .iter()
        .map(|sample| saved(&sample()))
        .chain([theirs])
        .collect()
}

proptest! {
    #![proptest_config(seeded(8000))]

    #[test]
    fn a_damaged_snapshot_is_refused_or_works(input in damaged(snapshots())) {
        fuzz::snapshot(&input);
    }

    #[test]
    fn a_damaged_dump_is_refused_or_works(input in damaged(SAMPLES.map(|sample| packed_dump(&sample())).into())) {
        fuzz::dump(&input);
    }
}
