//! The rules of the cache, free of Redis, the clock and random sources.
//!
//! An [`entry`] is what a key stores. The [`Engine`] holds what is local to a node (guards, loads,
//! waiters) and reaches the keyspace through one [`Slot`] at a time. Callers pass `now` in.

mod cooldown;
mod engine;
pub mod entry;
pub mod guard;
mod load_times;
mod nulls;
mod rate;
mod reply;
mod slot;
mod stats;
pub mod time;
mod token;
mod verify;

pub use engine::{Batch, Engine, Explanation, Fill, Request};
pub use nulls::ListEpoch;
pub use reply::{Answer, Outcome, Refusal, Reply, Status};
pub use slot::{ClientId, Db, FilterState, Held, KeyRef, Place, Slot, Verdict, Write};
pub use stats::Report;
pub use token::{Ticket, Token, Tokens};
