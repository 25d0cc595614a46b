//! The life of a load: granted, perhaps lapsed, perhaps stopped, and ended.

use std::collections::BTreeSet;
use std::rc::Rc;

use smallvec::SmallVec;

use super::Engine;
use super::agenda::Task;
use super::flight::Lease;
use crate::cache::guard::GuardId;
use crate::cache::slot::{ClientId, KeyRef, Place};
use crate::cache::stats::Event;
use crate::cache::time::Millis;
use crate::cache::token::Token;

/// One of a guard's `MAXLOADS`. The loads of a batch share it, and the last to stop frees it.
pub struct Seat(GuardId);

/// The seats that one call has taken.
#[derive(Default)]
pub struct Batch(SmallVec<[Rc<Seat>; 2]>);

impl Batch {
    pub(super) fn seat_for(&self, guard: GuardId) -> Option<&Rc<Seat>> {
        self.0.iter().find(|seat| seat.0 == guard)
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
    pub place: Place,
    pub loader: Loader,
    pub granted_at: Millis,
    pub lease_until: Millis,
    pub grace: Millis,
    lapsed: bool,
    /// Held while the load runs.
    seat: Option<Rc<Seat>>,
}

impl Load {
    pub fn is_running(&self) -> bool {
        self.seat.is_some()
    }

    fn bytes(&self) -> u64 {
        512 + self.place.at().key.len() as u64
    }

    fn due(&self) -> Millis {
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
        at: KeyRef<'_>,
        loader: Loader,
        batch: &mut Batch,
        now: Millis,
    ) -> Token {
        let seat = batch.seat_for(loader.guard).cloned().unwrap_or_else(|| {
            self.count_start(loader.guard, now);
            let seat = Rc::new(Seat(loader.guard));
            batch.0.push(seat.clone());
            seat
        });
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
            self.cooldowns
                .start(self.hasher.hash_one(at), now, settings.cooldown);
        }
        self.load_bytes += load.bytes();
        self.connections.entry(loader.client).or_default().running += 1;
        self.agenda.book(load.due(), Task::Load(lease.token));
        self.agenda.tidy_soon(now);
        self.loads.insert(lease.token, load);
        lease.token
    }

    /// Shares the flight's copy of the key, if there is one.
    pub(super) fn place_of(&self, at: KeyRef<'_>) -> Place {
        let known = self.flights.get_key_value(&at);
        known.map_or_else(|| at.into(), |(place, _)| place.clone())
    }

    /// Ends the token if it was issued for this key.
    pub(super) fn hand_back(&mut self, at: KeyRef<'_>, token: Token) -> Option<Ended> {
        self.loads.get(&token).filter(|l| l.place.at() == at)?;
        self.end_load(token)
    }

    pub(super) fn end_load(&mut self, token: Token) -> Option<Ended> {
        let was_running = self.stop_running(token);
        let load = self.loads.remove(&token)?;
        self.load_bytes -= load.bytes();
        self.agenda.cancel(load.due(), Task::Load(token));
        let flight = self.flights.get_mut(&load.place)?;
        flight.end_token(token);
        Some(Ended {
            was_valid: flight.is_valid(token),
            was_running,
            load,
        })
    }

    /// False if it had stopped already.
    fn stop_running(&mut self, token: Token) -> bool {
        let Some(load) = self.loads.get_mut(&token) else {
            return false;
        };
        let Some(seat) = load.seat.take() else {
            return false;
        };
        if let Some(flight) = self.flights.get_mut(&load.place) {
            flight.running -= 1;
        }
        let client = load.loader.client;
        if let Some(connection) = self.connections.get_mut(&client) {
            connection.lapsed.remove(&token);
            connection.running -= 1;
            if connection.running == 0 {
                self.connections.remove(&client);
            }
        }
        if let Some(Seat(guard)) = Rc::into_inner(seat) {
            self.count_stop(guard);
        }
        true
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
    fn abandon(&mut self, token: Token, place: &Place) {
        if self.flights.get(place).is_some_and(|f| f.is_valid(token)) {
            self.stop_running(token);
        } else {
            self.end_load(token);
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
