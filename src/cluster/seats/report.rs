//! What two primaries tell each other about seats, and remember of it.

use serde::{Deserialize, Serialize};

use super::pool::Ask;
use crate::cluster::Millis;
use crate::cluster::peer::Retry;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Round {
    /// Only rises, so that no node enters a round twice.
    pub(super) number: u64,
    /// A digest of the limits, the members and their runs.
    pub(super) terms: u64,
}

/// All that one node has to tell another about seats. The lists have an item for each limit.
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// The sender's and the receiver's.
    pub(super) runs: (u64, u64),
    /// Rises with each news. The sender repeats itself until it gets this back as `seen`.
    pub(super) news: u64,
    pub(super) seen: u64,
    pub(super) wants_reply: bool,
    pub(super) round: Round,
    pub(super) brought: Vec<u64>,
    pub(super) given: Vec<u64>,
    pub(super) asks: Vec<Option<Ask>>,
}

/// The exchange with one peer.
#[derive(Default)]
pub(super) struct Account {
    pub(super) run: u64,
    pub(super) news: u64,
    /// Set until the peer has seen the news.
    pub(super) retry: Option<Retry>,
    pub(super) seen: u64,
    pub(super) owes_reply: bool,
    pub(super) quiet_until: Millis,
    /// Its latest.
    pub(super) report: Option<Report>,
    pub(super) given: Vec<u64>,
    pub(super) taken: Vec<u64>,
}
