//! Items travel through the layers in batches, so that their cache misses overlap.

/// As many items as a [`Set`] can name.
pub const BATCH: usize = 64;

/// The two words that place an item in every layer of one layout.
pub type Hash = [u64; 2];

/// Some of the items of a batch, by position.
#[derive(Clone, Copy, Default)]
pub struct Set(u64);

impl Set {
    /// The positions below `count`.
    #[inline(always)]
    pub fn first(count: usize) -> Self {
        Self(((1u128 << count) - 1) as u64)
    }

    #[inline(always)]
    pub fn insert_if(&mut self, position: usize, wanted: bool) {
        self.0 |= u64::from(wanted) << position;
    }

    #[inline(always)]
    pub fn has(self, position: usize) -> bool {
        self.0 >> position & 1 == 1
    }

    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Removes and returns the `count` lowest positions, or all if there are no more.
    #[inline(always)]
    pub fn take_first(&mut self, count: u64) -> Self {
        let all = *self;
        if count >= BATCH as u64 {
            *self = Self::default();
        } else {
            self.by_ref().take(count as usize).for_each(drop);
        }
        all.without(*self)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn size(self) -> u64 {
        self.0.count_ones().into()
    }
}

impl From<u16> for Set {
    #[inline(always)]
    fn from(bits: u16) -> Self {
        Self(bits.into())
    }
}

impl Iterator for Set {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let position = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(position)
    }
}

/// A yes or a no for each item of a batch, in order.
#[derive(Clone, Copy)]
pub struct Answers {
    yes: u64,
    count: usize,
}

impl Answers {
    /// For the first `count` positions.
    #[inline(always)]
    pub(super) fn new(yes: Set, count: usize) -> Self {
        Self { yes: yes.0, count }
    }
}

impl Iterator for Answers {
    type Item = bool;

    #[inline(always)]
    fn next(&mut self) -> Option<bool> {
        self.count = self.count.checked_sub(1)?;
        let yes = self.yes & 1 == 1;
        self.yes >>= 1;
        Some(yes)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for Answers {}

/// Hands `items` to `work` in batches of up to `N`, until it returns false.
#[inline(always)]
pub fn in_batches<'a, const N: usize>(
    mut items: impl Iterator<Item = &'a [u8]>,
    mut work: impl FnMut(&[&'a [u8]]) -> bool,
) {
    let mut batch: [&[u8]; N] = [&[]; N];
    loop {
        let mut count = 0;
        while count < N
            && let Some(item) = items.next()
        {
            batch[count] = item;
            count += 1;
        }
        if count == 0 || !work(&batch[..count]) || count < N {
            return;
        }
    }
}
