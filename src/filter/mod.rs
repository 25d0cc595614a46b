//! Scaling Bloom filters, free of the host, the clock and random sources.
//!
//! A [`Filter`] is one generation, a second one while it is rebuilt, and a record of whether its
//! "no" can be trusted. A generation is a stack of layers, each added when the one before filled
//! up (Almeida et al., "Scalable Bloom Filters", 2007). A layer is a run of bits in one of two
//! layouts: ours, in `blocked`, or RedisBloom's, in `classic`.
//!
//! `docs/filter-format.md` specifies everything here that is stored.

mod batch;
mod bits;
mod blocked;
mod bounds;
mod classic;
mod dump;
mod error;
mod field;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod generation;
mod header;
mod kernel;
mod layer;
mod lifecycle;
mod limits;
mod lines;
mod membership;
mod origin;
mod redisbloom;
mod search;
mod sizing;
mod snapshot;
mod spec;
#[cfg(test)]
mod tests;
mod wire;

pub use batch::Answers;
pub use bits::Relocate;
pub use error::Error;
pub use field::{Field, Source};
pub use kernel::prefetch;
pub use lifecycle::{Filter, LayerInfo, Moment, State, Trust};
pub use limits::{Limits, MAX_BYTES, Need};
pub use lines::Lines;
pub use membership::{Added, Hint};
pub use snapshot::Format;
pub use spec::{Capacity, ErrorRate, Expansion, Spec};
