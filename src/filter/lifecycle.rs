//! A filter's life: made, rebuilt beside itself, declared complete.

use super::blocked::WORDS;
use super::generation::Generation;
use super::layer::Layout;
use super::{Capacity, Error, ErrorRate, Expansion, Limits, Relocate, Spec};

pub struct Filter {
    pub(super) current: Generation,
    pub(super) build: Option<Box<Build>>,
    /// `None` while it is open.
    pub(super) sealed_under: Option<Epoch>,
}

/// The generation that is being built.
pub(super) struct Build {
    pub id: u64,
    pub begun_under: Epoch,
    pub generation: Generation,
}

/// A point in a node's count of the events that a filter could miss.
pub type Moment = u64;

/// The present moment, and the earliest from which a filter's key has had every add.
#[derive(Clone, Copy)]
pub struct Trust {
    pub since: Moment,
    pub now: Moment,
}

/// When a generation was last known to lack nothing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Epoch {
    Here(Moment),
    /// Before the filter came to its key: from a snapshot, a dump, another node or another key.
    Elsewhere,
}

/// What a filter's "no" is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Nothing: nobody has said that it is complete.
    Open,
    /// It holds every id.
    Sealed,
    /// It held every id, but may have lost the latest.
    Suspect,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Sealed => "sealed",
            Self::Suspect => "suspect",
        }
    }
}

pub struct LayerInfo {
    pub bytes: u64,
    pub probes: u64,
    pub hash_bits: u8,
    pub capacity: u64,
    pub items: u64,
    /// When it is full.
    pub rate: f64,
}

impl Filter {
    pub const MAX_BUILD_ID: u64 = (1 << 52) - 1;

    pub fn new(spec: Spec, seed: u64, limits: &Limits) -> Result<Self, Error> {
        Self::open(Generation::planned(spec, seed)).allocated(limits)
    }

    pub(super) fn open(current: Generation) -> Self {
        Self {
            current,
            build: None,
            sealed_under: None,
        }
    }

    /// Takes the memory of a planned filter, if the limits allow all of it.
    pub(super) fn allocated(mut self, limits: &Limits) -> Result<Self, Error> {
        limits.admit(0, self.memory())?;
        self.generations_mut().try_for_each(Generation::allocate)?;
        Ok(self)
    }

    pub(super) fn generations(&self) -> impl Iterator<Item = &Generation> {
        let next = self.build.iter().map(|build| &build.generation);
        [&self.current].into_iter().chain(next)
    }

    pub(super) fn generations_mut(&mut self) -> impl Iterator<Item = &mut Generation> {
        let next = self.build.iter_mut().map(|build| &mut build.generation);
        [&mut self.current].into_iter().chain(next)
    }

    /// Its key has had every add from `fed_since` on.
    #[inline]
    pub fn state(&self, fed_since: Moment) -> State {
        match self.sealed_under {
            Some(_) if !self.current.gaps.is_empty() => State::Open,
            Some(Epoch::Here(sealed)) if sealed >= fed_since => State::Sealed,
            Some(_) => State::Suspect,
            None => State::Open,
        }
    }

    /// What a rebuild makes unless told otherwise: room for twice the items, at the same rate.
    pub fn successor(&self, least: Capacity) -> Spec {
        let Generation {
            rate, expansion, ..
        } = self.current;
        Spec {
            rate,
            capacity: least.at_least(2 * self.items()),
            expansion: if expansion.scales() {
                expansion
            } else {
                Expansion::DEFAULT
            },
        }
    }

    /// Starts an empty next generation in place of any unfinished one.
    pub fn rebuild(
        &mut self,
        spec: Spec,
        seed: u64,
        id: u64,
        now: Moment,
        limits: &Limits,
    ) -> Result<(), Error> {
        let mut generation = Generation::planned(spec, seed);
        limits.admit(self.current.memory(), generation.memory())?;
        generation.allocate()?;
        let begun_under = Epoch::Here(now);
        self.abandon_build();
        self.build = Some(Box::new(Build {
            id,
            begun_under,
            generation,
        }));
        Ok(())
    }

    /// Declares the filter complete, first swapping in the generation of `build` if one is named.
    pub fn seal(
        &mut self,
        build: Option<u64>,
        expect: Option<u64>,
        now: Moment,
    ) -> Result<(), Error> {
        let Some(id) = build else {
            check_complete(&self.current, expect.unwrap_or(1))?;
            self.sealed_under = Some(Epoch::Here(now));
            return Ok(());
        };
        let next = self.build.as_ref().filter(|build| build.id == id);
        let expected = expect.unwrap_or(self.items().div_ceil(2).max(1));
        check_complete(&next.ok_or(Error::WrongBuild)?.generation, expected)?;
        if let Some(build) = self.build.take() {
            discard(std::mem::replace(&mut self.current, build.generation));
            self.sealed_under = Some(build.begun_under);
        }
        Ok(())
    }

