//! Entries, filters, guards and invalidated groups, as the server keeps, saves and replicates them.

#[allow(unsafe_code)]
mod entry_block;
mod entry_key;
pub mod entry_type;
pub mod filter_config;
pub mod filter_effects;
mod filter_key;
pub mod filter_type;
pub mod groups;
pub mod guards;
pub mod records;
pub mod room;
mod saved;

pub use entry_block::EntryBlock;
pub use entry_key::EntryKey;
pub use filter_key::{FilterKey, NoFilter};
pub use saved::Saved;
