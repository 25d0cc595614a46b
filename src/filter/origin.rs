//! What a generation remembers of having been RedisBloom's.

use super::Error;
use super::wire::narrow;

const HASH_IS_64_BIT: u32 = 4;
pub const NON_SCALING: u32 = 8;
const KNOWN_OPTIONS: u32 = 15;

/// Two fields of an imported filter as they came, so that it can be saved alike. Else zeros.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub options: u32,
    pub expansion: u32,
}

impl Origin {
    pub fn new(options: u64, expansion: u64) -> Result<Self, Error> {
        Ok(Self {
            options: narrow(options)?,
            expansion: narrow(expansion)?,
        })
    }

    pub fn validate(self) -> Result<(), Error> {
        if self.options & !KNOWN_OPTIONS != 0 {
            Err(Error::BadData("unknown options"))
        } else if self.options & HASH_IS_64_BIT == 0 {
            Err(Error::OldHash)
        } else {
            Ok(())
        }
    }
}