    /// Wherever the filter goes, it has missed the adds that came there before it.
    pub fn leave_key(&mut self) {
        let begun = self.build.iter_mut().map(|build| &mut build.begun_under);
        begun
            .chain(&mut self.sealed_under)
            .for_each(|epoch| *epoch = Epoch::Elsewhere);
    }

    /// Opens the filter and abandons any rebuild. Returns whether that changed anything.
    pub fn unseal(&mut self) -> bool {
        self.sealed_under.take().is_some() | self.abandon_build()
    }

    /// Returns whether there was one.
    fn abandon_build(&mut self) -> bool {
        let build = self.build.take();
        build.map(|build| discard(build.generation)).is_some()
    }

    pub fn items(&self) -> u64 {
        self.current.items()
    }

    pub fn capacity(&self) -> u64 {
        self.current.layers.iter().map(|layer| layer.capacity).sum()
    }

    pub fn error_rate(&self) -> ErrorRate {
        self.current.rate
    }

    /// The error rate to expect with the items that it holds now.
    pub fn estimated_error(&self) -> f64 {
        self.current.estimated_rate()
    }

    pub fn expansion(&self) -> Expansion {
        self.current.expansion
    }

    /// The id of the build under way, and how many items it holds.
    pub fn build(&self) -> Option<(u64, u64)> {
        self.build
            .as_ref()
            .map(|build| (build.id, build.generation.items()))
    }

    /// Of the current generation and of the next.
    pub fn layer_counts(&self) -> [usize; 2] {
        let next = self
            .build
            .as_ref()
            .map_or(0, |build| build.generation.layers.len());
        [self.current.layers.len(), next]
    }

    pub fn layers(&self) -> impl ExactSizeIterator<Item = LayerInfo> {
        self.current.layers.iter().map(|layer| {
            let (probes, rate) = match layer.layout {
                Layout::Classic(layout) => (layout.probes.into(), layout.rate),
                Layout::Blocked(layout) => (
                    u64::from(layout.rounds) * WORDS as u64,
                    layer.expected_rate(layer.capacity),
                ),
            };
            LayerInfo {
                bytes: layer.bytes(),
                probes,
                hash_bits: if layer.classic().is_some() { 64 } else { 128 },
                capacity: layer.capacity,
                items: layer.items,
                rate,
            }
        })
    }

    /// The bytes that both generations take.
    pub fn memory(&self) -> u64 {
        self.generations()
            .map(Generation::memory)
            .fold(0, u64::saturating_add)
    }

    /// The copy of a sealed filter is suspect.
    pub fn try_clone(&self, limits: &Limits) -> Result<Self, Error> {
        let mut copy = Self::from_header(&self.header(), limits)?;
        for (copy, layer) in copy.all_layers_mut().zip(self.all_layers()) {
            copy.bits.merge(0, layer.bits.bytes());
        }
        Ok(copy)
    }

    /// Moves the filter out, leaving one that is only fit to be dropped.
    pub fn take(&mut self) -> Self {
        let mut hollow = Generation::planned(Spec::DEFAULT, 0);
        hollow.layers = Box::default();
        std::mem::replace(self, Self::open(hollow))
    }

    pub fn relocate(&mut self, mover: &mut impl Relocate) {
        self.build = self.build.take().map(|build| mover.one(build));
        self.generations_mut()
            .for_each(|generation| generation.relocate(mover));
    }
}

/// Giving memory back to the system takes 10 ms for 100 MB, so a thread does it for a large one.
fn discard(generation: Generation) {
    const LARGE_BYTES: u64 = 16 << 20;
    if generation.memory() >= LARGE_BYTES {
        // If no thread can start, the generation is dropped here.
        let _ = std::thread::Builder::new().spawn(move || drop(generation));
    }
}

fn check_complete(generation: &Generation, expected: u64) -> Result<(), Error> {
    if generation.lossy {
        return Err(Error::Lossy);
    }
    let bytes = generation.gaps.iter().map(|gap| gap.end - gap.start).sum();
    if bytes > 0 {
        return Err(Error::HalfLoaded { bytes });
    }
    // An id that was falsely present when it came was not counted: allow for the error rate,
    // and for four deviations of bad luck.
    let held = generation.items();
    let luck = 4.0 * (held as f64 * generation.estimated_rate()).sqrt();
    let uncounted = (expected as f64 * generation.rate.get() + luck) as u64;
    if held.saturating_add(uncounted) < expected {
        return Err(Error::TooFew { held, expected });
    }
    Ok(())
}
