//! The changes that commands make to a whole cluster.

use serde::{Deserialize, Serialize};

use super::{GuardOptions, Millis, NodeId, Records};
use crate::cache;

/// How long a command waits for the other primaries.
pub const TIMEOUT: Millis = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChangeId(pub(super) u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Group {
    Tags(Vec<[u8; 6]>),
    Pattern(Vec<u8>),
    Tagged,
}

impl From<&cache::Group> for Group {
    fn from(group: &cache::Group) -> Self {
        match group {
            cache::Group::Tags(tags) => Self::Tags(tags.clone()),
            cache::Group::Tagged => Self::Tagged,
            cache::Group::Pattern(pattern) => Self::Pattern(pattern.text().into()),
            cache::Group::Everything => Self::Pattern(b"*".into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invalidation {
    pub db: i32,
    pub group: Group,
    /// A span, since clocks differ. 0 for none.
    pub stale: Millis,
}

#[derive(Clone, Debug)]
pub enum Change {
    Guard {
        pattern: Vec<u8>,
        reset: bool,
        options: GuardOptions,
    },
    Unguard(Vec<u8>),
    Invalidate(Invalidation),
}

/// The change may have reached some primaries, and is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("this node has not caught up with the other primaries")]
    NotCaughtUp,
    #[error("the primary {0} did not confirm within 2 s")]
    NoAnswer(NodeId),
    #[error("the primaries did not agree within 2 s on who they are")]
    NoAgreement,
    #[error("the primary {0} lacks the module, or runs a release without group invalidation")]
    Silent(NodeId),
    #[error("this node is no longer a primary")]
    Demoted,
    #[error("the wait for the other primaries was cut short")]
    Interrupted,
}

/// A change as it travels.
#[derive(Clone, Serialize, Deserialize)]
pub struct Update {
    pub records: Records,
    pub invalidation: Option<Invalidation>,
}
