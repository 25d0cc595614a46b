//! What the entries' data type asks of the node.

use super::persistence;
use super::state::{inspect, with_node};
use crate::cache::entry::{ARRIVED, Header, Stamp};
use crate::cache::{HeldEntry, Key};
use crate::redis::server;
use crate::store::Saved;
use crate::store::entry_type::Keeper;

pub(super) struct ThisNode;

impl Keeper for ThisNode {
    fn outdated_header(key: Key<'_>, entry: &HeldEntry<'_>) -> Option<Header> {
        inspect(|engine| engine.outdated_header(key, entry))
    }

    fn outdating_databases(key: Key<'_>, entry: &HeldEntry<'_>) -> Vec<i32> {
        inspect(|engine| engine.outdating_databases(key, entry))
    }

    /// A snapshot's entries were judged when it was saved. A dump may be of any age.
    fn stamp_for_loaded(key: Key<'_>) -> Stamp {
        with_node(|node| {
            if node.is_loading {
                return node.engine.current_stamp();
            }
            // No `restore` event will come, here or when the AOF is read. A visit gives the entry
            // its expiry, and passes on to the AOF what invalidations have made of it.
            if !server::can_subscribe_to_keys() {
                node.engine.revisit_soon(key);
                node.wake_by(0);
            }
            ARRIVED
        })
    }

    /// The server is in the middle of deleting the key, so the waiters' answers wait for the timer.
    fn tracked_entry_left(key: Key<'_>) {
        with_node(|node| {
            node.engine.entry_left(key);
            node.wake_by(0);
        });
    }

    fn state_to_save() -> Saved {
        persistence::state_to_save()
    }

    fn state_loaded(saved: Saved) {
        persistence::state_loaded(saved);
    }
}
