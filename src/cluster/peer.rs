//! What a primary remembers of another.

use super::Millis;
use super::view::{Health, Primary};

/// A healthy node that has answered nothing for this long does not speak the protocol.
const SILENCE: Millis = 1000;

/// When to send something again: soon at first, and seldom to a node that never answers.
#[derive(Clone, Copy, Default)]
pub struct Retry {
    pub due: Millis,
    gap: Millis,
}

impl Retry {
    /// If it is time, says so and sets the next time.
    pub fn fire(&mut self, longest_gap: Millis, now: Millis) -> bool {
        let is_time = self.due <= now;
        if is_time {
            self.gap = (self.gap * 2).clamp(25, longest_gap);
            self.due = now + self.gap;
        }
        is_time
    }
}

pub struct Peer {
    health: Health,
    health_since: Millis,
    pub has_spoken: bool,
    /// Whether it has ever answered a comparison.
    pub has_answered: bool,
    /// Set while this node needs its records.
    pub comparison: Option<Retry>,
}

impl Peer {
    pub fn updated(known: Option<Self>, seen: &Primary, now: Millis) -> Self {
        let mut peer = known.unwrap_or(Self {
            health: seen.health,
            health_since: now,
            has_spoken: false,
            has_answered: false,
            comparison: Some(Retry::default()),
        });
        if peer.health != seen.health {
            (peer.health, peer.health_since) = (seen.health, now);
            peer.comparison = peer.comparison.map(|_| Retry::default());
        }
        peer
    }

    pub fn is_silent(&self, now: Millis) -> bool {
        !self.has_spoken && self.health == Health::Up && self.health_since + SILENCE <= now
    }

    pub fn has_failed_for(&self, span: Millis, now: Millis) -> bool {
        self.health == Health::Failed && self.health_since + span <= now
    }
}
