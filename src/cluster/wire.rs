//! Messages as bytes: a mark, a checksum, and the message in postcard's form.
//!
//! Other modules' messages can arrive too, since the bus tells most modules apart by nothing.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::change::{ChangeId, Update};
use super::codec::{from_bytes, to_bytes};
use super::records::Records;
use super::seats::{Report, Round};

/// The digit is the protocol's version.
const MARK: &[u8] = b"cacheguard1";

/// One such byte may come before the mark, and means nothing.
pub const PADDING: u8 = 0;

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// Asks for the records, unless they have this digest. `first` until the receiver has answered
    /// once: before that the sender may not have counted it.
    Compare {
        run: u64,
        digest: u64,
        first: bool,
    },
    Records(Answer),
    /// From a node that does not take the asker for a peer, so that it is not taken for silent.
    NotAPeer {
        is_replica: bool,
    },
    Change(ChangeId, Update),
    Confirm(ChangeId, Round),
    Seats(Report),
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// The asker's.
    pub run: u64,
    /// Empty if the asker has the same.
    pub records: Records,
    /// Whether these hold all the guards of a primary that serves slots.
    pub complete: bool,
}

impl Message {
    pub fn encode(&self) -> Vec<u8> {
        let body = to_bytes(self);
        [MARK, &xxh3_64(&body).to_le_bytes(), &body].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_prefix(&[PADDING]).unwrap_or(bytes);
        let (checksum, body) = bytes.strip_prefix(MARK)?.split_first_chunk()?;
        (xxh3_64(body) == u64::from_le_bytes(*checksum)).then(|| from_bytes(body))?
    }
}
