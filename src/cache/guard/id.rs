//! Guards' numbers, and tables that have a row for each guard.

use std::ops::{Index, IndexMut};

/// A removed guard's number goes to a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuardId(pub(super) u32);

impl GuardId {
    /// The guard `*`.
    pub const FALLBACK: Self = Self(0);
}

pub struct PerGuard<T>(Vec<T>);

impl<T: Default> Default for PerGuard<T> {
    fn default() -> Self {
        Self(vec![T::default()])
    }
}

impl<T: Default> PerGuard<T> {
    /// Gives a new guard its row.
    pub fn reset(&mut self, guard: GuardId) -> &mut T {
        let rows = self.0.len().max(guard.0 as usize + 1);
        self.0.resize_with(rows, T::default);
        self[guard] = T::default();
        &mut self[guard]
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T> Index<GuardId> for PerGuard<T> {
    type Output = T;

    #[inline]
    fn index(&self, guard: GuardId) -> &T {
        &self.0[guard.0 as usize]
    }
}

impl<T> IndexMut<GuardId> for PerGuard<T> {
    #[inline]
    fn index_mut(&mut self, guard: GuardId) -> &mut T {
        &mut self.0[guard.0 as usize]
    }
}
