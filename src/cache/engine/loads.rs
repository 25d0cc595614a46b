//! The life of a load: granted, perhaps lapsed, perhaps stopped, and ended.

use std::collections::BTreeSet;
use std::rc::Rc;

use hashbrown::Equivalent;
use hashbrown::hash_map::Entry;
use smallvec::SmallVec;

use super::Engine;
use super::agenda::Task;
use super::flight::Lease;
use super::hashed::{At, Hashed};
use crate::cache::guard::GuardId;
use crate::cache::slot::{ClientId, Place};
use crate::cache::stats::Event;
use crate::cache::time::Millis;
use crate::cache::token::Token;

/// One of a guard's `MAXLOADS`.
enum Seat {
    Own(GuardId),
    /// Among the loads of a batch. The last to stop frees it.
    Shared(Rc<GuardId>),
}

impl Seat {
    /// The guard that has a seat free now, if any.
    fn leave(self) -> Option<GuardId> {
        match self {
            Self::Own(guard) => Some(guard),
            Self::Shared(guard) => Rc::into_inner(guard),
        }
    }
}

/// The seats that one call for many keys has taken.
#[derive(Default)]
pub struct Batch(SmallVec<[Rc<GuardId>; 2]>);

impl Batch {
    pub(super) fn seat_for(&self, guard: GuardId) -> Option<&Rc<GuardId>> {
        self.0.iter().find(|seat| ***seat == guard)
    }
}

/// Who wants a lease, and on what terms.
#[derive(Clone, Copy)]
pub struct Loader {
    pub client: ClientId,
    pub guard: GuardId,
    pub lease: Millis,
    pub nested: bool,
    /// The filter said that there is no such row.
    pub doubted: bool,
}

pub struct Load {
    pub place: Hashed<Place>,
    pub loader: Loader,
    pub granted_at: Millis,
    pub lease_until: Millis,
    pub grace: Millis,
    lapsed: bool,
    /// Held while the load runs.
    seat: Option<Seat>,
}

impl Load {
    pub fn is_running(&self) -> bool {
        self.seat.is_some()
    }

    fn bytes(&self) -> u64 {
        512 + self.place.at().key.len() as u64
    }

    pub fn due(&self) -> Millis {
        self.lease_until + if self.lapsed { self.grace } else { 0 }
    }
}

/// A connection with running loads.
#[derive(Default)]
pub struct Connection {
    running: u32,
    lapsed: BTreeSet<Token>,
    gone: bool,
}

/// A load whose token has just ended.
pub struct Ended {
    pub load: Load,
    pub was_valid: bool,
    pub was_running: bool,
}

impl Engine {
    pub(super) fn grant(
        &mut self,
        at: At<'_>,
        loader: Loader,
        batch: Option<&mut Batch>,
        now: Millis,
    ) -> Token {
        let seat = self.take_seat(loader.guard, batch, now);
        let settings = &self.guards[loader.guard].settings;
        let lease = Lease {
            token: self.tokens.issue(now),
            client: loader.client,
            granted_at: now,
            until: now + loader.lease,
        };
        let load = Load {
            place: self.place_of(at),
            loader,
            granted_at: now,
            lease_until: lease.until,
            grace: settings.grace,
            lapsed: false,
            seat: Some(seat),
        };
        let flight = self.flights.entry(load.place.clone()).or_default();
        flight.add_token(lease, load.grace);
        if settings.cooldown > 0 {
            self.cooldowns.start(at.hash, now, settings.cooldown);
        }
        self.load_bytes += load.bytes();
        self.connections.entry(loader.client).or_default().running += 1;
        self.loads.insert(lease.token, load);
        self.book_load_later(lease.token, lease.until);
        self.agenda.tidy_soon(now);
        lease.token
    }

    fn take_seat(&mut self, guard: GuardId, batch: Option<&mut Batch>, now: Millis) -> Seat {
        if let Some(seat) = batch.as_ref().and_then(|batch| batch.seat_for(guard)) {
            return Seat::Shared(seat.clone());
        }
        self.count_start(guard, now);
        let Some(batch) = batch else {
            return Seat::Own(guard);
        };
        let seat = Rc::new(guard);
        batch.0.push(seat.clone());
        Seat::Shared(seat)
    }

