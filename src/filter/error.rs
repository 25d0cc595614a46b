//! Why a filter refuses something. The texts reach clients as they are.

use super::bounds::{MAX_CAPACITY, MAX_EXPANSION, MAX_LAYERS, MAX_TEXT_BYTES, MIN_ERROR_RATE};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("error rate must be a number from {MIN_ERROR_RATE:e} to below 1")]
    ErrorRate,
    #[error("capacity must be an integer from 1 to {MAX_CAPACITY}")]
    Capacity,
    #[error("expansion must be an integer from 0 to {MAX_EXPANSION}")]
    Expansion,

    /// RedisBloom's words, which programs test for.
    #[error("non scaling filter is full")]
    Full,
    #[error("filter is full: it has {MAX_LAYERS} layers; rebuild it with a larger capacity")]
    TooManyLayers,
    #[error("the filter would take {bytes} bytes, over cacheguard.max-filter-bytes ({limit})")]
    TooBig { bytes: u64, limit: u64 },
    #[error("the filter needs {bytes} more bytes, and maxmemory or the system leaves no room")]
    NoMemory { bytes: u64 },

    #[error("that build is not under way: it was replaced, abandoned or lost; start again")]
    WrongBuild,
    #[error("the filter lacks ids: it refused an add, or was dumped half-loaded; rebuild it")]
    Lossy,
    #[error("the filter is half-loaded: {bytes} bytes of its dump have not arrived")]
    HalfLoaded { bytes: u64 },
    #[error("the filter holds {held} ids where {expected} were expected (see EXPECT)")]
    TooFew { held: u64, expected: u64 },

    #[error("received bad data: {0}")]
    BadData(&'static str),
    #[error("this RedisBloom filter uses the old 32-bit hash, which is not supported")]
    OldHash,
    #[error("filter format version {0} is not supported by this build")]
    Version(u64),
    #[error("that iterator is from the dump of another filter, or the filter was replaced since")]
    OtherDump,

    #[error("the text is over {} MiB: send it in pieces", MAX_TEXT_BYTES >> 20)]
    TextTooLong,
    #[error("the text is neither UTF-8 nor UTF-16 with a byte-order mark")]
    Undecodable,
    #[error("the text has a NUL character: save it as UTF-8, or as UTF-16 with a byte-order mark")]
    NulInText,
}

impl Error {
    pub fn is_lack_of_memory(self) -> bool {
        matches!(self, Self::NoMemory { .. })
    }
}
