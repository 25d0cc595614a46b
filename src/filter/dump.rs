//! A filter in chunks, for `BF.SCANDUMP` and `BF.LOADCHUNK`.
//!
//! The header comes with iterator 1, and each chunk with 1 + the offset of its end, as in
//! RedisBloom. Above the offset our iterators carry a few bits of the seed: a dump that spans the
//! swap of a generation is then refused, where it would mix the bits of two filters.

use std::borrow::Cow;
use std::ops::Range;

use super::generation::{Generation, MAX_GAPS};
use super::snapshot::locate;
use super::{Error, Filter, Limits, header, redisbloom};

const CHUNK_BYTES: usize = 16 << 20;
const OFFSET_BITS: u32 = 40;
/// Keeps iterators below 2^52, which a double holds exactly.
const TAG_BITS: u32 = 12;

impl Generation {
    /// The iterator of offset 0. For an imported generation it is 1.
    fn base_iterator(&self) -> u64 {
        1 + ((self.seed % (1 << TAG_BITS)) << OFFSET_BITS)
    }

    fn offset_of(&self, iterator: u64) -> Result<u64, Error> {
        let offset = iterator.checked_sub(self.base_iterator());
        offset
            .filter(|offset| offset >> OFFSET_BITS == 0)
            .ok_or(Error::OtherDump)
    }
}

impl Filter {
    /// The iterator that comes with a dump's header.
    pub const HEADER_ITERATOR: u64 = 1;

    /// What follows `iterator` in a dump of the current generation, which starts and ends at 0.
    pub fn scan(&self, iterator: u64) -> Result<(u64, Cow<'_, [u8]>), Error> {
        let start = match iterator {
            0 => {
                let header = self
                    .redisbloom_header()
                    .unwrap_or_else(|| self.dump_header());
                return Ok((Self::HEADER_ITERATOR, header.into()));
            }
            Self::HEADER_ITERATOR => 0,
            _ => self.current.offset_of(iterator)?,
        };
        let mut offset = start;
        for layer in &self.current.layers {
            if offset < layer.bytes() {
                let rest = &layer.bits.bytes()[offset as usize..];
                let chunk = &rest[..rest.len().min(CHUNK_BYTES)];
                return Ok((
                    self.current.base_iterator() + start + chunk.len() as u64,
                    chunk.into(),
                ));
            }
            offset -= layer.bytes();
        }
        Ok((0, Cow::default()))
    }

    /// A whole dump: each chunk with its iterator, the header first.
    pub fn chunks(&self) -> impl Iterator<Item = (u64, Cow<'_, [u8]>)> {
        let after = |iterator| self.scan(iterator).ok().filter(|(next, _)| *next != 0);
        std::iter::successors(after(0), move |(iterator, _)| after(*iterator))
    }

    /// The filter that a dump's header describes, ours or RedisBloom's. It is open until every
    /// chunk has arrived.
    pub fn begin_load(header: &[u8], limits: &Limits) -> Result<Self, Error> {
        let mut filter = match header.starts_with(header::MAGIC) {
            true => Self::plan(header)?,
            false => Self::open(redisbloom::plan(header)?),
        };
        if filter.build.is_some() || !filter.current.gaps.is_empty() {
            return Err(Error::BadData("not the header of a dump"));
        }
        let everything = 0..filter.current.bytes();
        filter.current.gaps = Box::new([everything]);
        filter.allocated(limits)
    }

    /// Takes chunks in any order, and again. Returns whether that changed anything.
    pub fn load_chunk(&mut self, iterator: u64, chunk: &[u8]) -> Result<bool, Error> {
        let generation = &mut self.current;
        let end = generation.offset_of(iterator)?;
        let start = end.checked_sub(chunk.len() as u64).unwrap_or(u64::MAX);
        let (bits, at) = locate(generation.layers.iter_mut(), start, chunk)?;
        let gaps = without(&generation.gaps, start..end);
        if gaps == generation.gaps {
            let repeated = bits.covers(at, chunk);
            return repeated
                .then_some(false)
                .ok_or(Error::BadData("that part of the filter is loaded already"));
        } else if gaps.len() > MAX_GAPS {
            return Err(Error::BadData("the chunks are too scattered"));
        }
        bits.merge(at, chunk);
        generation.gaps = gaps;
        Ok(true)
    }
}

fn without(gaps: &[Range<u64>], filled: Range<u64>) -> Box<[Range<u64>]> {
    gaps.iter()
        .flat_map(|gap| {
            [
                gap.start..gap.end.min(filled.start),
                gap.start.max(filled.end)..gap.end,
            ]
        })
        .filter(|gap| !gap.is_empty())
        .collect()
}
