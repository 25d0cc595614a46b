//! The state that is local to a node, and the commands' effects on it.
//!
//! Every operation on a key takes the same steps: `begin` catches up with the clock and with what
//! happened to the key behind our back; the operation changes the key's [`Flight`]; `finish` fits
//! the key's expiry to it and hands out any lease that has become possible.

mod admission;
mod agenda;
mod events;
mod finish;
mod flight;
mod hashed;
mod inspect;
mod loads;
mod promotion;
mod read;
mod waiters;
mod write;

use ahash::RandomState;

pub use finish::Fill;
pub use inspect::Explanation;
pub use loads::Batch;
pub use read::Request;

use self::agenda::Agenda;
use self::flight::Flight;
use self::hashed::{At, PlaceMap};
use self::loads::{Connection, Load};
use self::promotion::Turns;
use self::waiters::Waiter;
use super::cooldown::Cooldowns;
use super::entry::{Header, Life, State};
use super::guard::{self, Guards};
use super::nulls::NullLists;
use super::reply::{Answer, Reply};
use super::slot::{ClientId, Held, KeyRef, Place, Slot, Write};
use super::time::Millis;
use super::token::{Ticket, Token, Tokens};
use super::verify::RecentIds;

type HashMap<K, V> = hashbrown::HashMap<K, V, RandomState>;

const TOUCH_STAMPS: usize = 4096;

pub struct Engine {
    guards: Guards,
    flights: PlaceMap<Flight>,
    loads: HashMap<Token, Load>,
    /// Roughly what the loads take in all tables, and the most that they may.
    load_bytes: u64,
    load_budget: u64,
    connections: HashMap<ClientId, Connection>,
    waiters: HashMap<Ticket, Waiter>,
    /// Of all guards together, which the limits of `*` apply to.
    total: guard::Load,
    turns: Turns,
    agenda: Agenda,
    nulls: NullLists,
    cooldowns: Cooldowns,
    recent_ids: RecentIds,
    /// Hashes of the filters with a `{}` that were touched in this half second.
    touched: Box<[u64; TOUCH_STAMPS]>,
    tokens: Tokens,
    rng: fastrand::Rng,
    hasher: RandomState,
    answers: Vec<Answer>,
    to_revisit: Vec<Place>,
}

impl Engine {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let hasher = RandomState::with_seeds(rng.u64(..), rng.u64(..), rng.u64(..), rng.u64(..));
        Self {
            guards: Guards::default(),
            flights: PlaceMap::default(),
            loads: HashMap::with_hasher(hasher.clone()),
            load_bytes: 0,
            load_budget: admission::load_budget(None),
            connections: HashMap::with_hasher(hasher.clone()),
            waiters: HashMap::with_hasher(hasher.clone()),
            total: guard::Load::default(),
            turns: Turns::default(),
            agenda: Agenda::default(),
            nulls: NullLists::default(),
            cooldowns: Cooldowns::default(),
            recent_ids: RecentIds::default(),
            touched: Box::new([0; TOUCH_STAMPS]),
            tokens: Tokens::new(rng.u64(..)),
            rng,
            hasher,
            answers: Vec::new(),
            to_revisit: Vec::new(),
        }
    }

    pub fn guards(&self) -> &Guards {
        &self.guards
    }

    /// Whether there may be answers, keys to revisit or an earlier [`Self::next_due`] since the
    /// last call. A hit leaves this false, and so costs the host nothing more.
    #[inline]
    pub fn take_news(&mut self) -> bool {
        self.agenda.take_stirred()
    }

    /// The ends of blocked calls, for the host to deliver.
    pub fn take_answers(&mut self) -> Vec<Answer> {
        std::mem::take(&mut self.answers)
    }

    /// Keys that the engine is done with, for the host to pass to [`Self::revisit`].
    pub fn take_revisits(&mut self) -> Vec<Place> {
        std::mem::take(&mut self.to_revisit)
    }

    #[inline]
    fn hashed<'a>(&self, at: KeyRef<'a>) -> At<'a> {
        At::new(at, &self.hasher)
    }

    fn begin(&mut self, slot: &impl Slot, at: At<'_>, now: Millis) {
        // First, so that no waiter is promoted on a key that has gone.
        if !slot.held().is_tracked() {
            self.detach(at, now);
        }
        self.advance(now);
    }

    fn finish(&mut self, slot: &mut impl Slot, at: At<'_>, now: Millis) {
        self.fit_entry(slot, at, now);
        self.update_flight(at, now);
        self.promote_waiters(now);
    }

    /// The entry that a flight belonged to has gone, and takes its tokens and back-off along.
    fn detach(&mut self, at: At<'_>, now: Millis) {
        let Some(flight) = self.flights.get_mut(&at).filter(|flight| flight.attached) else {
            return;
        };
        flight.void(self.tokens.last());
        flight.attached = false;
        flight.backoff_until = 0;
        self.answer_waiters(at, Ticket::MAX, Reply::ASK_AGAIN, None);
        self.update_flight(at, now);
    }

    /// Makes the key last as long as its content or its flight needs it, and no longer.
    fn fit_entry(&mut self, slot: &mut impl Slot, at: At<'_>, now: Millis) {
        let needed_until = self.flights.get_mut(&at).and_then(|flight| {
            let until = flight.needs_entry_until(now);
            flight.attached = until.is_some();
            until
        });
        let held = slot.held();
        if needed_until.is_none() && !held.is_tracked() {
            return;
        }
        let life = content_life(slot, now);
        let expires_at = life.map(|life| life.stale_until).max(needed_until);
        match (held, life, expires_at) {
            (_, _, None) => return slot.delete(),
            (Held::Missing, _, Some(end)) => slot.write(Write::Entry(Header::empty(), &[]), end),
            (Held::Entry { header, .. }, Some(life), Some(end)) if life == header.life => {
                slot.set_expiry(end);
            }
            (_, Some(life), Some(end)) => slot.write(Write::Retime(life), end),
            (_, None, Some(end)) => slot.set_expiry(end),
        }
        slot.mark_tracked(needed_until.is_some());
    }
}

/// The life of the slot's value or null marker, cut short by any `EXPIRE` on the key.
fn content_life(slot: &impl Slot, now: Millis) -> Option<Life> {
    match slot.held() {
        Held::Plain => Some(Life::until(slot.expires_at())),
        Held::Entry { header, .. } if header.state(now) != State::Nothing => {
            Some(header.life.ending_by(slot.expires_at()))
        }
        _ => None,
    }
}
