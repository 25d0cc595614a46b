//! The fixed bounds that errors name.

/// Much lower, and collisions of the 128-bit hash would break the promise.
pub const MIN_ERROR_RATE: f64 = 1e-20;
pub const MAX_CAPACITY: u64 = 1 << 30;
pub const MAX_EXPANSION: u64 = 1 << 15;
/// Bounds the cost of a lookup. Only a filter with an expansion of 1 gets near it.
pub const MAX_LAYERS: usize = 2048;
pub const MAX_TEXT_BYTES: usize = 128 << 20;
