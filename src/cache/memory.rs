//! The shares of `maxmemory` that the module allows itself.
//!
//! Whatever a flood can make us keep is bounded here, so that it cannot push real values out.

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
    /// In all databases.
    pub null_markers: u64,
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

    /// Only the policies that cannot be told to evict null markers first need a bound on them.
    pub(super) fn fits_null_marker(&self, key: &[u8], room: Room) -> bool {
        let nearly_full = self.eviction == Eviction::Never && room.used > 0.95;
        let bytes = (room.null_markers + 1) * (MARKER_BYTES + key.len() as u64);
        self.limit.is_none()
            || self.eviction == Eviction::LeastUsed
            || (!nearly_full && bytes <= self.share(16, u64::MAX))
    }
}
