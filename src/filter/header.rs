//! Our header: everything about a filter but its bits, and nothing that is local to a node.

use super::blocked::Blocked;
use super::bounds::MAX_LAYERS;
use super::generation::{Generation, MAX_GAPS};
use super::layer::{Layer, Layout};
use super::lifecycle::{Build, Epoch};
use super::origin::Origin;
use super::redisbloom;
use super::wire::{Reader, list, put};
use super::{Error, ErrorRate, Expansion, Filter, Limits};

/// As the item count that opens RedisBloom's header, this would be impossible.
pub const MAGIC: &[u8] = b"cgfilter";
const VERSION: u8 = 1;

impl Filter {
    pub fn header(&self) -> Vec<u8> {
        let mut out = opening(self.sealed_under.is_some(), self.build.is_some());
        put_generation(&mut out, &self.current, Gaps::Listed);
        if let Some(build) = &self.build {
            put!(out, build.id);
            put_generation(&mut out, &build.generation, Gaps::Listed);
        }
        out
    }

    /// The header of the current generation alone.
    pub(super) fn dump_header(&self) -> Vec<u8> {
        let sealed = self.sealed_under.is_some() && self.current.gaps.is_empty();
        let mut out = opening(sealed, false);
        put_generation(&mut out, &self.current, Gaps::Lost);
        out
    }

    /// The filter that `header` describes, with no bit set. If it was sealed, it is suspect.
    pub fn from_header(header: &[u8], limits: &Limits) -> Result<Self, Error> {
        Self::plan(header)?.allocated(limits)
    }

    pub(super) fn plan(header: &[u8]) -> Result<Self, Error> {
        let fields = header
            .strip_prefix(MAGIC)
            .ok_or(Error::BadData("not a filter's header"))?;
        let mut reader = Reader(fields);
        match reader.u8()? {
            VERSION => {}
            other => return Err(Error::Version(other.into())),
        }
        let (sealed, building) = (reader.flag()?, reader.flag()?);
        let mut filter = Self::open(read_generation(&mut reader)?);
        if sealed && filter.current.lossy {
            return Err(Error::BadData("a filter that lacks ids is marked complete"));
        }
        filter.sealed_under = sealed.then_some(Epoch::Elsewhere);
        if building {
            let id = Some(reader.u64()?).filter(|&id| id <= Self::MAX_BUILD_ID);
            filter.build = Some(Box::new(Build {
                id: id.ok_or(Error::BadData("the build id is out of range"))?,
                begun_under: Epoch::Elsewhere,
                generation: read_generation(&mut reader)?,
            }));
        }
        reader.finish()?;
        Ok(filter)
    }
}

/// How to write a half-loaded generation.
#[derive(PartialEq)]
enum Gaps {
    Listed,
    /// A dump delivers zeros for them, so what it loads into must never be sealed.
    Lost,
}

fn opening(sealed: bool, building: bool) -> Vec<u8> {
    [MAGIC, &[VERSION, sealed.into(), building.into()]].concat()
}

fn put_generation(out: &mut Vec<u8>, generation: &Generation, gaps: Gaps) {
    let Generation {
        seed,
        rate,
        expansion,
        origin,
        layers,
        ..
    } = generation;
    let (lossy, gaps) = match gaps {
        Gaps::Listed => (generation.lossy, &*generation.gaps),
        Gaps::Lost => (generation.lossy || !generation.gaps.is_empty(), &[][..]),
    };
    put!(
        out,
        seed,
        rate.get(),
        u32::from(expansion.get()),
        u8::from(lossy)
    );
    put!(out, origin.options, origin.expansion, layers.len() as u32);
    for layer in layers {
        put!(out, u8::from(layer.classic().is_some()));
        match layer.layout {
            Layout::Blocked(layout) => put!(
                out,
                layer.capacity,
                layer.items,
                layout.blocks,
                layout.rounds
            ),
            Layout::Classic(layout) => redisbloom::put_layer(out, layer, layout),
        }
    }
    put!(out, gaps.len() as u32);
    for gap in gaps {
        put!(out, gap.start, gap.end);
    }
}

fn read_generation(reader: &mut Reader) -> Result<Generation, Error> {
    let generation = Generation {
        seed: reader.u64()?,
        rate: ErrorRate::new(reader.f64()?)?,
        expansion: Expansion::new(reader.u32()?.into())?,
        lossy: reader.flag()?,
        origin: Origin {
            options: reader.u32()?,
            expansion: reader.u32()?,
        },
        layers: list(reader.u32()?.into(), MAX_LAYERS, || read_layer(reader))?,
        gaps: list(reader.u32()?.into(), MAX_GAPS, || {
            Ok(reader.u64()?..reader.u64()?)
        })?,
    };
    generation.validate()?;
    Ok(generation)
}

fn read_layer(reader: &mut Reader) -> Result<Layer, Error> {
    if reader.flag()? {
        return redisbloom::read_layer(reader);
    }
    let (capacity, items) = (reader.u64()?, reader.u64()?);
    let layout = Blocked {
        blocks: reader.u64()?,
        rounds: reader.u8()?,
    };
    Ok(Layer::planned(Layout::Blocked(layout), capacity, items))
}
