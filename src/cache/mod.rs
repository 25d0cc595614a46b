//! The rules of the cache, free of Redis, the clock and random sources.
//!
//! An [`entry`] is what a key stores. The [`Engine`] holds what is local to a node. It is told what
//! a key holds and answers with an [`Edit`]; it never calls out. [`calls`] takes each command through
//! those steps, for the server and for the simulation alike.

mod admission;
mod agenda;
pub mod calls;
mod checks;
mod cooldown;
mod engine;
pub mod entry;
mod feeds;
mod flights;
pub mod guard;
mod key;
mod load_times;
mod loads;
mod memory;
mod nulls;
mod rate;
mod reply;
mod request;
mod screening;
mod slots;
mod stamps;
mod stats;
pub mod time;
mod token;
mod waiters;
mod watch;

pub use admission::MAX_BATCH;
pub use engine::{Engine, Explanation, News, RunningLoad};
pub use key::{Change, ClientId, Db, Edit, Held, HeldEntry, Key, ListEpoch, OwnedKey};
pub use memory::{Eviction, Memory, Room};
pub use reply::{Answer, Outcome, Refusal, Reply, Status};
pub use request::{BatchId, Fill, Request};
pub use screening::{FilterName, FilterState, Question, Verdict};
pub use slots::Slots;
pub use stamps::Group;
pub use stats::Report;
pub use token::{Ticket, Token, Tokens};
