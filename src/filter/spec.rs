//! What a user asks of a filter, validated once.

use super::Error;
use super::bounds::{MAX_CAPACITY, MAX_EXPANSION, MIN_ERROR_RATE};

/// The share of absent items that a filter may report present.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorRate(f64);

impl ErrorRate {
    pub const MIN: f64 = MIN_ERROR_RATE;
    /// Anything looser is taken as this, as in RedisBloom.
    pub const MAX: f64 = 0.25;
    pub const DEFAULT: Self = Self(0.01);

    pub fn new(rate: f64) -> Result<Self, Error> {
        let valid = (Self::MIN..1.0).contains(&rate);
        valid.then(|| Self::nearest(rate)).ok_or(Error::ErrorRate)
    }

    pub(super) fn nearest(rate: f64) -> Self {
        Self(rate.clamp(Self::MIN, Self::MAX))
    }

    pub fn get(self) -> f64 {
        self.0
    }
}

/// How many items the first layer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity(u64);

impl Capacity {
    pub const MAX: u64 = MAX_CAPACITY;
    pub const DEFAULT: Self = Self(100);

    pub fn new(items: u64) -> Result<Self, Error> {
        let valid = (1..=Self::MAX).contains(&items);
        valid.then_some(Self(items)).ok_or(Error::Capacity)
    }

    /// This capacity, raised to `items` as far as a first layer can go.
    pub fn at_least(self, items: u64) -> Self {
        Self(items.clamp(self.0, Self::MAX))
    }

    pub const fn get(self) -> u64 {
        self.0
    }
}

/// How many times larger each layer is than the one before; 0 for a filter that never grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expansion(u16);

impl Expansion {
    pub const MAX: u64 = MAX_EXPANSION;
    pub const DEFAULT: Self = Self(2);
    pub const NONE: Self = Self(0);

    pub fn new(factor: u64) -> Result<Self, Error> {
        let valid = factor <= Self::MAX;
        valid.then_some(Self(factor as u16)).ok_or(Error::Expansion)
    }

    pub fn scales(self) -> bool {
        self != Self::NONE
    }

    pub const fn get(self) -> u16 {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    pub rate: ErrorRate,
    pub capacity: Capacity,
    pub expansion: Expansion,
}

impl Spec {
    pub const DEFAULT: Self = Self {
        rate: ErrorRate::DEFAULT,
        capacity: Capacity::DEFAULT,
        expansion: Expansion::DEFAULT,
    };
}
