//! The pure core on virtual time: the engine and a real filter over a keyspace in memory.

mod database;
mod floods;
mod groups;
mod hidden_rows;
mod keyspace;
mod ledger;
mod node;
mod sabotage;
mod schedules;
mod timelines;
mod world;
