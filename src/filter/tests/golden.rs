//! What must never change: a filter saved by one build is read by every later one.
//!
//! The hashes and positions were computed from `docs/filter-format.md` with the reference C
//! library of xxHash, not by this code.

use super::*;
use crate::filter::blocked::{self, Blocked};
use crate::filter::layer::{Layer, Layout};
use crate::filter::sizing;

const SEED: u64 = 0x0123_4567_89ab_cdef;

#[test]
fn the_hash_is_xxh3_at_every_length() {
    for (len, expected) in [
        (0, [0xaaa2_87af_24a9_bb3a, 0xa4cb_05db_bf09_907a]),
        (3, [0x6db0_8023_5333_6496, 0x5910_9e2c_7580_e6e6]),
        (8, [0x820d_57be_67d0_dd52, 0x31b6_00d2_5b84_b1dd]),
        (16, [0xfdb5_7b7f_9152_aa8d, 0xb14d_0b33_aedc_79cb]),
        (36, [0xcda0_b8eb_821e_3f85, 0x31f0_29ca_d894_a44f]),
        (128, [0xb848_932b_fc16_7adb, 0xa735_b0d3_cce9_3e16]),
        (240, [0xb8ff_7d7b_210b_f7d8, 0xc774_9934_436f_bf97]),
        (1000, [0xf59b_3946_6ffe_e4f0, 0x1125_28b8_5542_096e]),
    ] {
        let item: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
        assert_eq!(blocked::hash(&item, SEED), expected, "{len} bytes");
    }
}

#[test]
fn an_item_sets_the_specified_bits_alone_and_in_a_batch() {
    let expected = [
        [
            445_474, 445_538, 445_624, 445_678, 445_749, 445_823, 445_862, 445_931,
        ],
        [
            1_009_198, 1_009_220, 1_009_334, 1_009_357, 1_009_430, 1_009_528, 1_009_571, 1_009_630,
        ],
        [
            1_404_432, 1_404_541, 1_404_589, 1_404_661, 1_404_730, 1_404_780, 1_404_857, 1_404_900,
        ],
    ];
    let [mut alone, mut batched] = [(); 2].map(|()| {
        let mut filter = Filter::new(Spec::DEFAULT, SEED, &Limits::NONE).unwrap();
        let layout = Layout::Blocked(Blocked {
            rounds: 3,
            blocks: 1000,
        });
        filter.current.layers[0] = Layer::planned(layout, 10, 0);
        filter.current.allocate().unwrap();
        filter
    });
    alone.add(b"4711", &Limits::NONE);
    add_all(&mut batched, &ids(4711..4712));
    for filter in [alone, batched] {
        let ones: Vec<_> = filter.current.layers[0].bits.view().iter_ones().collect();
        assert_eq!(ones, expected.as_flattened());
    }
}

#[test]
fn positions_reach_beyond_32_bits() {
    let layout = Blocked {
        rounds: 2,
        blocks: 3 << 30,
    };
    let blocks = [0, 1].map(|round| layout.place(blocked::hash(b"4711", SEED), round).0);
    assert_eq!(blocks, [2_803_975_160, 6_349_908_793]);
}

/// A replica, or a later build that replays a log, must grow the very same layers.
#[test]
fn sizes_are_the_same_everywhere() {
    let sizes = [
        (100, 0.0075),
        (1_000_000, 0.0075),
        (1_000_000, 9e-4),
        (1 << 30, 7.5e-7),
        (5, 1e-20),
        (1000, 0.225),
    ]
    .map(|(capacity, rate)| sizing::layer_for(capacity, rate))
    .map(|layer| (layer.rounds, layer.blocks));
    assert_eq!(
        sizes,
        [
            (1, 3),
            (1, 21_094),
            (1, 31_476),
            (2, 33_955_237),
            (7, 1),
            (1, 12)
        ]
    );
    let mut grown = filter(0.01, 100, 2);
    add_all(&mut grown, &ids(0..5000));
    let bytes: Vec<_> = grown.layers().map(|layer| layer.bytes).collect();
    assert_eq!(bytes, [192, 640, 1152, 2176, 4352, 8448]);
}

#[test]
fn the_header_is_as_specified() {
    let mut filter = Filter::new(Spec::DEFAULT, SEED, &Limits::NONE).unwrap();
    filter.add(b"4711", &Limits::NONE);
    filter.seal(None, None, EPOCH).unwrap();
    let expected: [&[u8]; 10] = [
        b"cgfilter\x01\x01\x00",
        &SEED.to_le_bytes(),
        &0.01f64.to_le_bytes(),
        &[2, 0, 0, 0, 0],
        &[0; 8],
        &[1, 0, 0, 0, 0],
        &100u64.to_le_bytes(),
        &1u64.to_le_bytes(),
        &3u64.to_le_bytes(),
        &[1, 0, 0, 0, 0],
    ];
    assert_eq!(filter.header(), expected.concat());
}
