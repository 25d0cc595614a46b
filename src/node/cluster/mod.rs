//! Runs the [protocol](crate::cluster) between primaries on the server's bus.

mod calls;
mod drive;
mod effects;
mod keys;

pub use calls::{CannotWait, acts_for_cluster, is_catching_up, submit};
pub use drive::{keep_records, on_tick, start};
pub use keys::withdraw_from_replicas;
