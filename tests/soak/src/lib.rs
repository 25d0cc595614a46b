//! Readers and writers that use a cache as an application would, and check every reply against a
//! versioned model of the database. The soak runs them for minutes; the production tests run them
//! across a failover, a reshard or a full memory.
//!
//! A broken promise is a panic in the thread that saw it, which [`Traffic`] passes on.

mod database;
mod loads;
mod reader;
mod router;
mod servers;
mod traffic;
mod writer;

pub use router::Router;
pub use servers::{Contents, await_drained, await_same_contents, hand_over, promote};
pub use traffic::{Plan, Traffic};
