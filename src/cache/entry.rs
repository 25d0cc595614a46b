//! What a key stores: a value, a null marker or nothing, with absolute deadlines.
//!
//! Snapshots, dumps, the AOF and the replication stream all carry the same header, and then the
//! value's bytes:
//!
//! | bytes | field |
//! |---|---|
//! | 1 | format version |
//! | 1 | kind: 0 empty, 1 null marker, 2 value |
//! | 3 × 6 | `refresh_at`, `fresh_until`, `stale_until`: little-endian Unix milliseconds |

use super::time::Millis;

pub const FORMAT_VERSION: u8 = 1;
const INSTANT_BYTES: usize = 6;
pub const HEADER_BYTES: usize = 2 + 3 * INSTANT_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Keeps the key in existence during a load, so that `DEL` has something to act on.
    Empty = 0,
    Null = 1,
    Value = 2,
}

impl Kind {
    /// A code that no kind has gives `Empty`.
    #[inline]
    pub fn from_code(code: u8) -> Self {
        match code {
            2 => Self::Value,
            1 => Self::Null,
            _ => Self::Empty,
        }
    }
}

/// Always `refresh_at <= fresh_until <= stale_until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Life {
    pub refresh_at: Millis,
    pub fresh_until: Millis,
    pub stale_until: Millis,
}

impl Life {
    /// Fresh to the end, with no early refresh and no stale window.
    pub fn until(end: Millis) -> Self {
        Self {
            refresh_at: end,
            fresh_until: end,
            stale_until: end,
        }
    }

    pub fn ending_by(self, end: Millis) -> Self {
        Self {
            refresh_at: self.refresh_at.min(end),
            fresh_until: self.fresh_until.min(end),
            stale_until: self.stale_until.min(end),
        }
    }

    /// Fresh on no clock, so that a replica whose clock lags agrees.
    pub fn stale_at_most_until(self, end: Millis) -> Self {
        Self {
            stale_until: self.stale_until.min(end),
            ..Self::default()
        }
    }
}

/// What a key amounts to at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Fresh,
    /// Fresh, but close enough to its end that one reader should reload it.
    Early,
    Stale,
    Null,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub life: Life,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormatError {
    #[error("the entry has format version {0}, and this build reads version {FORMAT_VERSION}")]
    Version(u8),
    #[error("the entry is damaged")]
    Damaged,
}

impl Header {
    pub fn empty() -> Self {
        Self {
            kind: Kind::Empty,
            life: Life::default(),
        }
    }

    #[inline]
    pub fn state(&self, now: Millis) -> State {
        match self.kind {
            Kind::Value if now < self.life.refresh_at => State::Fresh,
            Kind::Value if now < self.life.fresh_until => State::Early,
            Kind::Value if now < self.life.stale_until => State::Stale,
            Kind::Null if now < self.life.fresh_until => State::Null,
            _ => State::Nothing,
        }
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..2].copy_from_slice(&[FORMAT_VERSION, self.kind as u8]);
        let life = self.life;
        let instants = [life.refresh_at, life.fresh_until, life.stale_until];
        for (field, instant) in bytes[2..].chunks_exact_mut(INSTANT_BYTES).zip(instants) {
            field.copy_from_slice(&instant.to_le_bytes()[..INSTANT_BYTES]);
        }
        bytes
    }

    /// The one check for an entry that comes from outside, by whatever way.
    pub fn decode(bytes: &[u8], value: &[u8]) -> Result<Self, FormatError> {
        if let Some(&version) = bytes.first().filter(|&&v| v != FORMAT_VERSION) {
            return Err(FormatError::Version(version));
        }
        if bytes.len() != HEADER_BYTES {
            return Err(FormatError::Damaged);
        }
        let instant = |index: usize| {
            let field = &bytes[2 + index * INSTANT_BYTES..][..INSTANT_BYTES];
            field
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | Millis::from(byte))
        };
        let life = Life {
            refresh_at: instant(0),
            fresh_until: instant(1),
            stale_until: instant(2),
        };
        let kind = Kind::from_code(bytes[1]);
        let header = Self { kind, life };
        let fits_kind = match header.kind {
            Kind::Empty => value.is_empty() && life == Life::default(),
            Kind::Null => value.is_empty() && life == Life::until(life.fresh_until),
            Kind::Value => [life.refresh_at, life.fresh_until, life.stale_until].is_sorted(),
        };
        let sound = fits_kind && header.encode() == bytes && u32::try_from(value.len()).is_ok();
        sound.then_some(header).ok_or(FormatError::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: Header = Header {
        kind: Kind::Value,
        life: Life {
            refresh_at: 0x10,
            fresh_until: 0x0201,
            stale_until: 0x0605_0403_0201,
        },
    };

    #[test]
    fn the_stored_header_never_changes() {
        let stored = [1, 2, 16, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6];
        assert_eq!(VALUE.encode(), stored);
        assert_eq!(Header::decode(&stored, b"tea"), Ok(VALUE));
    }

    #[test]
    fn a_value_ages_through_each_state() {
        let states = [0xf, 0x10, 0x0201, VALUE.life.stale_until].map(|now| VALUE.state(now));
        let expected = [State::Fresh, State::Early, State::Stale, State::Nothing];
        assert_eq!(states, expected);
    }

    #[test]
    fn a_header_that_no_build_wrote_is_refused() {
        let changed = |index: usize, byte| {
            let mut bytes = VALUE.encode();
            bytes[index] = byte;
            Header::decode(&bytes, b"")
        };
        assert_eq!(changed(0, 2), Err(FormatError::Version(2)));
        assert_eq!(changed(1, 3), Err(FormatError::Damaged));
        assert_eq!(changed(7, 1), Err(FormatError::Damaged));
        let empty = Header::empty().encode();
        assert_eq!(Header::decode(&empty, b"x"), Err(FormatError::Damaged));
    }
}
