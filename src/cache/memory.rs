//! The shares of `maxmemory` that the module allows itself.
//!
//! Whatever a flood can make us keep is bounded here, so that it cannot push real values out.

use std::collections::BTreeMap;

use super::time::{Millis, SECOND};

/// What the server keeps for a blocked call.
const WAITER_BYTES: u64 = 40 << 10;
/// What a key with a null marker takes beside its name.
const MARKER_BYTES: u64 = 128;

/// Which keys a full server drops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Eviction {
    #[default]
    Never,
    /// The LRU, LFU and LRM policies, under which we can say that a key is to go first.
    LeastUsed,
    SoonestToExpire,
    Random,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// `maxmemory`.
    pub limit: Option<u64>,
    pub eviction: Eviction,
}

/// How the server's memory stands at this moment.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// False when the server would refuse a `SET`.
    pub takes_writes: bool,
    /// The share of `maxmemory` that is in use.
    pub used: f32,
}

impl Memory {
    fn share(&self, divisor: u64, most: u64) -> u64 {
        self.limit.map_or(most, |limit| most.min(limit / divisor))
    }

    pub(super) fn evicts(&self, eviction: Eviction) -> bool {
        self.limit.is_some() && self.eviction == eviction
    }

    pub(super) fn bytes_for_loads(&self) -> u64 {
        self.share(4, 128 << 20).max(1 << 20)
    }

    pub(super) fn bytes_for_tag_stamps(&self) -> u64 {
        self.share(16, 64 << 20)
    }

    pub(super) fn bytes_for_key_stamps(&self) -> u64 {
        self.share(64, 4 << 20)
    }

    pub(super) fn bytes_for_rejected_ids(&self) -> u64 {
        self.share(64, 512 << 10)
    }

    pub(super) fn bytes_for_null_lists(&self) -> usize {
        self.share(32, 8 << 20) as usize
    }

    /// The most fills a table of 2^16 places, which takes about 1 MiB.
    pub(super) fn cooldowns_per_generation(&self) -> usize {
        self.share(2048, 57_344) as usize
    }

    /// Waiters get an eighth of a server that has room. A cache that evicts is always full, and
    /// there they get a sixty-fourth.
    pub(super) fn fits_waiter(&self, waiters: u64, room: Room) -> bool {
        let divisor = match room.used {
            ..0.75 => 8,
            0.95.. if self.eviction == Eviction::Never => return false,
            _ => 64,
        };
        waiters * WAITER_BYTES <= self.share(divisor, u64::MAX)
    }
}

/// The memory of null markers, under the policies that cannot be told to evict them first.
#[derive(Default)]
pub(super) struct Markers {
    bytes: u64,
    /// By the second in which they expire.
    ending: BTreeMap<Millis, u64>,
}

impl Markers {
    /// Whether a marker for this key, living `until` then, fits; if so, it is counted.
    pub fn admit(
        &mut self,
        key: &[u8],
        until: Millis,
        (memory, room): (Memory, Room),
        now: Millis,
    ) -> bool {
        if memory.limit.is_none() || memory.eviction == Eviction::LeastUsed {
            return true;
        }
        while let Some(ended) = self.ending.first_entry().filter(|end| *end.key() <= now) {
            self.bytes -= ended.remove();
        }
        let bytes = MARKER_BYTES + key.len() as u64;
        let nearly_full = memory.eviction == Eviction::Never && room.used > 0.95;
        if nearly_full || self.bytes + bytes > memory.share(16, u64::MAX) {
            return false;
        }
        self.bytes += bytes;
        let second = until.next_multiple_of(SECOND);
        *self.ending.entry(second).or_default() += bytes;
        true
    }
}
