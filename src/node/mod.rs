//! This server's run-time state, and everything that keeps it going: waiters, the timer, events.
//!
//! All of it is in one [`Node`](state::Node). It is borrowed only by code that makes no call which
//! could run a callback, so a callback always finds it free.

mod blocking;
mod changes;
pub mod cluster;
pub mod config;
mod events;
mod keeper;
mod link;
mod persistence;
mod plain_get;
mod reply;
mod report;
mod site;
mod start;
mod state;
mod tick;
mod timer;

pub use blocking::with_engine;
pub use changes::{change_guard, invalidate_group, remove_guard};
pub use link::Success;
pub use persistence::declare_guards;
pub use reply::reply_triple;
pub use report::report;
pub use site::KeySite;
pub use start::start;
pub use state::{inspect, is_importing, is_replica, last_refusal, trust, unique_id};
