//! The cache commands as a client sees them, in a real server.
//!
//! A slow machine must not fail a test. So what may not happen yet gets a duration of an hour,
//! what must happen gets a short one, and elapsed time is only ever checked from below.

mod arguments;
mod batches;
mod decisions;
mod filtered;
mod freshness;
mod guards;
mod ids;
mod incidents;
mod inspection;
mod interruptions;
mod limits;
mod nulls;
mod patterns;
mod persistence;
mod plain_strings;
mod random_traffic;
mod support;
mod tables;
mod tokens;
mod waiting;
mod writing;
