//! Stamps follow the node's clock but never step back, so they give both an order and a time.

use crate::cache::entry::Stamp;
use crate::cache::time::Millis;

/// Leaves room for 69 years in the 47 bits that an entry has for its stamp.
const PER_MILLISECOND: Stamp = 64;

pub struct Clock {
    origin: Millis,
    last: Stamp,
    /// Some entry or load carries `last`, so the next invalidation needs a higher stamp.
    in_use: bool,
}

impl Clock {
    pub fn new(now: Millis) -> Self {
        Self {
            origin: now.saturating_sub(1),
            last: PER_MILLISECOND,
            in_use: false,
        }
    }

    /// For an entry or a load that is up to date.
    #[inline]
    pub fn current(&mut self) -> Stamp {
        self.in_use = true;
        self.last
    }

    /// For an invalidation: higher than every stamp that [`Self::current`] has given.
    pub fn advance(&mut self, now: Millis) -> Stamp {
        let least = self.last + Stamp::from(std::mem::take(&mut self.in_use));
        self.last = least.max(self.stamp_at(now));
        self.last
    }

    /// No invalidation at or after `instant` has a lower stamp.
    pub fn stamp_at(&self, instant: Millis) -> Stamp {
        instant.saturating_sub(self.origin) * PER_MILLISECOND
    }

    /// The invalidation with this stamp came no later than this.
    pub fn time_of(&self, stamp: Stamp) -> Millis {
        self.origin + stamp / PER_MILLISECOND
    }
}
