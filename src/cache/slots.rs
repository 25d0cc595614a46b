//! The cluster slots that a node owns.

use std::ops::RangeInclusive;

/// Ranges in order, no two of which touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slots(pub Vec<RangeInclusive<u16>>);

impl Slots {
    fn range_of(&self, slot: u16) -> Option<&RangeInclusive<u16>> {
        let next = self.0.partition_point(|range| *range.end() < slot);
        self.0.get(next).filter(|range| range.contains(&slot))
    }

    pub fn contains(&self, slot: u16) -> bool {
        self.range_of(slot).is_some()
    }

    pub fn covers(&self, other: &Self) -> bool {
        let covers = |theirs: &RangeInclusive<u16>| {
            self.range_of(*theirs.start())
                .is_some_and(|ours| ours.contains(theirs.end()))
        };
        other.0.iter().all(covers)
    }

    /// Each slot once, from `first` on and then from the lowest.
    pub fn from(&self, first: u16) -> impl Iterator<Item = u16> {
        let later = self
            .0
            .iter()
            .flat_map(move |range| first.max(*range.start())..=*range.end());
        let earlier = self.0.iter().cloned().flatten();
        later.chain(earlier.take_while(move |&slot| slot < first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_wraps_around_and_a_gained_slot_shows() {
        let slots = Slots(vec![1..=3, 7..=7]);
        assert_eq!(slots.from(3).collect::<Vec<_>>(), [3, 7, 1, 2]);
        assert!(slots.covers(&Slots(vec![1..=1, 3..=3])));
        assert!(!slots.covers(&Slots(vec![1..=4, 7..=7])));
    }
}
