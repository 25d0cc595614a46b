//! A single item, which can be hashed and have its block fetched before its filter is at hand.

use super::Filter;
use super::batch::Hash;
use super::blocked::{self, Target};

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub bytes: &'a [u8],
    /// A seed, and the item's hash under it.
    hashed: Option<(u64, Hash)>,
}

/// A filter's seed, and where its newest layer was. A wrong or outdated one only wastes time.
#[derive(Clone, Copy)]
pub struct Hint {
    seed: u64,
    newest: Target,
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], hint: Option<Hint>) -> Self {
        let mut hashed = None;
        if let Some(hint) = hint {
            let hash = blocked::hash(bytes, hint.seed);
            hint.newest.prefetch(hash);
            hashed = Some((hint.seed, hash));
        }
        Self { bytes, hashed }
    }

    #[inline(always)]
    pub(super) fn hash(self, seed: u64) -> Hash {
        match self.hashed {
            Some((guessed, hash)) if guessed == seed => hash,
            _ => blocked::hash(self.bytes, seed),
        }
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Item<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::new(bytes.as_ref(), None)
    }
}

impl Filter {
    #[inline(always)]
    pub fn hint(&self) -> Option<Hint> {
        let (seed, newest) = (self.current.seed, self.current.layers.last()?.target()?);
        Some(Hint { seed, newest })
    }
}
