//! What the module and the tool must agree on: ids, and the names of their keys.

#![forbid(unsafe_code)]

pub mod cluster;
mod quoted;
mod rule;

pub use quoted::Quoted;
pub use rule::IdRule;
