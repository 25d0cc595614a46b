//! RedisBloom's two encodings: the header of its dumps, and its value in a snapshot.

use super::bits::Bits;
use super::bounds::MAX_LAYERS;
use super::classic::Classic;
use super::generation::Generation;
use super::layer::{Layer, Layout};
use super::origin::{NON_SCALING, Origin};
use super::wire::{Reader, list, narrow, put};
use super::{Error, ErrorRate, Expansion, Field, Filter, Limits, Source};

impl Origin {
    fn generation(self, items: u64, layers: Box<[Layer]>) -> Result<Generation, Error> {
        let expansion = match self.options & NON_SCALING {
            0 => Expansion::new(u64::from(self.expansion).min(Expansion::MAX))?,
            _ => Expansion::NONE,
        };
        let mut generation = Generation {
            // Every node that imports it must choose the same.
            seed: 0,
            rate: ErrorRate::DEFAULT,
            expansion,
            lossy: false,
            origin: self,
            layers,
            gaps: Box::default(),
        };
        generation.validate()?;
        if generation.items() != items {
            return Err(Error::BadData("the item counts disagree"));
        }
        if let Some(first) = generation.layers[0].classic() {
            // The first layer of a scaling filter has half the rate that was asked.
            generation.rate =
                ErrorRate::nearest(first.rate * if expansion.scales() { 2.0 } else { 1.0 });
        }
        Ok(generation)
    }
}

pub fn put_layer(out: &mut Vec<u8>, layer: &Layer, layout: Classic) {
    put!(
        out,
        layout.bytes,
        layout.bits,
        layer.items,
        layout.rate,
        layout.bits_per_item
    );
    put!(
        out,
        u32::from(layout.probes),
        layer.capacity,
        layout.log2_bits
    );
}

pub fn read_layer(reader: &mut Reader) -> Result<Layer, Error> {
    let (bytes, bits, items) = (reader.u64()?, reader.u64()?, reader.u64()?);
    let (rate, bits_per_item) = (reader.f64()?, reader.f64()?);
    let (probes, capacity, log2_bits) =
        (narrow(reader.u32()?.into())?, reader.u64()?, reader.u8()?);
    let layout = Classic {
        bytes,
        bits,
        log2_bits,
        probes,
        rate,
        bits_per_item,
    };
    Ok(Layer::planned(Layout::Classic(layout), capacity, items))
}

pub fn plan(header: &[u8]) -> Result<Generation, Error> {
    let mut reader = Reader(header);
    let (items, count) = (reader.u64()?, reader.u32()?);
    let (options, expansion) = (reader.u32()?, reader.u32()?);
    let layers = list(count.into(), MAX_LAYERS, || read_layer(&mut reader))?;
    reader.finish()?;
    Origin::new(options.into(), expansion.into())?.generation(items, layers)
}

pub fn load(source: &mut impl Source, limits: &Limits) -> Result<Filter, Error> {
    let (items, count) = (source.unsigned()?, source.unsigned()?);
    let origin = Origin::new(source.unsigned()?, source.unsigned()?)?;
    let mut held = size_of::<Generation>() as u64;
    let layers = list(count, MAX_LAYERS, || {
        let layer = load_layer(source, held, limits)?;
        held += layer.memory();
        Ok(layer)
    })?;
    Ok(Filter::open(origin.generation(items, layers)?))
}

fn load_layer(source: &mut impl Source, held: u64, limits: &Limits) -> Result<Layer, Error> {
    let (capacity, rate, probes) = (
        source.unsigned()?,
        source.double()?,
        narrow(source.unsigned()?)?,
    );
    let (bits_per_item, bits, log2_bits) = (
        source.double()?,
        source.unsigned()?,
        narrow(source.unsigned()?)?,
    );
    limits.admit(held, bits / 8 + size_of::<Layer>() as u64)?;
    let data = source.bytes()?;
    let layout = Classic {
        bytes: data.len() as u64,
        bits,
        log2_bits,
        probes,
        rate,
        bits_per_item,
    };
    let mut layer = Layer::planned(Layout::Classic(layout), capacity, source.unsigned()?);
    layer.bits = Bits::adopt(data);
    // Checked at once, since the limits were asked about `bits` and not about the data's length.
    layer
        .is_valid()
        .then_some(layer)
        .ok_or(Error::BadData("a layer is impossible"))
}

impl Filter {
    fn imported_layers(&self) -> impl Iterator<Item = (&Layer, Classic)> {
        self.current
            .layers
            .iter()
            .map_while(|layer| Some((layer, layer.classic()?)))
    }

    /// The header of a dump that RedisBloom could load, if that would lose nothing.
    pub(super) fn redisbloom_header(&self) -> Option<Vec<u8>> {
        let Generation {
            lossy,
            origin,
            layers,
            gaps,
            seed,
            ..
        } = &self.current;
        let plain = *seed == 0 && !lossy && gaps.is_empty() && self.sealed_under.is_none();
        (plain && self.imported_layers().count() == layers.len()).then(|| {
            let mut out = Vec::new();
            put!(
                out,
                self.items(),
                layers.len() as u32,
                origin.options,
                origin.expansion
            );
            for (layer, layout) in self.imported_layers() {
                put_layer(&mut out, layer, layout);
            }
            out
        })
    }

    /// Only for a filter that was loaded in this form and has not changed since.
    pub(super) fn save_as_redisbloom(&self, put: &mut impl FnMut(Field)) {
        use Field::{Bytes, Double, Unsigned};
        let Origin { options, expansion } = self.current.origin;
        let count = self.imported_layers().count() as u64;
        for field in [self.items(), count, options.into(), expansion.into()] {
            put(Unsigned(field));
        }
        for (layer, layout) in self.imported_layers() {
            put(Unsigned(layer.capacity));
            put(Double(layout.rate));
            put(Unsigned(layout.probes.into()));
            put(Double(layout.bits_per_item));
            put(Unsigned(layout.bits));
            put(Unsigned(layout.log2_bits.into()));
            put(Bytes(layer.bits.bytes()));
            put(Unsigned(layer.items));
        }
    }
}
