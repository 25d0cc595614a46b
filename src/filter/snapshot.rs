//! A whole filter, rebuild and all, as a snapshot or an append-only file holds it.

use super::bits::{Bits, is_zero};
use super::layer::Layer;
use super::{Error, Field, Filter, Limits, Source, redisbloom};

/// The server copies each piece as it saves it, so pieces stay small.
const PIECE_BYTES: usize = 1 << 20;

/// The data type that a filter is saved under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Ours,
    RedisBloom,
}

impl Format {
    /// The encoding version that is written, and the only one that is read.
    pub const fn version(self) -> u64 {
        match self {
            Self::Ours => 1,
            Self::RedisBloom => 4,
        }
    }
}

impl Filter {
    pub fn save(&self, format: Format, mut put: impl FnMut(Field)) {
        match format {
            Format::RedisBloom => self.save_as_redisbloom(&mut put),
            Format::Ours => {
                put(Field::Bytes(&self.header()));
                self.pieces()
                    .for_each(|(_, piece)| put(Field::Bytes(piece)));
            }
        }
    }

    pub fn load(
        format: Format,
        version: u64,
        source: &mut impl Source,
        limits: &Limits,
    ) -> Result<Self, Error> {
        if version != format.version() {
            return Err(Error::Version(version));
        } else if format == Format::RedisBloom {
            return redisbloom::load(source, limits);
        }
        let mut filter = Self::from_header(&source.bytes()?, limits)?;
        for layer in filter.all_layers_mut() {
            let mut start = 0;
            while start < layer.bytes() {
                let piece = source.bytes()?;
                let (bits, at) = locate([&mut *layer].into_iter(), start, &piece)?;
                bits.merge(at, &piece);
                start += piece.len() as u64;
            }
        }
        Ok(filter)
    }

    pub(super) fn all_layers(&self) -> impl Iterator<Item = &Layer> {
        self.generations().flat_map(|generation| &generation.layers)
    }

    pub(super) fn all_layers_mut(&mut self) -> impl Iterator<Item = &mut Layer> {
        self.generations_mut()
            .flat_map(|generation| &mut generation.layers)
    }

    /// The bits of both generations, each piece with its offset in all layers laid end to end.
    pub fn pieces(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let pieces = self
            .all_layers()
            .flat_map(|layer| layer.bits.bytes().chunks(PIECE_BYTES));
        pieces.scan(0, |end, piece| {
            *end += piece.len() as u64;
            Some((*end - piece.len() as u64, piece))
        })
    }

    /// What [`Self::merge`] must be given after [`Self::from_header`] to make this filter again.
    pub fn nonzero_pieces(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.pieces().filter(|(_, piece)| !is_zero(piece))
    }

    pub fn merge(&mut self, offset: u64, piece: &[u8]) -> Result<(), Error> {
        let (bits, at) = locate(self.all_layers_mut(), offset, piece)?;
        bits.merge(at, piece);
        Ok(())
    }
}

/// Where `piece` goes if it starts at `offset` in `layers` laid end to end. It must lie in one.
pub(super) fn locate<'a>(
    layers: impl Iterator<Item = &'a mut Layer>,
    mut offset: u64,
    piece: &[u8],
) -> Result<(&'a mut Bits, usize), Error> {
    for layer in layers {
        match offset.checked_sub(layer.bytes()) {
            Some(beyond) => offset = beyond,
            None if (1..=layer.bytes() - offset).contains(&(piece.len() as u64)) => {
                return Ok((&mut layer.bits, offset as usize));
            }
            None => break,
        }
    }
    Err(Error::BadData("the chunk does not fit the filter"))
}
