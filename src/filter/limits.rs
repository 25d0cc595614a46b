//! How much memory a filter may take. Every allocation of bits asks here first.

use super::Error;

/// The most that any filter takes. An offset into its bits then fits a dump's iterator.
pub const MAX_BYTES: u64 = 1 << 39;

/// A request for memory, in bytes.
#[derive(Clone, Copy)]
pub struct Need {
    /// What the whole filter would take.
    pub total: u64,
    /// How much of that is new.
    pub extra: u64,
}

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    max_bytes: u64,
    has_room: &'a dyn Fn(Need) -> bool,
    waived: &'a dyn Fn() -> bool,
    /// For the current generation and for the next.
    max_layers: [usize; 2],
}

impl<'a> Limits<'a> {
    /// For what was saved or replicated, which must load even where the limits are lower.
    pub const NONE: Limits<'static> = Limits::new(MAX_BYTES, &|_| true);

    /// A whole filter may take `max_bytes`; `has_room` says whether the memory can be had.
    pub const fn new(max_bytes: u64, has_room: &'a dyn Fn(Need) -> bool) -> Self {
        Self {
            max_bytes,
            has_room,
            waived: &|| false,
            max_layers: [usize::MAX; 2],
        }
    }

    /// Like [`Limits::NONE`] where `waived` says so. It is asked only when memory is wanted.
    pub fn unless(self, waived: &'a dyn Fn() -> bool) -> Self {
        Self { waived, ..self }
    }

    /// Replays adds that ran out of room on a node whose generations ended with these many layers.
    pub const fn replaying(layer_counts: [usize; 2]) -> Self {
        Self {
            max_layers: layer_counts,
            ..Limits::NONE
        }
    }

    /// May a filter that holds `held` bytes take `extra` more?
    pub(super) fn admit(&self, held: u64, extra: u64) -> Result<(), Error> {
        let limits = if (self.waived)() { &Limits::NONE } else { self };
        let (total, limit) = (held.saturating_add(extra), limits.max_bytes.min(MAX_BYTES));
        if total > limit {
            Err(Error::TooBig {
                bytes: total,
                limit,
            })
        } else if (limits.has_room)(Need { total, extra }) {
            Ok(())
        } else {
            Err(Error::NoMemory { bytes: extra })
        }
    }

    /// The room for growth of the current generation (0) or the next (1).
    pub(super) fn room(&self, generation: usize, bytes_of_other: u64) -> Room<'_> {
        Room {
            limits: self,
            max_layers: self.max_layers[generation],
            bytes_of_other,
        }
    }
}

pub(super) struct Room<'a> {
    limits: &'a Limits<'a>,
    max_layers: usize,
    bytes_of_other: u64,
}

impl Room<'_> {
    /// Whether the adds were acknowledged elsewhere already.
    pub fn is_replayed(&self) -> bool {
        (self.limits.waived)()
    }

    /// May a generation of `layers` layers and `held` bytes add a layer of `extra`?
    pub fn admit(&self, layers: usize, held: u64, extra: u64) -> Result<(), Error> {
        if layers >= self.max_layers {
            return Err(Error::NoMemory { bytes: extra });
        }
        self.limits.admit(held + self.bytes_of_other, extra)
    }
}
