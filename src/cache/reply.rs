//! What the engine decides.

use std::rc::Rc;

use super::key::ClientId;
use super::time::Millis;
use super::token::{Ticket, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// A fresh value.
    Hit,
    /// A value to use, and a lease to reload it.
    Refresh,
    /// A value past its life; no lease.
    Stale,
    /// The database said "no such row".
    Null,
    /// The filter says "no such row".
    Absent,
    /// The id fails the guard's rule.
    Invalid,
    /// A lease: load the row.
    Lock,
    /// Someone else is loading.
    Wait,
    /// A limit or a back-off holds the load back.
    Limited,
}

impl Status {
    pub const ALL: [Self; 9] = [
        Self::Hit,
        Self::Refresh,
        Self::Stale,
        Self::Null,
        Self::Absent,
        Self::Invalid,
        Self::Lock,
        Self::Wait,
        Self::Limited,
    ];

    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Self::Hit => "hit",
            Self::Refresh => "refresh",
            Self::Stale => "stale",
            Self::Null => "null",
            Self::Absent => "absent",
            Self::Invalid => "invalid",
            Self::Lock => "lock",
            Self::Wait => "wait",
            Self::Limited => "limited",
        }
    }

    #[inline]
    pub fn has_value(self) -> bool {
        matches!(self, Self::Hit | Self::Refresh | Self::Stale)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: Status,
    /// A token, a delay in milliseconds, or 0.
    pub number: u64,
}

impl Reply {
    /// Ends a wait whose key has gone: the next call finds out where it stands.
    pub const ASK_AGAIN: Self = Self::retry(Status::Wait, 1);

    pub const fn retry(status: Status, delay: Millis) -> Self {
        Self {
            status,
            number: if delay == 0 { 1 } else { delay },
        }
    }

    pub fn token(&self) -> Option<Token> {
        matches!(self.status, Status::Lock | Status::Refresh).then_some(self.number)
    }
}

impl From<Status> for Reply {
    fn from(status: Status) -> Self {
        Self { status, number: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The value, for a status that has one, is the key's.
    Reply(Reply),
    /// An [`Answer`] follows, by the deadline.
    Blocked(Ticket),
}

/// The end of a blocked call.
#[derive(Clone, Debug)]
pub struct Answer {
    pub client: ClientId,
    pub reply: Reply,
    pub value: Option<Rc<[u8]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    WrongType,
    /// The server takes no write that needs memory just now.
    NoRoom,
}
