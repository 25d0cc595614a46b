//! A server that nobody has tuned hides no row, keeps its cache and starts again.
//!
//! A slow machine must not fail a test. So a rate is checked against the time that really passed,
//! and "within so long" counts rounds that each sleep, which only get more generous under load.

// The other targets' vocabulary, of which these tests use a part.
#[allow(dead_code, unused_imports)]
#[path = "../cache/support.rs"]
mod cache_support;
#[allow(dead_code)]
#[path = "../filters/support.rs"]
mod filter_support;
#[allow(dead_code)]
#[path = "../production/slots.rs"]
mod slots;
#[allow(dead_code, unused_imports)]
#[path = "../production/support.rs"]
mod support;

mod checks;
mod cluster;
mod configuration;
mod counters;
mod key_commands;
mod memory;
mod refreshes;
mod refused_writes;
mod running_loads;
mod scripts;
mod seats;
mod shop;
mod trust;
