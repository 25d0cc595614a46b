//! What the fuzz targets share: the checks, and valid inputs to start from.

#[path = "../parsers/checks.rs"]
pub mod checks;

use std::fs;
use std::path::Path;

use cacheguard::filter::{Capacity, Filter, Limits, Spec};

/// Writes into the folder that cargo-fuzz is about to read.
pub fn seed_corpus(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// A filter that has grown, is sealed and is being rebuilt.
pub fn our_filter() -> Filter {
    let spec = Spec {
        capacity: Capacity::new(4).unwrap(),
        ..Spec::DEFAULT
    };
    let mut filter = Filter::new(spec, 1, &Limits::NONE).unwrap();
    (0..10).for_each(|item| _ = filter.add(&[item], &Limits::NONE));
    filter.seal(None, None, 1).unwrap();
    filter.rebuild(spec, 2, 3, 1, &Limits::NONE).unwrap();
    filter
}

/// One layer of 128 bits, for ten items.
pub fn redisbloom_filter() -> Filter {
    let header = [
        &0_u64.to_le_bytes()[..],
        &[1_u32, 5, 2].map(u32::to_le_bytes).concat(),
        &[16_u64, 128, 0].map(u64::to_le_bytes).concat(),
        &[0.005_f64, 11.03].map(f64::to_le_bytes).concat(),
        &8_u32.to_le_bytes(),
        &10_u64.to_le_bytes(),
        &[0],
    ];
    let mut filter = Filter::begin_load(&header.concat(), &Limits::NONE).unwrap();
    filter.load_chunk(17, &[0x11; 16]).unwrap();
    filter
}