    /// Shares the flight's copy of the key, if there is one.
    pub(super) fn place_of(&self, at: At<'_>) -> Hashed<Place> {
        let known = self.flights.get_key_value(&at);
        known.map_or_else(|| at.to_place(), |(place, _)| place.clone())
    }

    /// Ends the token if it was issued for this key.
    pub(super) fn hand_back(&mut self, at: At<'_>, token: Token) -> Option<Ended> {
        let load = match self.loads.entry(token) {
            Entry::Occupied(load) if at.equivalent(&load.get().place) => load.remove(),
            _ => return None,
        };
        self.wind_up(token, load)
    }

    pub(super) fn end_load(&mut self, token: Token) -> Option<Ended> {
        let load = self.loads.remove(&token)?;
        self.wind_up(token, load)
    }

    #[inline]
    fn wind_up(&mut self, token: Token, mut load: Load) -> Option<Ended> {
        let seat = load.seat.take();
        let was_running = seat.is_some();
        if let Some(seat) = seat {
            self.stop_running(token, load.loader.client, seat);
        }
        self.load_bytes -= load.bytes();
        self.agenda.cancel(load.due(), Task::Load(token));
        let flight = self.flights.get_mut(&load.place.at())?;
        flight.running -= u32::from(was_running);
        flight.end_token(token);
        Some(Ended {
            was_valid: flight.is_valid(token),
            was_running,
            load,
        })
    }

    /// Leaves the flight's count of running loads to the caller.
    fn stop_running(&mut self, token: Token, client: ClientId, seat: Seat) {
        if let Entry::Occupied(mut entry) = self.connections.entry(client) {
            let connection = entry.get_mut();
            connection.lapsed.remove(&token);
            connection.running -= 1;
            if connection.running == 0 {
                entry.remove();
            }
        }
        if let Some(guard) = seat.leave() {
            self.count_stop(guard);
        }
    }

    /// The load's lease has lapsed or, the second time, its grace has run out.
    pub(super) fn age_load(&mut self, token: Token, now: Millis) {
        let Some(load) = self.loads.get_mut(&token) else {
            return;
        };
        let (place, loader) = (load.place.clone(), load.loader);
        if std::mem::replace(&mut load.lapsed, true) {
            self.end_load(token);
        } else {
            self.agenda.book(load.due(), Task::Load(token));
            let counters = &mut self.guards[loader.guard].activity.counters;
            counters.count(Event::LapsedLease);
            match self.connections.get_mut(&loader.client) {
                Some(connection) if !connection.gone => _ = connection.lapsed.insert(token),
                _ => self.abandon(token, &place),
            }
        }
        self.update_flight(place.at(), now);
    }

    /// Lapsed, and its connection has gone. Its token is kept only if it can still fill.
    fn abandon(&mut self, token: Token, place: &Hashed<Place>) {
        let Some(flight) = self.flights.get_mut(place).filter(|f| f.is_valid(token)) else {
            self.end_load(token);
            return;
        };
        if let Some(load) = self.loads.get_mut(&token)
            && let Some(seat) = load.seat.take()
        {
            flight.running -= 1;
            let client = load.loader.client;
            self.stop_running(token, client, seat);
        }
    }

    /// Moves the end of a running load's lease, lapsed or not.
    pub(super) fn move_lease_end(&mut self, token: Token, until: Millis) {
        let Some(load) = self.loads.get_mut(&token) else {
            return;
        };
        self.agenda.cancel(load.due(), Task::Load(token));
        (load.lease_until, load.lapsed) = (until, false);
        self.agenda.book(load.due(), Task::Load(token));
        if let Some(connection) = self.connections.get_mut(&load.loader.client) {
            connection.lapsed.remove(&token);
        }
    }

    /// Loads whose lease has lapsed stop now, and the others when theirs does.
    pub fn client_gone(&mut self, client: ClientId, now: Millis) {
        let Some(connection) = self.connections.get_mut(&client) else {
            return;
        };
        connection.gone = true;
        for token in std::mem::take(&mut connection.lapsed) {
            if let Some(place) = self.loads.get(&token).map(|load| load.place.clone()) {
                self.abandon(token, &place);
                self.update_flight(place.at(), now);
            }
        }
        self.advance(now);
        self.promote_waiters(now);
    }
}
