//! RedisBloom's layout, kept for the layers that came from it: each probe may fall anywhere.

use murmur2::murmur64a;

use super::batch::{Hash, Set};
use super::bits::Bits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classic {
    pub bytes: u64,
    pub bits: u64,
    /// If not 0, positions are taken modulo 2 to this power rather than modulo `bits`.
    pub log2_bits: u8,
    pub probes: u16,
    pub rate: f64,
    /// Only kept so that the layer can be saved as it came.
    pub bits_per_item: f64,
}

/// The first probe, and the step to each next one.
pub fn hash(item: &[u8]) -> Hash {
    let first = murmur64a(item, 0xc6a4_a793_5bd1_e995);
    [first, murmur64a(item, first)]
}

impl Classic {
    /// What RedisBloom takes for the smallest positive `f64` as its error rate.
    const MAX_PROBES: u16 = 1075;

    pub fn is_valid(self) -> bool {
        (1..=Self::MAX_PROBES).contains(&self.probes)
            && self.rate > 0.0
            && self.rate < 1.0
            && self.log2_bits < 64
            && self.modulus() > 0
            && self.modulus().max(self.bits).div_ceil(8) <= self.bytes
            && self.bytes <= self.most_bytes()
    }

    /// A layer is rounded up to whole words, and no further.
    pub fn most_bytes(self) -> u64 {
        self.bits / 8 + 8
    }

    fn modulus(self) -> u64 {
        match self.log2_bits {
            0 => self.bits,
            log2 => 1 << log2,
        }
    }

    fn positions(self, [first, step]: Hash) -> impl Iterator<Item = usize> {
        let modulus = self.modulus();
        (0..u64::from(self.probes))
            .map(move |probe| (first.wrapping_add(probe.wrapping_mul(step)) % modulus) as usize)
    }

    /// Those of `items` that the layer holds.
    pub(super) fn find(self, bits: &Bits, hashes: &[Hash], items: Set) -> Set {
        let bits = bits.view();
        let mut found = Set::default();
        for item in items {
            found.insert_if(
                item,
                self.positions(hashes[item]).all(|position| bits[position]),
            );
        }
        found
    }

    /// Adds `items` in order, and returns those that set a bit.
    pub(super) fn insert(self, bits: &mut Bits, hashes: &[Hash], items: Set) -> Set {
        let bits = bits.view_mut();
        let mut new = Set::default();
        for item in items {
            for position in self.positions(hashes[item]) {
                if !bits[position] {
                    bits.set(position, true);
                    new.insert_if(item, true);
                }
            }
        }
        new
    }

    pub fn expected_rate(self, items: u64) -> f64 {
        let probes = f64::from(self.probes);
        (-(-probes * items as f64 / self.modulus() as f64).exp_m1()).powf(probes)
    }
}
