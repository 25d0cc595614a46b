//! The cluster's nodes, as this node's server sees them.

use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub [u8; 40]);

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Health {
    Up,
    /// There is no link to it, or a ping is overdue.
    Late,
    /// It has not answered this node for `cluster-node-timeout`.
    Unreachable,
    /// Most primaries agree that it is unreachable.
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Primary {
    pub id: NodeId,
    pub has_slots: bool,
    pub health: Health,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub me: NodeId,
    pub is_primary: bool,
    pub has_slots: bool,
    pub others: Vec<Primary>,
}

impl View {
    /// The other primaries that count. Only a node itself knows that it imports slots, so those
    /// without any count too, for as long as they can be reached.
    pub(super) fn peers(&self) -> impl Iterator<Item = &Primary> {
        let counts = |other: &&Primary| other.has_slots || other.health < Health::Unreachable;
        self.others.iter().filter(counts)
    }

    /// A primary that lost its slots while it was not answering has been replaced by force. Nobody
    /// need wait until the server gives up on it.
    pub(super) fn write_off_replaced(&mut self, before: &Self) {
        let late = |other: &&mut Primary| other.health == Health::Late && !other.has_slots;
        for other in self.others.iter_mut().filter(late) {
            let mut earlier = before.others.iter().filter(|it| it.id == other.id);
            if earlier.any(|it| it.has_slots || it.health >= Health::Unreachable) {
                other.health = Health::Unreachable;
            }
        }
    }

    /// Whether this node cannot reach most owners of slots, who may then carry on without it.
    pub(super) fn is_cut_off(&self) -> bool {
        let owners = self.others.iter().filter(|other| other.has_slots);
        let lost = owners.clone().filter(|it| it.health >= Health::Unreachable);
        let lost = lost.count();
        lost > 0 && lost * 2 >= owners.count() + usize::from(self.has_slots)
    }

    pub(super) fn has_lost_a_primary(&self) -> bool {
        self.others.iter().any(|other| other.health != Health::Up)
    }
}
