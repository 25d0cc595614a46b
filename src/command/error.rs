//! Errors, as they go on the wire.

use cacheguard_ids::BadLine;

use crate::cache::Refusal;
use crate::cache::entry::FormatError;
use crate::cache::guard::GuardError;
use crate::filter;
use crate::node;
use crate::store::NoFilter;
use crate::syntax::{Quoted, SyntaxError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("OOM command not allowed when used memory > 'maxmemory'.")]
    OutOfMemory,
    /// The server's own error for a write.
    #[error("{0}")]
    Refused(String),
    #[error("READONLY You can't write against a read only replica.")]
    Replica,
    #[error("NOPERM this user may not write to {0}, which is checked like the name of a key")]
    Forbidden(Quoted),
    #[error("ERR wrong number of arguments for '{0}' command")]
    Arity(&'static str),
    #[error("ERR {0}")]
    Syntax(#[from] SyntaxError),
    #[error("ERR {0}")]
    Guard(#[from] GuardError),
    #[error("ERR {0}")]
    Format(#[from] FormatError),
    #[error("{code} {0}", code = if .0.is_lack_of_memory() { "OOM" } else { "ERR" })]
    Filter(#[from] filter::Error),
    #[error("ERR {0}")]
    Line(#[from] BadLine),
    /// RedisBloom's words, which programs test for.
    #[error("ERR not found")]
    NoSuchFilter,
    /// RedisBloom's words, which programs test for.
    #[error("ERR item exists")]
    FilterExists,
    #[error(
        "WRONGTYPE this filter belongs to RedisBloom, which is loaded too: copy it to another key with BF.SCANDUMP and CACHE.BFLOADCHUNK"
    )]
    RedisBloomsFilter,
    #[error("ERR a batch takes at most {0} keys")]
    BatchTooLarge(usize),
    #[error("ERR this command is internal: no client may send it")]
    Internal,
    #[error("ERR a command takes at most {0} tags")]
    TooManyTags(usize),
    #[error(
        "ERR in a cluster this command waits for the other primaries, so it cannot run in MULTI or a script"
    )]
    CannotWait,
    #[error(
        "ERR guard {0} would never consult this key, which is in another cluster slot than its keys: with a FILTER that has no hash tag, run `cacheguard filter load {0}`, which builds a part in each slot"
    )]
    FilterInOtherSlot(Quoted),
}

impl From<node::cluster::CannotWait> for Error {
    fn from(_: node::cluster::CannotWait) -> Self {
        Self::CannotWait
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::WrongType => Self::WrongType,
            Refusal::NoRoom => Self::Refused(node::last_refusal()),
        }
    }
}

impl From<NoFilter> for Error {
    fn from(instead: NoFilter) -> Self {
        match instead {
            NoFilter::Missing => Self::NoSuchFilter,
            NoFilter::WrongType => Self::WrongType,
            NoFilter::RedisBloom => Self::RedisBloomsFilter,
        }
    }
}
