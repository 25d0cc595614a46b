//! The state that is local to a node, and the commands' effects on it.
//!
//! The engine's parts each keep their own tables; the files here carry a command across them. Every
//! operation first catches up with the clock, and ends by settling: it reviews the flights that
//! changed and hands out every lease that has become possible. What the server is to do about that
//! waits in [`News`].

mod guarding;
mod inspect;
mod invalidate;
mod lease;
mod lifecycle;
mod obstacle;
mod screen;
mod sharing;
mod store;
mod upkeep;
mod visit;
mod waiting;

use ahash::RandomState;

pub use inspect::{Explanation, RunningLoad};
pub(super) use screen::{Step, Want};
pub(super) use store::Written;
pub(super) use visit::Facts;

use super::admission::Admission;
use super::agenda::Agenda;
use super::checks::Checks;
use super::cooldown::Cooldowns;
use super::feeds::Feeds;
use super::flights::Flights;
use super::guard::Guards;
use super::key::OwnedKey;
use super::loads::Loads;
use super::memory::Memory;
use super::nulls::NullLists;
use super::reply::Answer;
use super::request::BatchId;
use super::slots::Slots;
use super::stamps::Stamps;
use super::stats::Stats;
use super::time::Millis;
use super::token::Tokens;
use super::waiters::Waiters;
use super::watch::FilterWatch;

pub struct Engine {
    guards: Guards,
    memory: Memory,

    flights: Flights,
    loads: Loads,
    waiters: Waiters,
    admission: Admission,
    cooldowns: Cooldowns,
    agenda: Agenda,

    stamps: Stamps,
    feeds: Feeds,
    checks: Checks,
    watch: FilterWatch,
    nulls: NullLists,
    stats: Stats,

    /// `None` outside a cluster.
    slots: Option<Slots>,
    is_behind: bool,
    next_slot_to_touch: u16,

    tokens: Tokens,
    rng: fastrand::Rng,
    hasher: RandomState,
    outbox: Outbox,
}

#[derive(Default)]
struct Outbox {
    has_news: bool,
    answers: Vec<Answer>,
    /// Keys whose entry was kept for a flight that no longer needs it.
    to_revisit: Vec<OwnedKey>,
}

/// What the server is to do for the engine.
pub struct News {
    /// The ends of blocked calls.
    pub answers: Vec<Answer>,
    /// When to call [`Engine::wake`]; `None` on an idle server.
    pub wake_at: Option<Millis>,
}

impl Engine {
    pub fn new(seed: u64, now: Millis) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let hasher = RandomState::with_seeds(rng.u64(..), rng.u64(..), rng.u64(..), rng.u64(..));
        Self {
            guards: Guards::default(),
            memory: Memory::default(),
            flights: Flights::default(),
            loads: Loads::new(&hasher),
            waiters: Waiters::default(),
            admission: Admission::new(&hasher),
            cooldowns: Cooldowns::default(),
            agenda: Agenda::default(),
            stamps: Stamps::new(hasher.clone(), now),
            feeds: Feeds::default(),
            checks: Checks::default(),
            watch: FilterWatch::default(),
            nulls: NullLists::default(),
            stats: Stats::default(),
            slots: None,
            is_behind: false,
            next_slot_to_touch: 0,
            tokens: Tokens::new(rng.u64(..)),
            rng,
            hasher,
            outbox: Outbox::default(),
        }
    }

    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    /// For the `BATCH` of this name, or without one for a call that is a batch of its own.
    pub fn batch_id(&mut self, name: Option<&[u8]>) -> BatchId {
        match name {
            Some(name) => self.hasher.hash_one(name),
            None => self.tokens.issue(),
        }
    }

    /// A hit has no news, and so costs the server nothing more.
    #[inline]
    pub fn take_news(&mut self) -> Option<News> {
        std::mem::take(&mut self.outbox.has_news).then(|| News {
            answers: std::mem::take(&mut self.outbox.answers),
            wake_at: match self.flights.any_to_review() || !self.outbox.to_revisit.is_empty() {
                true => Some(0),
                false => self.agenda.next_due(),
            },
        })
    }

    /// For the simulation. A release build checks nothing.
    pub fn check_invariants(&self) {
        self.flights.check_invariants();
        self.loads.check_invariants();
        self.waiters.check_invariants();
        let running = || self.loads.iter().filter(|(_, load)| load.seat().is_some());
        self.admission.check_invariants(running().count());
        let mut waiters = 0;
        for (id, flight) in self.flights.iter() {
            let tokens = self.loads.iter().filter(|(_, load)| load.flight == id);
            debug_assert_eq!(tokens.count(), flight.tokens as usize);
            let running = running().filter(|(_, load)| load.flight == id);
            debug_assert_eq!(running.count(), flight.running as usize);
            debug_assert_eq!(self.guards.find(flight.key.key().name).guard, flight.guard);
            waiters += flight.waiters.len() as u64;
        }
        debug_assert_eq!(waiters, self.waiters.len());
    }
}
