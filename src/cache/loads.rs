//! Every token that has not ended, and the connections that hold them.

use std::collections::BTreeSet;

use ahash::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::admission::Seat;
use super::checks::Check;
use super::entry::Stamp;
use super::flights::FlightId;
use super::key::ClientId;
use super::time::Millis;
use super::token::Token;

/// What a load takes in all tables.
const LOAD_BYTES: u64 = 384;

/// A load's life. At any stage it ends when its token is handed back or revoked, and at the later
/// two when `GRACE` is over. It runs, and counts against `MAXLOADS`, while it has its seat.
pub enum Stage {
    /// Nobody else may load the key.
    Leased(Seat),
    /// The lease is over, so another load may start. This one's query may still run.
    Lapsed(Seat),
    /// Lapsed, and its connection has closed. Its fill may still come on another.
    Abandoned,
}

pub struct Load {
    pub flight: FlightId,
    pub client: ClientId,
    pub granted_at: Millis,
    pub lease_until: Millis,
    pub grace: Millis,
    /// Group invalidations with a higher stamp came after the lease.
    pub stamp: Stamp,
    pub check: Option<Check>,
    pub stage: Stage,
}

impl Load {
    pub fn seat(&self) -> Option<&Seat> {
        match &self.stage {
            Stage::Leased(seat) | Stage::Lapsed(seat) => Some(seat),
            Stage::Abandoned => None,
        }
    }

    pub fn take_seat(&mut self) -> Option<Seat> {
        match std::mem::replace(&mut self.stage, Stage::Abandoned) {
            Stage::Leased(seat) | Stage::Lapsed(seat) => Some(seat),
            Stage::Abandoned => None,
        }
    }

    /// When its stage ends by itself.
    pub fn due(&self) -> Millis {
        match self.stage {
            Stage::Leased(_) => self.lease_until,
            _ => self.lease_until + self.grace,
        }
    }
}

/// A connection with running loads.
#[derive(Default)]
struct Connection {
    running: u32,
    lapsed: BTreeSet<Token>,
    closed: bool,
}

pub struct Loads {
    by_token: HashMap<Token, Load, RandomState>,
    connections: HashMap<ClientId, Connection, RandomState>,
}

impl Loads {
    pub fn new(hasher: &RandomState) -> Self {
        Self {
            by_token: HashMap::with_hasher(hasher.clone()),
            connections: HashMap::with_hasher(hasher.clone()),
        }
    }

    #[inline]
    pub fn get(&self, token: Token) -> Option<&Load> {
        self.by_token.get(&token)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Token, &Load)> {
        self.by_token.iter().map(|(&token, load)| (token, load))
    }

    pub fn len(&self) -> usize {
        self.by_token.len()
    }

    pub fn bytes(&self) -> u64 {
        self.len() as u64 * LOAD_BYTES
    }

    pub fn any_run_on(&self, client: ClientId) -> bool {
        self.connections.contains_key(&client)
    }

    pub fn start(&mut self, token: Token, load: Load) {
        self.connections.entry(load.client).or_default().running += 1;
        self.by_token.insert(token, load);
    }

    /// Returns whether the load's connection is still open.
    pub fn lapse(&mut self, token: Token) -> bool {
        self.restage(token, Stage::Lapsed)
            .is_some_and(|(_, connection)| {
                connection.lapsed.insert(token);
                !connection.closed
            })
    }

    /// Gives a running load a new lease, whether or not its last one has lapsed.
    pub fn renew(&mut self, token: Token, until: Millis) {
        if let Some((load, connection)) = self.restage(token, Stage::Leased) {
            load.lease_until = until;
            connection.lapsed.remove(&token);
        }
    }

    fn restage(
        &mut self,
        token: Token,
        stage: fn(Seat) -> Stage,
    ) -> Option<(&mut Load, &mut Connection)> {
        let load = self.by_token.get_mut(&token)?;
        load.stage = stage(load.take_seat()?);
        let connection = self.connections.get_mut(&load.client)?;
        Some((load, connection))
    }

    pub fn abandon(&mut self, token: Token) -> Option<Seat> {
        let load = self.by_token.get_mut(&token)?;
        let (seat, client) = (load.take_seat()?, load.client);
        self.leave_connection(client, token);
        Some(seat)
    }

    /// Ends the token if `is_meant` says that it is the right one.
    #[inline]
    pub fn end(&mut self, token: Token, is_meant: impl FnOnce(&Load) -> bool) -> Option<Load> {
        let load = match self.by_token.entry(token) {
            Entry::Occupied(load) if is_meant(load.get()) => load.remove(),
            _ => return None,
        };
        if load.seat().is_some() {
            self.leave_connection(load.client, token);
        }
        Some(load)
    }

    fn leave_connection(&mut self, client: ClientId, token: Token) {
        if let Entry::Occupied(mut entry) = self.connections.entry(client) {
            let connection = entry.get_mut();
            connection.lapsed.remove(&token);
            connection.running -= 1;
            if connection.running == 0 {
                entry.remove();
            }
        }
    }

    /// Notes that the connection has closed, and returns one of its loads that has lapsed.
    pub fn close_connection(&mut self, client: ClientId) -> Option<Token> {
        let connection = self.connections.get_mut(&client)?;
        connection.closed = true;
        connection.lapsed.first().copied()
    }

    pub fn shrink(&mut self) {
        if self.len() <= self.by_token.capacity() / 8 {
            self.by_token.shrink_to_fit();
            self.connections.shrink_to_fit();
        }
    }

    pub fn check_invariants(&self) {
        let running = || self.iter().filter(|(_, load)| load.seat().is_some());
        debug_assert!(running().all(|(_, load)| self.any_run_on(load.client)));
        for (&client, connection) in &self.connections {
            let own = || running().filter(|(_, load)| load.client == client);
            debug_assert_eq!(own().count(), connection.running as usize);
            let lapsed = own().filter(|(_, load)| matches!(load.stage, Stage::Lapsed(_)));
            debug_assert_eq!(connection.lapsed, lapsed.map(|(token, _)| token).collect());
        }
    }
}
