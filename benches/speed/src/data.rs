//! Ids, keys and values, each computed from a number.

use std::sync::LazyLock;

use crate::wire::Wire;

pub const VALUE_BYTES: usize = 100;

/// Ten digits, for any number that the benchmark reaches.
pub struct Id([u8; 10]);

impl Id {
    #[inline]
    pub fn new(number: u64) -> Self {
        let mut digits = itoa::Buffer::new();
        Self(
            digits
                .format(1_000_000_000 + number)
                .as_bytes()
                .try_into()
                .expect("ten digits"),
        )
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// A value that starts with this id, so that a mix-up shows.
    pub fn value(&self, length: usize) -> [&[u8]; 2] {
        static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
            (0..1 << 20)
                .map(|_| fastrand::alphanumeric() as u8)
                .collect()
        });
        let id = &self.0[..length.min(self.0.len())];
        [id, &TEXT[..length - id.len()]]
    }
}

impl Wire {
    pub fn key(&mut self, id: &Id) -> &mut Self {
        self.arg(&[b"product:", id.bytes()])
    }
}

/// A number below `bound` that looks random. Both sides of a race get the same ones.
#[inline]
pub fn scatter(number: u64, bound: u64) -> u64 {
    fastrand::Rng::with_seed(number.wrapping_mul(0x9e37_79b9_7f4a_7c15)).u64(..bound)
}
