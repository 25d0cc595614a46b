//! The order in which items meet a generation's layers.

use super::batch::{Hash, Set};
use super::blocked::Blocked;
use super::layer::{Hashes, Layer};

/// The most layers in one sweep.
const SWEEP: usize = u16::BITS as usize;

/// The newest layers hold most members, which a sweep would take through all the others too.
const NEVER_SWEPT: usize = 4;

/// Those of `items` that none of `layers` holds.
#[inline(always)]
pub fn unknown_to<const N: usize>(layers: &[Layer], hashes: &Hashes<N>, mut items: Set) -> Set {
    let old = &layers[..layers.len().saturating_sub(NEVER_SWEPT)];
    let small = if N > 1 {
        old.iter().map_while(Layer::small_blocks).count()
    } else {
        0
    };
    let (small, mut large) = layers.split_at(small);
    let target = |layers: &[Layer]| layers.last().filter(|_| N > 1).and_then(Layer::target);
    if let Some(newest) = target(large) {
        for item in items {
            newest.prefetch(hashes.blocked[item]);
        }
    }
    // The newest layer is the largest, so it settles the most.
    while let Some((layer, older)) = large.split_last()
        && !items.is_empty()
    {
        items = items.without(layer.find(hashes, items, target(older)));
        large = older;
    }
    for layers in small.rchunks(SWEEP) {
        if items.is_empty() {
            break;
        }
        items = items.without(sweep(layers, hashes.blocked, items));
    }
    items
}

/// Those of `items` that one of these small layers holds. There is no cache miss to overlap, so each
/// item takes the first round of all layers in turn, with no branch, and few go any further.
#[inline(always)]
fn sweep<const N: usize>(layers: &[Layer], hashes: &[Hash; N], items: Set) -> Set {
    let mut runs = [(Blocked::default(), &[][..]); SWEEP];
    for (run, blocks) in runs
        .iter_mut()
        .zip(layers.iter().map_while(Layer::small_blocks))
    {
        *run = blocks;
    }
    let runs = &runs[..layers.len()];

    let (mut passed_by_item, mut candidates) = ([0u16; N], Set::default());
    for item in items {
        let mut passed = 0;
        for (layout, blocks) in runs.iter().rev() {
            passed = 2 * passed + u16::from(layout.passes(blocks, hashes[item], 0));
        }
        passed_by_item[item] = passed;
        candidates.insert_if(item, passed != 0);
    }

    let mut found = Set::default();
    for item in candidates {
        for layer in Set::from(passed_by_item[item]) {
            let (layout, blocks) = runs[layer];
            let mut holds = true;
            for round in 1..layout.rounds {
                holds &= layout.passes(blocks, hashes[item], round);
            }
            found.insert_if(item, holds);
        }
    }
    found
}
