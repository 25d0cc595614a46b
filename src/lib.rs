//! cacheguard, a Redis module that shields a database from its cache's failures.

pub mod filter;
