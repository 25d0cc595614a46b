//! The loads that reach the database, as clients can see them.
//!
//! A grant happens somewhere between a call and its reply, so each check takes the end of that
//! span which favours the server. A stalled thread can hide a fault, but cannot invent one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

pub const LEASE: Duration = Duration::from_millis(300);
pub const GRACE: Duration = Duration::from_millis(700);
pub const MAX_LOADS: usize = 4;
/// The server counts whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
pub struct Grant {
    pub asked_at: Instant,
    pub received_at: Instant,
}

impl Grant {
    fn is_younger_than(&self, age: Duration) -> bool {
        self.asked_at.elapsed() + ROUNDING < age
    }
}

#[derive(Default)]
pub struct Loads {
    /// By reader: the run of the server that granted it.
    running: HashMap<usize, (String, Grant)>,
    /// By id: the start of the latest call that got a lease.
    latest_asked_at: HashMap<usize, Instant>,
}

impl Loads {
    /// Returns how many loads this server is now sure to be counting.
    pub fn begin(&mut self, reader: usize, server: &str, ids: &[usize], grant: Grant) -> usize {
        for &id in ids {
            let latest = self.latest_asked_at.entry(id).or_insert(grant.asked_at);
            *latest = grant.asked_at.max(*latest);
        }
        self.running.insert(reader, (server.into(), grant));
        let counted = |(granter, grant): &&(String, Grant)| {
            granter == server && grant.is_younger_than(LEASE + GRACE)
        };
        self.running.values().filter(counted).count()
    }

    /// Comes before the token is handed back or the connection closed.
    pub fn end(&mut self, reader: usize) {
        self.running.remove(&reader);
    }

    /// Whether someone else got a lease during this one, which is right only if it was voided.
    pub fn was_overtaken(&self, id: usize, grant: Grant) -> bool {
        self.latest_asked_at[&id] > grant.received_at && grant.is_younger_than(LEASE)
    }
}
