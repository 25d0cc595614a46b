//! Who is what, who can reach whom, and what each server has noticed of that so far.

use std::collections::BTreeMap;

use cacheguard::cluster::{Health, Millis, Primary, View};

use crate::node::id_of;

pub const NODE_TIMEOUT: Millis = 1500;

#[derive(Clone, Copy, Default)]
pub struct Role {
    pub is_primary: bool,
    pub has_slots: bool,
    /// It holds keys of a slot that nobody else knows it to import.
    pub imports: bool,
    /// Since when it is stopped, or parted from all the others.
    pub away_since: Option<Millis>,
    pub stopped: bool,
    /// Runs a release without the protocol.
    pub is_old: bool,
}

#[derive(Default)]
pub struct Topology {
    pub roles: Vec<Role>,
    /// For each node, the primaries that it knows of, and whether they have slots.
    beliefs: Vec<BTreeMap<usize, bool>>,
}

impl Topology {
    pub fn add(&mut self, role: Role) -> usize {
        self.roles.push(role);
        self.beliefs.push(BTreeMap::new());
        self.roles.len() - 1
    }

    pub fn linked(&self, a: usize, b: usize) -> bool {
        [a, b].iter().all(|&it| self.roles[it].away_since.is_none())
    }

    /// News spreads by gossip: each node hears it at another time.
    pub fn gossip(&mut self, to: usize, mut hears: impl FnMut() -> bool) {
        if self.roles[to].away_since.is_some() || !hears() {
            return;
        }
        for (index, role) in self.roles.iter().enumerate().filter(|it| it.0 != to) {
            let known = self.beliefs[to].contains_key(&index);
            if role.is_primary && (known || role.has_slots || hears()) {
                self.beliefs[to].insert(index, role.has_slots);
            } else if role.away_since.is_none() && (0..8).all(|_| hears()) {
                // Redis 7.0 does not announce that a primary has become a replica.
                self.beliefs[to].remove(&index);
            } else if known {
                self.beliefs[to].insert(index, false);
            }
        }
    }

    /// What a server knows of its own role is never out of date.
    pub fn view(&self, of: usize, now: Millis) -> View {
        let me = self.roles[of];
        let primary = |(&index, &has_slots): (&usize, &bool)| {
            let health = match (me.away_since, self.roles[index].away_since) {
                (Some(since), _) if since + NODE_TIMEOUT <= now => Health::Unreachable,
                (None, Some(since)) if since + NODE_TIMEOUT + 200 <= now => Health::Failed,
                (None, None) => Health::Up,
                _ => Health::Late,
            };
            Primary {
                id: id_of(index),
                has_slots,
                health,
            }
        };
        View {
            me: id_of(of),
            is_primary: me.is_primary,
            has_slots: me.has_slots,
            others: self.beliefs[of].iter().map(primary).collect(),
        }
    }

    /// Whether every primary knows this one, and it knows one of them.
    pub fn is_known(&self, index: usize) -> bool {
        let knows = |(other, role): (usize, &Role)| {
            other == index || !role.is_primary || self.beliefs[other].contains_key(&index)
        };
        !self.beliefs[index].is_empty() && self.roles.iter().enumerate().all(knows)
    }

    pub fn serving(&self) -> impl Iterator<Item = usize> + use<> {
        let serves =
            |role: &Role| role.is_primary && !role.stopped && (role.has_slots || role.imports);
        let all = self.roles.iter().enumerate();
        let serving: Vec<_> = all
            .filter(|it| serves(it.1) && !it.1.is_old)
            .map(|it| it.0)
            .collect();
        serving.into_iter()
    }
}
