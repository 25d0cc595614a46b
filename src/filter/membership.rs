//! Adding items to a filter and looking them up.

use super::batch::{Answers, BATCH, Set, in_batches};
use super::blocked::{self, Target};
use super::{Error, Filter, Limits};

/// What a run of adds did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Added {
    /// How many of the items were not present before.
    pub new: u64,
    /// Anything at all changed, so there is something to replicate.
    pub changed: bool,
    /// A generation found no room. Other nodes reach the same state under
    /// [`Limits::replaying`], given [`Filter::layer_counts`].
    pub ran_out: bool,
    /// Why the run stopped before its end.
    pub error: Option<Error>,
}

/// Where a filter's newest layer was. An outdated one only wastes time.
#[derive(Clone, Copy)]
pub struct Hint {
    seed: u64,
    newest: Target,
}

impl Hint {
    /// Starts to fetch the item's block, before its filter is at hand.
    #[inline]
    pub fn prefetch(self, item: &[u8]) {
        self.newest.prefetch(blocked::hash(item, self.seed));
    }
}

impl Filter {
    #[inline]
    pub fn hint(&self) -> Option<Hint> {
        let (seed, newest) = (self.current.seed, self.current.layers.last()?.target()?);
        Some(Hint { seed, newest })
    }

    #[inline(always)]
    pub fn contains(&self, item: &[u8]) -> bool {
        self.current.contains(item)
    }

    /// Whether adding the item would change either generation.
    #[inline]
    pub fn would_change(&self, item: &[u8]) -> bool {
        !self
            .generations()
            .all(|generation| generation.contains(item))
    }

    /// Tells `answer`, a batch at a time, which items are present.
    pub fn contains_each<'a>(
        &self,
        items: impl Iterator<Item = &'a [u8]>,
        mut answer: impl FnMut(Answers),
    ) {
        in_batches::<BATCH>(items, |batch| {
            let found = self.current.find(batch);
            answer(Answers::new(found, batch.len()));
            true
        });
    }

    /// [`Self::add`] where no limit can matter; otherwise `None`, and nothing is done.
    #[inline(always)]
    pub fn add_in_place(&mut self, item: &[u8]) -> Option<Added> {
        if self.build.is_some() {
            return None;
        }
        self.current.add_in_place(item).map(|new| Added {
            new: new.into(),
            changed: new,
            ..Added::default()
        })
    }

    #[inline]
    pub fn add(&mut self, item: &[u8], limits: &Limits) -> Added {
        self.add_in_place(item).unwrap_or_else(|| {
            let mut added = Added::default();
            self.add_batch(&[item], limits, &mut added);
            added
        })
    }

    /// Adds items in turn and tells `answer` which were new, until one is refused.
    pub fn add_each<'a>(
        &mut self,
        items: impl Iterator<Item = &'a [u8]>,
        limits: &Limits,
        mut answer: impl FnMut(Answers),
    ) -> Added {
        let mut added = Added::default();
        in_batches::<BATCH>(items, |batch| {
            let (new, accepted) = self.add_batch(batch, limits, &mut added);
            answer(Answers::new(new, accepted));
            added.error.is_none()
        });
        added
    }

    /// Returns the items that were new, and how many were accepted.
    #[inline(never)]
    fn add_batch(&mut self, items: &[&[u8]], limits: &Limits, added: &mut Added) -> (Set, usize) {
        let new_to_next = match self.build {
            Some(_) => self.add_to_next(items, limits, added),
            None => None,
        };
        let was_lossy = self.current.lossy;
        let bytes_of_next = self
            .build
            .as_ref()
            .map_or(0, |build| build.generation.memory());
        // While a successor takes them, adds succeed. The old generation must then hold them
        // too, at the cost of its error rate: it answers lookups until the swap, which may never come.
        let overfill = new_to_next.is_some();
        let outcome = self
            .current
            .add(items, &limits.room(0, bytes_of_next), overfill);

        let (mut new, mut accepted) = (outcome.new, items.len());
        if let Some(new_to_next) = new_to_next.filter(|_| was_lossy) {
            // An overfilled generation says yes to too much to tell what is new.
            new = new.union(new_to_next);
        }
        if let Some((mut refused, error)) = outcome.refused {
            self.sealed_under = None;
            added.ran_out = true;
            added.changed |= !was_lossy;
            if !overfill {
                accepted = refused.next().unwrap_or(accepted);
                added.error = Some(error);
            }
        }
        added.new += new.size();
        added.changed |= !new.is_empty();
        (new, accepted)
    }

    /// Returns the items that were new to the next generation, if there is one that can still be sealed.
    #[inline(never)]
    fn add_to_next(&mut self, items: &[&[u8]], limits: &Limits, added: &mut Added) -> Option<Set> {
        let next = &mut self.build.as_mut()?.generation;
        if next.lossy {
            return None;
        }
        let outcome = next.add(items, &limits.room(1, self.current.memory()), false);
        added.ran_out |= next.lossy;
        added.changed |= next.lossy || !outcome.new.is_empty();
        (!next.lossy).then_some(outcome.new)
    }
}
