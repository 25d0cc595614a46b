//! The pure core on virtual time: the engine and a real filter over a keyspace in memory.

mod database;
mod ledger;
mod node;
mod schedules;
mod timelines;
mod world;
