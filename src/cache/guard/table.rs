//! The set of guards.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use super::index::{self, Match};
use super::{Activity, Change, Definition, Guard, GuardError, GuardId, Options, Pattern};
use crate::cache::stats::Counters;
use crate::syntax::Quoted;

/// Not counting `*`.
pub const MAX_GUARDS: usize = 1024;

pub struct Guards {
    fallback: Guard,
    /// By [`GuardId::index`]; place 0 stays empty for `fallback`.
    others: Vec<Option<Box<Guard>>>,
    by_pattern: BTreeMap<Box<[u8]>, GuardId>,
    index: index::Index,
    last_serial: u32,
    /// What removed guards had counted, so that totals never fall.
    retired: Counters,
}

impl Default for Guards {
    fn default() -> Self {
        let definition = Definition {
            pattern: Pattern::fallback(),
            options: Options::default(),
        };
        Self {
            by_pattern: [(definition.pattern.text().into(), GuardId::FALLBACK)].into(),
            fallback: Guard::new(GuardId::FALLBACK, definition),
            others: vec![None],
            index: index::Index::default(),
            last_serial: 0,
            retired: Counters::default(),
        }
    }
}

impl Guard {
    fn new(id: GuardId, definition: Definition) -> Self {
        Self {
            id,
            settings: definition.options.resolve(&definition.options),
            definition,
            activity: Activity::default(),
        }
    }
}

impl Guards {
    #[inline]
    pub fn find<'a>(&self, key: &'a [u8]) -> Match<'a> {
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

    /// What a snapshot needs: every guard but an untouched `*`.
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        let untouched = |guard: &Guard| {
            guard.id == GuardId::FALLBACK && guard.definition.options == Options::default()
        };
        let worth_saving = self.iter().filter(move |guard| !untouched(guard));
        worth_saving.map(|guard| &guard.definition)
    }

    /// Changes whenever a pattern comes or goes.
    pub fn coverage(&self) -> impl PartialEq + use<> {
        (self.by_pattern.len(), self.last_serial)
    }

    pub fn exists(&self, id: GuardId) -> bool {
        self[id].id == id
    }

    pub(in crate::cache) fn total_counters(&self) -> Counters {
        let mut total = self.retired.clone();
        for guard in self.iter() {
            total.absorb(&guard.activity.counters);
        }
        total
    }

    /// Returns the guard as it now is, or `None` if it was so already.
    pub fn change(&mut self, change: &Change) -> Result<Option<Definition>, GuardError> {
        let present = self.by_pattern.get(change.pattern.text()).copied();
        let options = present.map(|id| &self[id].definition.options);
        let definition = change.applied_to(options)?;
        if options == Some(&definition.options) {
            return Ok(None);
        }
        let id = match present {
            Some(id) => id,
            None => self.add(definition.clone())?,
        };
        self[id].definition = definition.clone();
        let affected = match id {
            GuardId::FALLBACK => self.by_pattern.values().copied().collect(),
            _ => vec![id],
        };
        for id in affected {
            let fallback = &self.fallback.definition.options;
            self[id].settings = self[id].definition.options.resolve(fallback);
        }
        Ok(Some(definition))
    }

    fn add(&mut self, definition: Definition) -> Result<GuardId, GuardError> {
        if self.by_pattern.len() > MAX_GUARDS {
            return Err(GuardError::TooMany);
        }
        let free = (1..self.others.len()).find(|&index| self.others[index].is_none());
        let index = free.unwrap_or_else(|| {
            self.others.push(None);
            self.others.len() - 1
        });
        self.last_serial = self.last_serial.wrapping_add(1);
        let id = GuardId {
            index: index as u32,
            serial: self.last_serial,
        };
        self.index.insert(&definition.pattern, id);
        self.by_pattern.insert(definition.pattern.text().into(), id);
        self.others[index] = Some(Box::new(Guard::new(id, definition)));
        Ok(id)
    }

    /// False if there was no such guard.
    pub fn remove(&mut self, pattern: &Pattern) -> Result<bool, GuardError> {
        if *pattern == Pattern::fallback() {
            return Err(GuardError::RemovingFallback);
        }
        let before = self.by_pattern.len();
        self.retain(|other| other != pattern);
        Ok(self.by_pattern.len() < before)
    }

    /// Makes the guards those of `other`. Guards that stay keep their counters and loads.
    pub fn replace_with(&mut self, other: &Self) -> Result<(), GuardError> {
        self.retain(|pattern| other.by_pattern.contains_key(pattern.text()));
        other.iter().try_for_each(|guard| {
            let args = guard.definition.to_args();
            let change = Change::parse(args.iter().map(Vec::as_slice))?;
            self.change(&change).map(drop)
        })
    }

    fn retain(&mut self, keep: impl Fn(&Pattern) -> bool) {
        self.index = index::Index::default();
        for place in &mut self.others {
            if let Some(gone) = place.take_if(|guard| !keep(&guard.definition.pattern)) {
                self.by_pattern.remove(gone.definition.pattern.text());
                self.retired.absorb(&gone.activity.counters);
            } else if let Some(guard) = place {
                self.index.insert(&guard.definition.pattern, guard.id);
            }
        }
    }
}

/// The id of a removed guard leads to `*`.
impl Index<GuardId> for Guards {
    type Output = Guard;

    #[inline]
    fn index(&self, id: GuardId) -> &Guard {
        match self.others.get(id.index as usize) {
            Some(Some(guard)) if guard.id == id => guard,
            _ => &self.fallback,
        }
    }
}

impl IndexMut<GuardId> for Guards {
    #[inline]
    fn index_mut(&mut self, id: GuardId) -> &mut Guard {
        match self.others.get_mut(id.index as usize) {
            Some(Some(guard)) if guard.id == id => guard,
            _ => &mut self.fallback,
        }
    }
}
