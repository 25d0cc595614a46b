//! All that is remembered of one group's invalidations.

use crate::cache::entry::Stamp;
use crate::cache::time::Millis;

/// Entries older than `gone_before` are gone. The rest of those older than `latest` may be served
/// as stale until `stale_until`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mark {
    pub latest: Stamp,
    pub gone_before: Stamp,
    pub stale_until: Millis,
}

impl Mark {
    /// `stale_until` is 0 for an invalidation without `STALE`.
    pub fn new(stamp: Stamp, stale_until: Millis) -> Self {
        Self {
            latest: stamp,
            gone_before: if stale_until == 0 { stamp } else { 0 },
            stale_until,
        }
    }

    /// If an entry with this stamp is outdated, until when its value may be served.
    #[inline]
    pub fn cutoff(self, entry: Stamp) -> Option<Millis> {
        let end = if entry < self.gone_before {
            0
        } else {
            self.stale_until
        };
        (entry < self.latest).then_some(end)
    }

    /// As strict as both. Two windows that are open become the shorter one.
    pub fn merged(self, other: Self, now: Millis) -> Self {
        let (mut earlier, later) = if self.latest <= other.latest {
            (self, other)
        } else {
            (other, self)
        };
        if earlier.stale_until <= now {
            (earlier.gone_before, earlier.stale_until) = (earlier.latest, later.stale_until);
        }
        Self {
            latest: later.latest,
            gone_before: earlier.gone_before.max(later.gone_before),
            stale_until: earlier.stale_until.min(later.stale_until),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_window_revives_nothing_and_lengthens_nothing() {
        let after = |marks: [(Stamp, Millis); 2], now| {
            let [first, second] = marks.map(|(stamp, until)| Mark::new(stamp, until));
            [5, 15, 20].map(|entry| first.merged(second, now).cutoff(entry))
        };
        assert_eq!(after([(10, 0), (20, 900)], 100), [Some(0), Some(900), None]);
        assert_eq!(after([(10, 900), (20, 0)], 100), [Some(0), Some(0), None]);
        let windows = [(10, 200), (20, 900)];
        assert_eq!(after(windows, 100), [Some(200), Some(200), None]);
        assert_eq!(after(windows, 300), [Some(0), Some(900), None]);
    }
}
