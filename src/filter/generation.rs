//! A stack of layers under one seed and one error rate.

use std::ops::Range;

use super::batch::{BATCH, Set};
use super::bounds::MAX_LAYERS;
use super::layer::{Hasher, Hashes, Layer};
use super::limits::Room;
use super::origin::Origin;
use super::search::unknown_to;
use super::{Error, ErrorRate, Expansion, Relocate, Spec, sizing};

/// Bounds what a dump that arrives in scattered pieces can cost.
pub const MAX_GAPS: usize = 4096;

pub struct Generation {
    pub seed: u64,
    pub rate: ErrorRate,
    pub expansion: Expansion,
    /// It lacks an item that it was given, so it can never be declared complete.
    pub lossy: bool,
    pub origin: Origin,
    /// Oldest first, imported ones before ours. All but the last are full.
    pub layers: Box<[Layer]>,
    /// The bytes, in all layers laid end to end, that a dump has yet to deliver; in order.
    pub gaps: Box<[Range<u64>]>,
}

/// What became of a batch of adds.
pub struct Outcome {
    pub new: Set,
    /// The items from the first that found no room, and why.
    pub refused: Option<(Set, Error)>,
}

impl Generation {
    /// A generation without its bits; see [`Self::allocate`].
    pub fn planned(spec: Spec, seed: u64) -> Self {
        let rate = sizing::first_layer_rate(spec.rate.get(), spec.expansion.scales());
        Self {
            seed,
            rate: spec.rate,
            expansion: spec.expansion,
            lossy: false,
            origin: Origin::default(),
            layers: Box::new([Layer::sized_for(spec.capacity.get(), rate)]),
            gaps: Box::default(),
        }
    }

    pub fn allocate(&mut self) -> Result<(), Error> {
        self.layers.iter_mut().try_for_each(Layer::allocate)
    }

    /// The one check of everything that comes from a snapshot, a dump or a primary.
    pub fn validate(&self) -> Result<(), Error> {
        let require = |holds: bool, fault| holds.then_some(()).ok_or(Error::BadData(fault));
        let layers = &self.layers;
        require(
            (1..=MAX_LAYERS).contains(&layers.len()),
            "wrong number of layers",
        )?;
        require(layers.iter().all(Layer::is_valid), "a layer is impossible")?;
        require(
            layers.is_sorted_by_key(|layer| layer.classic().is_none()),
            "layers are out of order",
        )?;
        if layers[0].classic().is_some() {
            self.origin.validate()?;
        }
        let bounds = self.gaps.iter().flat_map(|gap| [gap.start, gap.end]);
        require(
            self.gaps.len() <= MAX_GAPS
                && self.gaps.iter().all(|gap| !gap.is_empty())
                && bounds.chain([self.bytes()]).is_sorted(),
            "the list of missing parts is impossible",
        )
    }

    pub fn items(&self) -> u64 {
        self.layers.iter().map(|layer| layer.items).sum()
    }

    /// The length of all layers' bits.
    pub fn bytes(&self) -> u64 {
        self.layers.iter().map(Layer::bytes).sum()
    }

    pub fn memory(&self) -> u64 {
        let own = (size_of::<Self>() + size_of_val(&*self.gaps)) as u64;
        self.layers
            .iter()
            .map(Layer::memory)
            .fold(own, u64::saturating_add)
    }

    /// The error rate to expect with the items that it holds now.
    pub fn estimated_rate(&self) -> f64 {
        let rates = self
            .layers
            .iter()
            .map(|layer| layer.expected_rate(layer.items));
        rates.fold(0.0, |any, rate| any + (1.0 - any) * rate)
    }

    fn hasher(&self) -> Hasher {
        Hasher {
            seed: self.seed,
            imported: self.layers[0].classic().is_some(),
        }
    }

    #[inline(always)]
    pub fn contains(&self, item: &[u8]) -> bool {
        self.hasher().with_hash(
            item,
            #[inline(always)]
            |hashes| unknown_to(&self.layers, hashes, Set::first(1)).is_empty(),
        )
    }

