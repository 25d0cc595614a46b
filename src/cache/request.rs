//! What callers ask of the engine.

use super::entry::Tags;
use super::key::ClientId;
use super::reply::{Reply, Status};
use super::time::Millis;

/// One connection's running leases with the same id become one query, and so share a seat.
pub type BatchId = u64;

/// A call of `CACHE.GETORLOCK`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub client: ClientId,
    pub lease: Option<Millis>,
    pub wait: Millis,
    pub force: bool,
    pub nested: bool,
    pub batch: Option<BatchId>,
    /// The least `VERIFY` for a suspect filter.
    pub suspect_verify_rate: u64,
}

/// What the database said.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fill<'a> {
    /// `None`: no such row.
    pub row: Option<&'a [u8]>,
    pub ttl: Option<Millis>,
    pub tags: Tags<'a>,
    /// The row may be as the database had it this long before the lease was granted.
    pub snapshot: Millis,
}

impl Fill<'_> {
    pub(super) fn reply(&self) -> Reply {
        self.row.map_or(Status::Null, |_| Status::Hit).into()
    }
}
