//! The cache commands.

mod arguments;
mod groups;
mod guards;
mod inspect;
mod loads;
mod read;
mod replay;
mod table;
mod write;

pub use table::COMMANDS;
