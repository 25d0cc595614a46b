//! The set of guards.

use std::collections::BTreeMap;
use std::ops;
use std::rc::Rc;

use cacheguard_ids::cluster::hash_tag;

use super::definition::{Definition, GuardChange};
use super::error::{GuardError, MAX_GUARDS};
use super::id::GuardId;
use super::index::{Index, Match};
use super::options::{Options, Settings};
use super::pattern::{Pattern, with_empty_hash_tag};
use crate::syntax::Quoted;

pub struct Guard {
    pub id: GuardId,
    pub definition: Definition,
    pub settings: Settings,
    /// Whether its `FILTER` stands for one part in each cluster slot.
    pub has_parts: bool,
}

pub struct Guards {
    fallback: Guard,
    /// By number; the first stays empty for `fallback`.
    others: Vec<Option<Box<Guard>>>,
    by_pattern: BTreeMap<Box<[u8]>, GuardId>,
    index: Index<GuardId>,
    /// Each `FILTER`, and how many guards have it.
    filters: BTreeMap<Rc<[u8]>, usize>,
    is_clustered: bool,
}

impl Default for Guards {
    fn default() -> Self {
        let (id, pattern, options) = (GuardId::FALLBACK, Pattern::fallback(), Options::default());
        Self {
            by_pattern: [(pattern.text().into(), id)].into(),
            fallback: Guard {
                id,
                settings: options.resolve(None),
                definition: Definition { pattern, options },
                has_parts: false,
            },
            others: vec![None],
            index: Index::default(),
            filters: BTreeMap::new(),
            is_clustered: false,
        }
    }
}

impl Guards {
    #[inline]
    pub fn find<'k>(&self, key: &'k [u8]) -> Match<'k, GuardId> {
        self.index.find(key)
    }

    pub fn named(&self, pattern: &[u8]) -> Result<&Guard, GuardError> {
        let id = self.by_pattern.get(pattern);
        let id = id.ok_or_else(|| GuardError::NotFound(Quoted::new(pattern)))?;
        Ok(&self[*id])
    }

    /// In the order of their patterns.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Guard> {
        self.by_pattern.values().map(|&id| &self[id])
    }

    /// The guards that would cover this pattern's keys without it.
    pub fn wider_than(&self, pattern: &Pattern) -> impl Iterator<Item = &Guard> {
        self.iter()
            .filter(|guard| pattern.takes_keys_from(&guard.definition.pattern))
    }

    /// The guards that have this key as their filter.
    pub fn with_filter(&self, key: &[u8]) -> impl Iterator<Item = &Guard> {
        self.iter().filter(move |guard| guard.has_filter(key))
    }

    /// Whether [`Self::with_filter`] has any, in less time.
    #[inline]
    pub fn is_filter(&self, key: &[u8]) -> bool {
        !self.filters.is_empty()
            && (self.filters.contains_key(key)
                || with_empty_hash_tag(key)
                    .is_some_and(|(name, _)| self.filters.contains_key(&*name))
                || (self.is_clustered && self.is_part(key)))
    }

    fn is_part(&self, key: &[u8]) -> bool {
        let guard = hash_tag(key).and_then(|tag| self.by_pattern.get(&key[tag.end + 1..]));
        guard.is_some_and(|&guard| self[guard].has_filter(key))
    }

    /// For a cluster, before any guard is set.
    pub fn split_filters(&mut self) {
        self.is_clustered = true;
    }

    /// Whether [`Self::set`] would take a guard of this pattern.
    pub fn check_room_for(&self, pattern: &Pattern) -> Result<(), GuardError> {
        let fits =
            self.by_pattern.len() <= MAX_GUARDS || self.by_pattern.contains_key(pattern.text());
        fits.then_some(()).ok_or(GuardError::TooMany)
    }

    /// What a snapshot needs: every guard but an untouched `*`.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        let all = self.iter().map(|guard| &guard.definition);
        all.filter(|guard| !guard.pattern.is_fallback() || guard.options != Options::default())
    }

    /// The guard as the change would leave it, or `None` if it is so already.
    pub fn preview(&self, change: &GuardChange) -> Option<Definition> {
        let present = self.by_pattern.get(change.pattern.text());
        let present = present.map(|&id| &self[id].definition);
        Some(change.applied_to(present)).filter(|changed| Some(changed) != present)
    }

    /// Adds a guard or replaces its options. Returns the guard as it was, if it existed.
    pub fn set(&mut self, definition: Definition) -> Result<(GuardId, Option<Guard>), GuardError> {
        let id = match self.by_pattern.get(definition.pattern.text()) {
            Some(&id) => id,
            None => self.make_room_for(&definition.pattern)?,
        };
        let inherits = (id != GuardId::FALLBACK).then_some(&self.fallback.definition.options);
        let settings = definition.options.resolve(inherits);
        let lacks_hash_tag = settings
            .filter
            .as_ref()
            .is_some_and(|it| !it.text().contains(&b'{'));
        let guard = Guard {
            id,
            has_parts: self.is_clustered && lacks_hash_tag,
            settings,
            definition,
        };
        if let Some(filter) = &guard.settings.filter {
            *self.filters.entry(filter.text().clone()).or_default() += 1;
        }
        let former = if id == GuardId::FALLBACK {
            for other in self.others.iter_mut().flatten() {
                other.settings = other
                    .definition
                    .options
                    .resolve(Some(&guard.definition.options));
            }
            Some(std::mem::replace(&mut self.fallback, guard))
        } else {
            self.others[id.0 as usize]
                .replace(Box::new(guard))
                .map(|former| *former)
        };
        former.iter().for_each(|former| self.release_filter(former));
        Ok((id, former))
    }

    fn make_room_for(&mut self, pattern: &Pattern) -> Result<GuardId, GuardError> {
        self.check_room_for(pattern)?;
        let free = (1..self.others.len()).find(|&number| self.others[number].is_none());
        let id = GuardId(free.unwrap_or(self.others.len()) as u32);
        if free.is_none() {
            self.others.push(None);
        }
        self.index.insert(pattern, id);
        self.by_pattern.insert(pattern.text().into(), id);
        Ok(id)
    }

    fn release_filter(&mut self, guard: &Guard) {
        if let Some(filter) = &guard.settings.filter
            && let Some(users) = self.filters.remove(filter.text())
            && users > 1
        {
            self.filters.insert(filter.text().clone(), users - 1);
        }
    }

    /// Returns the guard, if there was one.
    pub fn remove(&mut self, pattern: &Pattern) -> Result<Option<Guard>, GuardError> {
        if pattern.is_fallback() {
            return Err(GuardError::RemovingFallback);
        }
        let id = self.by_pattern.remove(pattern.text());
        let Some(removed) = id.and_then(|id| self.others[id.0 as usize].take()) else {
            return Ok(None);
        };
        self.release_filter(&removed);
        self.index = Index::default();
        for guard in self.others.iter().flatten() {
            self.index.insert(&guard.definition.pattern, guard.id);
        }
        Ok(Some(*removed))
    }
}

/// The number of a removed guard leads to `*`.
impl ops::Index<GuardId> for Guards {
    type Output = Guard;

    #[inline]
    fn index(&self, id: GuardId) -> &Guard {
        match self.others.get(id.0 as usize) {
            Some(Some(guard)) => guard,
            _ => &self.fallback,
        }
    }
}