    /// Those of a batch that it holds.
    #[inline(always)]
    pub fn find(&self, items: &[&[u8]]) -> Set {
        let all = Set::first(items.len());
        self.hasher().with_hashes(
            items,
            #[inline(always)]
            |hashes| all.without(unknown_to(&self.layers, hashes, all)),
        )
    }

    /// Whether the item was new; `None`, and nothing is done, if it might need another layer.
    #[inline(always)]
    pub fn add_in_place(&mut self, item: &[u8]) -> Option<bool> {
        let hasher = self.hasher();
        let (last, older) = self.layers.split_last_mut()?;
        (last.free_places() > 0).then(|| {
            hasher.with_hash(
                item,
                #[inline(always)]
                |hashes| {
                    last.insert(hashes, unknown_to(older, hashes, Set::first(1)))
                        .has(0)
                },
            )
        })
    }

    /// Adds a batch of items in order, growing as `room` allows.
    ///
    /// With `overfill`, the items that find no room are still put into the last layer.
    #[inline(always)]
    pub fn add(&mut self, items: &[&[u8]], room: &Room, overfill: bool) -> Outcome {
        let all = Set::first(items.len());
        self.hasher().with_hashes(
            items,
            #[inline(always)]
            |hashes| {
                let pending = unknown_to(&self.layers[..self.layers.len() - 1], hashes, all);
                self.insert(hashes, pending, room, overfill)
            },
        )
    }

    #[inline(always)]
    fn insert(
        &mut self,
        hashes: &Hashes<BATCH>,
        mut pending: Set,
        room: &Room,
        overfill: bool,
    ) -> Outcome {
        let mut outcome = Outcome {
            new: Set::default(),
            refused: None,
        };
        while !pending.is_empty() {
            let last = &mut self.layers[self.layers.len() - 1];
            let free = if outcome.refused.is_some() {
                u64::MAX
            } else {
                last.free_places()
            };
            if free > 0 {
                let fitting = pending.take_first(free);
                outcome.new = outcome.new.union(last.insert(hashes, fitting));
                continue;
            }
            pending = pending.without(last.find(hashes, pending, None));
            if pending.is_empty() {
                break;
            }
            // Once it is lossy and has a successor, memory is better spent on the successor.
            let grown = if overfill && self.lossy {
                Err(Error::Full)
            } else {
                self.grow(room)
            };
            let last = &mut self.layers[self.layers.len() - 1];
            if grown.is_err() && !overfill && last.classic().is_none() && room.is_replayed() {
                // The primary is RedisBloom, since ours says where it ran out. Its filter has other
                // false positives, so it may have had room for these items.
                outcome.new = outcome.new.union(last.insert(hashes, pending));
                break;
            }
            if let Err(error) = grown {
                self.lossy = true;
                outcome.refused = Some((pending, error));
                if !overfill {
                    break;
                }
            }
        }
        outcome
    }

    #[cold]
    fn grow(&mut self, room: &Room) -> Result<(), Error> {
        let count = self.layers.len();
        if !self.expansion.scales() {
            return Err(Error::Full);
        } else if count == MAX_LAYERS {
            return Err(Error::TooManyLayers);
        }
        let capacity = self.layers[count - 1].capacity * u64::from(self.expansion.get());
        let mut layer = Layer::sized_for(capacity, self.next_layer_rate());
        room.admit(count, self.memory(), layer.memory())?;
        layer.allocate()?;
        let mut layers = std::mem::take(&mut self.layers).into_vec();
        layers.reserve_exact(1);
        layers.push(layer);
        self.layers = layers.into_boxed_slice();
        Ok(())
    }

    fn next_layer_rate(&self) -> f64 {
        let imported = self.layers.iter().map_while(Layer::classic);
        let (spare, original_layers) = match imported.enumerate().last() {
            // RedisBloom halves the rate with each layer, so the last one's rate is what is left.
            Some((index, last)) => (last.rate.min(ErrorRate::MAX), index + 1),
            None => (sizing::spare_rate(self.rate.get()), 1),
        };
        sizing::grown_layer_rate(spare, self.layers.len() - original_layers)
    }

    pub fn relocate(&mut self, mover: &mut impl Relocate) {
        self.layers = mover.slice(std::mem::take(&mut self.layers));
        for layer in &mut self.layers {
            layer.bits.relocate(mover);
        }
    }
}
