//! cacheguard, a Redis module that shields a database from its cache's failures.
//!
//! A request passes once through three layers:
//!
//! - `host` knows Redis: keys, replies, data types, blocking, events. All `unsafe` is there.
//! - `command` parses arguments, asks for a decision, applies it and replies.
//! - [`cache`] and [`filter`] decide. They are pure: time and seeds come in as arguments.

#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

pub mod cache;
pub mod cluster;
mod command;
pub mod filter;
#[allow(unsafe_code)]
mod host;
pub mod load_args;
pub mod syntax;
