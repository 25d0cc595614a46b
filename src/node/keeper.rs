//! What the entries' data type asks of the node.

use super::persistence;
use super::state::{inspect, with_node};
use crate::cache::entry::{ARRIVED, Header, Stamp};
use crate::cache::{HeldEntry, Key};
use crate::store::Saved;
use crate::store::entry_type::Keeper;

pub(super) struct ThisNode;

impl Keeper for ThisNode {
    fn outdated_header(key: Key<'_>, entry: &HeldEntry<'_>) -> Option<Header> {
        inspect(|engine| engine.outdated_header(key, entry))
    }

    /// A snapshot's entries were judged when it was saved. A dump may be of any age.
    fn stamp_for_loaded() -> Stamp {
        with_node(|node| match node.is_loading {
            true => node.engine.current_stamp(),
            false => ARRIVED,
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
