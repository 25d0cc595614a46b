//! Which of the ids that a filter rejects get to ask the database anyway.
//!
//! A real row that the filter lacks is asked for again and again; a made-up id seldom is. So when
//! the allowance runs short, what is left goes to ids that were seen before.

use super::rate::{Bucket, Rate};
use super::time::{Millis, SECOND};

/// Remembers a few seconds of a flood in 512 KiB.
const RECENT_IDS: usize = 1 << 18;
const FORGET_AFTER: Millis = 10 * SECOND;

#[derive(Default)]
pub struct Allowance {
    bucket: Bucket,
    /// A repeated id went without, so new ones stand back.
    repeats_only_until: Millis,
}

impl Allowance {
    pub fn admits(&mut self, per_second: u64, now: Millis, seen: impl FnOnce() -> bool) -> bool {
        let Some(rate) = Rate::new(per_second, per_second) else {
            return false;
        };
        let kept_for_repeats = per_second / 20;
        let plenty = self.bucket.ready_at(rate, kept_for_repeats, now) == now;
        if plenty && now >= self.repeats_only_until {
            return true;
        }
        if !seen() {
            return false;
        }
        let any_left = self.bucket.ready_at(rate, 0, now) == now;
        self.repeats_only_until = if any_left { 0 } else { now + 2 * SECOND };
        any_left
    }

    pub fn spend(&mut self, per_second: u64, now: Millis) {
        if let Some(rate) = Rate::new(per_second, per_second) {
            self.bucket.take(rate, now);
        }
    }
}

/// Fingerprints of ids lately turned away. Takes memory only during a shortage.
#[derive(Default)]
pub struct RecentIds {
    fingerprints: Vec<u16>,
    last_used: Millis,
}

impl RecentIds {
    /// Notes the id, and says whether it was there already.
    pub fn note(&mut self, hash: u64, now: Millis) -> bool {
        self.fingerprints.resize(RECENT_IDS, 0);
        self.last_used = now;
        let fingerprint = ((hash >> 48) as u16).max(1);
        let cell = &mut self.fingerprints[hash as usize % RECENT_IDS];
        std::mem::replace(cell, fingerprint) == fingerprint
    }

    pub fn forget_if_idle(&mut self, now: Millis) {
        if now >= self.last_used + FORGET_AFTER {
            self.fingerprints = Vec::new();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fingerprints.is_empty()
    }
}
