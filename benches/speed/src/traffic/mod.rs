//! The commands that are timed, and the replies that they must get.

pub mod cache;
pub mod filter;
pub mod groups;

use std::ops::Range;

use cacheguard_harness::Server;

use crate::generator::{Traffic, drive};
use crate::race::DEPTH;

/// Sends traffic without timing it, to prepare a server.
pub fn preload(server: &Server, traffic: impl Traffic, operations: Range<u64>) {
    let depth = (DEPTH / traffic.items()).max(1);
    drive(server, &traffic, operations, depth);
}
