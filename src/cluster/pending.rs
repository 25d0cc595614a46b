//! The changes that this node has yet to finish, and those that it has applied for others.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::change::{Change, ChangeId, TIMEOUT, Update};
use super::peer::Retry;
use super::seats::Round;
use super::{Millis, NodeId, Records};

/// How many changes are remembered, so that a repeat does not invalidate newer entries.
pub const REMEMBERED: usize = 4096;

pub struct Waiting {
    pub id: ChangeId,
    pub change: Change,
    pub time_of_day: u64,
    pub deadline: Millis,
}

pub struct Spread {
    pub update: Update,
    pub deadline: Millis,
    pub retry: Retry,
    pub confirmed: BTreeMap<NodeId, Round>,
}

#[derive(Default)]
pub struct Spreads {
    pub last_id: u64,
    /// Until this node has caught up.
    pub waiting: VecDeque<Waiting>,
    pub under_way: BTreeMap<ChangeId, Spread>,
    applied: BTreeSet<ChangeId>,
    applied_in_order: VecDeque<ChangeId>,
    pub to_confirm: BTreeSet<(NodeId, ChangeId)>,
}

impl Spreads {
    /// `first_id` is random, so that no two nodes' ids meet.
    pub fn new(first_id: u64) -> Self {
        Self {
            last_id: first_id,
            ..Self::default()
        }
    }

    pub fn next_id(&mut self) -> ChangeId {
        self.last_id = self.last_id.wrapping_add(1);
        ChangeId(self.last_id)
    }

    pub fn start(&mut self, id: ChangeId, update: Update, deadline: Millis) {
        let spread = Spread {
            update,
            deadline,
            retry: Retry::default(),
            confirmed: BTreeMap::new(),
        };
        self.under_way.insert(id, spread);
    }

    /// Spreads records that no command waits for.
    pub fn announce(&mut self, records: Records, now: Millis) {
        if !records.is_empty() {
            let (id, invalidation) = (self.next_id(), None);
            self.start(
                id,
                Update {
                    records,
                    invalidation,
                },
                now + TIMEOUT,
            );
        }
    }

    pub fn confirmed(&mut self, by: NodeId, id: ChangeId, round: Round) {
        if let Some(spread) = self.under_way.get_mut(&id) {
            let known = spread.confirmed.entry(by).or_insert(round);
            *known = round.max(*known);
        }
    }

    /// False if it was applied before.
    pub fn remember(&mut self, id: ChangeId) -> bool {
        if !self.applied.insert(id) {
            return false;
        }
        self.applied_in_order.push_back(id);
        if self.applied.len() > REMEMBERED {
            let oldest = self.applied_in_order.pop_front();
            oldest.map(|oldest| self.applied.remove(&oldest));
        }
        true
    }

    pub fn next_due(&self) -> Option<Millis> {
        let under_way = self
            .under_way
            .values()
            .map(|it| it.retry.due.min(it.deadline));
        under_way
            .chain(self.waiting.front().map(|it| it.deadline))
            .min()
    }
}
