//! What the protocol asks of this node's engine.

use super::records::GuardOptions;

pub trait Local {
    fn guards(&self) -> Vec<(Vec<u8>, GuardOptions)>;
    /// Of the guard with this pattern; for `*`, of all guards together.
    fn usage(&self, pattern: &[u8]) -> Usage;
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub running: u64,
    /// Rises whenever a load finds no seat.
    pub shortages: u64,
    /// Whether a caller is blocked until there is one.
    pub awaited: bool,
}
