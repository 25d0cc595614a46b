//! What the host is to do for the protocol.

use super::{ChangeId, Failure, GuardOptions, Invalidation, NodeId, Records};

#[derive(Debug, PartialEq)]
pub enum Output {
    Send(NodeId, Vec<u8>),
    /// Make the guard exactly so, or remove it. `by_command` is false for what a comparison found.
    SetGuard {
        pattern: Vec<u8>,
        options: Option<GuardOptions>,
        by_command: bool,
    },
    Invalidate(Invalidation),
    /// Invalidate every tagged entry, in every database.
    ForgetTags,
    /// Pass these to [`Cluster::keep`] on the replicas and in the AOF.
    Keep(Records),
    Done(ChangeId, Result<(), Failure>),
}
