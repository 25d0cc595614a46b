//! What the module and the tool must agree on: ids, and the names of their keys.

#![forbid(unsafe_code)]

pub mod cluster;
mod lines;
pub mod pattern;
mod quoted;
mod reader;
mod rule;

pub use lines::{count_breaks, lines, trim};
pub use quoted::Quoted;
pub use reader::{BadLine, Cause, MAX_HEADING_LINES, Reader, SEPARATORS, fits_a_line};
pub use rule::IdRule;
