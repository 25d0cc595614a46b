//! How large a blocked layer must be to keep an error rate.
//!
//! Blocks fill unevenly, and the crowded ones cause most false positives, so the textbook formula
//! promises too much. The rate here is summed over the Poisson distribution of items per block
//! (Putze, Sanders and Singler, "Cache-, Hash- and Space-Efficient Bloom Filters", 2007).
//!
//! A replica sizes each new layer for itself and must agree with its primary. So this file uses
//! only the operations that IEEE 754 rounds alike everywhere: no `exp`, `ln` or `powi`.

use std::sync::LazyLock;

use super::blocked::{Blocked, WORDS};

/// The table of rates has this many entries for each item per block.
const STEPS: usize = 8;
/// Enough items per block for the loosest rate that can be asked.
const MAX_LOAD: usize = 128;
/// With fewer items per block than this, one more round saves enough to be worth a cache miss.
const MIN_LOAD: usize = 30;

static RATES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    (MIN_LOAD * STEPS..=MAX_LOAD * STEPS)
        .map(|step| round_rate(step as f64 / STEPS as f64))
        .collect()
});

/// The rate that a generation's first layer may use.
pub fn first_layer_rate(asked: f64, scales: bool) -> f64 {
    // Even a lone layer keeps something back, since each filter strays a little from the mean.
    asked * if scales { 0.75 } else { 0.9 }
}

/// The rate that all layers after the first share.
pub fn spare_rate(asked: f64) -> f64 {
    asked - first_layer_rate(asked, true)
}

/// The rate of the layer that is added after `grown` others have been.
///
/// The shares 8/(8·9), 8/(9·10), ... sum to 1. They fall slowly, so the late layers, which hold
/// nearly all items, cost few more bits per item than the early ones.
pub fn grown_layer_rate(spare: f64, grown: usize) -> f64 {
    let position = grown as f64 + 8.0;
    // An imported filter can leave less to spare than the hash could honour.
    (spare * 8.0 / (position * (position + 1.0))).max(1e-30)
}

/// The smallest layer that stays within `rate` when it has counted `capacity` items.
pub fn layer_for(capacity: u64, rate: f64) -> Blocked {
    let rounds = (1..Blocked::MAX_ROUNDS)
        .find(|&rounds| power(RATES[0], rounds) <= rate)
        .unwrap_or(Blocked::MAX_ROUNDS);
    let fitting = RATES.partition_point(|&each| power(each, rounds) <= rate);
    let load = MIN_LOAD as f64 + fitting.saturating_sub(1) as f64 / STEPS as f64;
    // An item that is falsely present is not counted, so more than `capacity` have been offered.
    let blocks = capacity as f64 / (1.0 - rate / 2.0) / load;
    // The fewer blocks, the further one filter's rate strays; this is about three deviations.
    let blocks = (blocks + blocks.sqrt() / 2.0).ceil() as u64;
    Blocked { rounds, blocks }
}

/// The expected rate of a layer that holds `items`.
pub fn expected_rate(layer: Blocked, items: u64) -> f64 {
    power(round_rate(items as f64 / layer.blocks as f64), layer.rounds)
}

/// The chance that an absent item passes one round, at a mean of `load` items per block.
fn round_rate(load: f64) -> f64 {
    if load > 600.0 {
        // All but saturated, and the weights below would overflow.
        return 1.0;
    }
    let (mut weight, mut bit_is_clear) = (1.0, 1.0);
    let (mut passing, mut total) = (0.0, 1.0);
    for items in 1..2 * load as u32 + 40 {
        weight *= load / f64::from(items);
        bit_is_clear *= 63.0 / 64.0;
        passing += weight * power(1.0 - bit_is_clear, WORDS as u8);
        total += weight;
    }
    passing / total
}

fn power(base: f64, exponent: u8) -> f64 {
    (0..exponent).map(|_| base).product()
}
