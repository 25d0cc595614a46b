//! What a key stores: a value, a null marker or nothing, with absolute deadlines and perhaps tags.
//!
//! Snapshots, dumps, the AOF and the replication stream all carry the same head, and then the
//! value's bytes:
//!
//! | bytes | field |
//! |---|---|
//! | 1 | format version: 1, or 2 if there are tags |
//! | 1 | kind: 0 empty, 1 null marker, 2 value |
//! | 3 × 6 | `refresh_at`, `fresh_until`, `stale_until`: little-endian Unix milliseconds |
//! | 6 each | the hashes of its tags |

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::time::Millis;

const FORMAT_VERSION: u8 = 2;
const INSTANT_BYTES: usize = 6;
const HEADER_BYTES: usize = 2 + 3 * INSTANT_BYTES;
pub const MAX_TAGS: usize = 1000;

/// A tag's hash. Two tags that share one only invalidate each other's entries.
pub type Tag = [u8; 6];
pub type Tags<'a> = &'a [Tag];

pub fn tag(name: &[u8]) -> Tag {
    narrow(xxh3_64(name))
}

/// An entry's place among this node's group invalidations: those with a higher stamp apply to it.
pub type Stamp = u64;

/// The stamp of an entry that comes from another key or node: older than every invalidation.
pub const ARRIVED: Stamp = 0;

/// The low 48 bits, which are enough for an instant, a stamp or a hash.
#[inline]
pub fn narrow(number: u64) -> [u8; 6] {
    let [bytes @ .., _, _] = number.to_le_bytes();
    bytes
}

#[inline]
pub fn widen([a, b, c, d, e, f]: [u8; 6]) -> u64 {
    u64::from_le_bytes([a, b, c, d, e, f, 0, 0])
}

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
    #[error("the entry has format version {0}, and this build reads up to {FORMAT_VERSION}")]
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

    /// After an invalidation that lets an old value be served until `end`, which may be 0.
    pub fn invalidated(self, end: Millis) -> Self {
        match self.kind {
            Kind::Value if end > 0 => Self {
                life: self.life.stale_at_most_until(end),
                ..self
            },
            _ => Self::empty(),
        }
    }
}

/// All that is stored of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub header: Header,
    pub tags: Tags<'a>,
    pub value: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn empty() -> Self {
        Self {
            header: Header::empty(),
            tags: &[],
            value: &[],
        }
    }

    pub fn with_header(self, header: Header) -> Self {
        match header.kind {
            Kind::Empty => Self::empty(),
            _ => Self { header, ..self },
        }
    }

    /// Everything but the value.
    pub fn head(&self) -> SmallVec<[u8; 128]> {
        let Header { kind, life } = self.header;
        let version = if self.tags.is_empty() { 1 } else { 2 };
        let mut header = [0; HEADER_BYTES];
        header[..2].copy_from_slice(&[version, kind as u8]);
        let instants = [life.refresh_at, life.fresh_until, life.stale_until].map(narrow);
        header[2..].copy_from_slice(instants.as_flattened());
        let mut head = SmallVec::from_slice(&header);
        if !self.tags.is_empty() {
            head.extend_from_slice(self.tags.as_flattened());
        }
        head
    }

    /// The one check for an entry that comes from outside, by whatever way.
    pub fn decode(head: &'a [u8], value: &'a [u8]) -> Result<Self, FormatError> {
        let (kind, fields) = match head {
            [1..=FORMAT_VERSION, kind, fields @ ..] => (Kind::from_code(*kind), fields),
            [version, _, ..] => return Err(FormatError::Version(*version)),
            _ => return Err(FormatError::Damaged),
        };
        let Some((instants, tags)) = fields.as_chunks().0.split_first_chunk() else {
            return Err(FormatError::Damaged);
        };
        let [refresh_at, fresh_until, stale_until] = instants.map(widen);
        let life = Life {
            refresh_at,
            fresh_until,
            stale_until,
        };
        let entry = Self {
            header: Header { kind, life },
            tags,
            value,
        };
        let fits_kind = match kind {
            Kind::Empty => entry == Self::empty(),
            Kind::Null => value.is_empty() && life == Life::until(fresh_until),
            Kind::Value => [refresh_at, fresh_until, stale_until].is_sorted(),
        };
        let fits_limits = tags.len() <= MAX_TAGS && u32::try_from(value.len()).is_ok();
        let sound = fits_kind && fits_limits && *entry.head() == *head;
        sound.then_some(entry).ok_or(FormatError::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: Entry = Entry {
        header: Header {
            kind: Kind::Value,
            life: Life {
                refresh_at: 0x10,
                fresh_until: 0x0201,
                stale_until: 0x0605_0403_0201,
            },
        },
        tags: &[],
        value: b"tea",
    };

    #[test]
    fn the_stored_head_never_changes() {
        let mut stored = vec![1, 2, 16, 0, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6];
        assert_eq!(*VALUE.head(), *stored);
        assert_eq!(Entry::decode(&stored, b"tea"), Ok(VALUE));

        let tags = &[tag(b"")];
        let tagged = Entry { tags, ..VALUE };
        stored[0] = 2;
        stored.extend([0xc2, 0x94, 0xd3, 0x38, 0x05, 0x80]);
        assert_eq!(*tagged.head(), *stored);
        assert_eq!(Entry::decode(&stored, b"tea"), Ok(tagged));
    }

    #[test]
    fn a_value_ages_through_each_state() {
        let header = VALUE.header;
        let states = [0xf, 0x10, 0x0201, header.life.stale_until].map(|now| header.state(now));
        let expected = [State::Fresh, State::Early, State::Stale, State::Nothing];
        assert_eq!(states, expected);
    }

    #[test]
    fn a_head_that_no_build_wrote_is_refused() {
        let changed = |index: usize, byte| {
            let mut bytes = VALUE.head();
            bytes[index] = byte;
            Entry::decode(&bytes, b"").err()
        };
        assert_eq!(changed(0, 3), Some(FormatError::Version(3)));
        for (index, byte) in [(0, 2), (1, 3), (7, 1)] {
            assert_eq!(changed(index, byte), Some(FormatError::Damaged));
        }
        let empty = Entry::empty().head();
        assert_eq!(Entry::decode(&empty, b"x"), Err(FormatError::Damaged));
    }
}
