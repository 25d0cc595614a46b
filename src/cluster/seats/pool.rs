//! The seats of one `MAXLOADS` on one primary: how many it holds, and how many it lends.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cluster::{Millis, NodeId, Usage};

/// A node counts as busy for this long after it last lacked a seat.
const BUSY_FOR: Millis = 1000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Limit {
    pub pattern: Vec<u8>,
    pub seats: u64,
}

/// A request for seats.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ask {
    held: u64,
    /// Otherwise it only wants its equal share back.
    urgent: bool,
}

pub struct Pool {
    pub limit: Limit,
    /// At least 1. The loads that run here stay within it.
    pub held: u64,
    /// Seats that go to a peer as soon as their loads end. No new load takes them.
    promised: BTreeMap<NodeId, u64>,
    shortages: u64,
    busy_until: Millis,
}

impl Pool {
    /// A lowered limit takes effect at once; a raised one waits for the division.
    pub fn new(limit: Limit, before: Option<&Self>) -> Self {
        let scaled = |it: &Self| it.held * limit.seats.min(it.limit.seats) / it.limit.seats.max(1);
        Self {
            held: before.map_or(1, scaled).max(1),
            limit,
            promised: BTreeMap::new(),
            shortages: before.map_or(0, |it| it.shortages),
            busy_until: 0,
        }
    }

    pub fn allowance(&self) -> u64 {
        self.held - self.promised.values().sum::<u64>()
    }

    pub fn has_promises(&self) -> bool {
        !self.promised.is_empty()
    }

    pub fn drop_promises(&mut self) {
        self.promised.clear();
    }

    /// Whether a seat was lacking since the last call.
    pub fn notice(&mut self, usage: Usage, now: Millis) -> bool {
        let lacked = std::mem::replace(&mut self.shortages, usage.shortages) < usage.shortages;
        let is_short = lacked || (usage.awaited && usage.running >= self.allowance());
        if is_short {
            self.busy_until = now + BUSY_FOR;
        }
        is_short
    }

    pub fn ask(&self, urgent: bool, equal: u64) -> Option<Ask> {
        let held = self.held;
        (urgent || held < equal).then_some(Ask { held, urgent })
    }

    /// An idle node lends all but one seat, and a busy one only what it has above its equal share.
    pub fn promise(&mut self, to: NodeId, ask: Ask, equal: u64, running: u64, now: Millis) {
        self.promised.remove(&to);
        let lacking = equal.saturating_sub(ask.held);
        let needed_here = running + running / 2 + 1;
        let (kept, wanted) = match (ask.urgent, now < self.busy_until) {
            (true, false) if lacking > 0 => (needed_here.min(equal), lacking.max(ask.held)),
            (true, false) => (needed_here, ask.held),
            (true, true) => (equal, lacking),
            (false, false) => (needed_here.max(equal), lacking),
            (false, true) => return,
        };
        let seats = self.allowance().saturating_sub(kept.max(1)).min(wanted);
        if seats > 0 {
            self.promised.insert(to, seats);
        }
    }

    /// Gives away the promised seats that are free by now.
    pub fn hand_over(&mut self, running: u64, mut give: impl FnMut(NodeId, u64)) {
        self.promised.retain(|&to, promised| {
            let seats = self.held.saturating_sub(running).min(*promised);
            if seats > 0 {
                self.held -= seats;
                *promised -= seats;
                give(to, seats);
            }
            *promised > 0
        });
    }
}

/// Divides `limit` among nodes that hold `held`. Spare seats go to those with the fewest, and
/// missing ones come from those with the most. So either nobody loses or nobody gains, and it does
/// not matter who hears first.
pub fn divide(limit: u64, held: &[u64]) -> Vec<u64> {
    let sum = |seats: &[u64]| seats.iter().copied().fold(0, u64::saturating_add);
    let toward = if sum(held) <= limit {
        u64::max
    } else {
        u64::min
    };
    let at = |level| -> Vec<u64> { held.iter().map(|&it| toward(it, level)).collect() };
    let (mut fits, mut too_high) = (1, limit + 1);
    while fits + 1 < too_high {
        let middle = fits.midpoint(too_high);
        match sum(&at(middle)) <= limit {
            true => fits = middle,
            false => too_high = middle,
        }
    }
    let mut seats = at(fits);
    let left = limit.saturating_sub(sum(&seats));
    let can_rise = seats
        .iter_mut()
        .zip(at(fits + 1))
        .filter(|(now, next)| **now < *next);
    can_rise
        .take(left as usize)
        .for_each(|(seats, _)| *seats += 1);
    seats
}

#[cfg(test)]
mod tests {
    use super::divide;

    #[test]
    fn spare_seats_go_to_the_poorest_and_missing_ones_come_from_the_richest() {
        assert_eq!(divide(100, &[1, 1, 1]), [34, 33, 33]);
        assert_eq!(divide(90, &[70, 1, 5]), [70, 10, 10]);
        assert_eq!(divide(90, &[30, 40, 20, 1]), [30, 39, 20, 1]);
        assert_eq!(divide(2, &[5, 1, 9]), [1, 1, 1]);
        assert_eq!(divide(9, &[u64::MAX, 1]), [8, 1]);
        assert_eq!(divide(7, &[1]), [7]);
    }
}
