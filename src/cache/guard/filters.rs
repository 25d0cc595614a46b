//! Which key holds a guard's filter.
//!
//! In a cluster a filter must share its keys' slot. So a `FILTER` without a hash tag stands for one
//! *part* in each slot.

use std::rc::Rc;

use cacheguard_ids::cluster::{hashed_part, part_name, slot_of};

use super::IdRule;
use super::id::GuardId;
use super::index::Match;
use super::table::Guard;

impl Guard {
    /// The key of the filter that holds this key's id.
    #[inline]
    pub fn filter_for(&self, key: &[u8], found: Match<'_, GuardId>) -> Option<Rc<[u8]>> {
        let filter = self.settings.filter.as_ref()?;
        match self.has_parts && hashed_part(key) != &**filter.text() {
            true => self.part(slot_of(key)),
            false => Some(filter.for_hash_tag(found.hash_tag)),
        }
    }

    pub fn part(&self, slot: u16) -> Option<Rc<[u8]>> {
        let filter = self.settings.filter.as_ref().filter(|_| self.has_parts)?;
        Some(part_name(filter.text(), self.definition.pattern.text(), slot).into())
    }

    /// Whether this key is the guard's filter, or one of them.
    pub fn has_filter(&self, key: &[u8]) -> bool {
        let is_part = || {
            key.ends_with(self.definition.pattern.text())
                && self.part(slot_of(key)).is_some_and(|part| *part == *key)
        };
        self.settings
            .filter
            .as_ref()
            .is_some_and(|it| it.names(key) || (self.has_parts && is_part()))
    }

    /// For one of its filters in a cluster: whether the guard's keys can be in the same slot.
    pub fn can_reach(&self, filter: &[u8]) -> bool {
        let pattern = &self.definition.pattern;
        let is_the_option = self
            .settings
            .filter
            .as_ref()
            .is_some_and(|it| **it.text() == *filter);
        let id_may_hold_the_tag = !self.has_parts && self.settings.id == IdRule::Any;
        !is_the_option
            || match pattern.fixed_hash_tag() {
                Some(tag) => tag == hashed_part(filter),
                None => pattern.text().contains(&b'{') || id_may_hold_the_tag,
            }
    }
}
