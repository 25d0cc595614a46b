//! What a loader can do with its token.

use super::Engine;
use crate::cache::reply::{Refusal, Reply, Status};
use crate::cache::slot::{KeyRef, Slot};
use crate::cache::stats::Event;
use crate::cache::time::Millis;
use crate::cache::token::{Ticket, Token};

/// What the database said.
#[derive(Clone, Copy, Debug)]
pub struct Fill<'a> {
    /// `None`: no such row.
    pub row: Option<&'a [u8]>,
    pub ttl: Option<Millis>,
}

impl Fill<'_> {
    pub(super) fn reply(&self) -> Reply {
        self.row.map_or(Status::Null, |_| Status::Hit).into()
    }
}

impl Engine {
    /// False for a token that is not valid. The token is handed back whatever the result.
    pub fn fill(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        token: Token,
        fill: Fill<'_>,
        now: Millis,
    ) -> Result<bool, Refusal> {
        let at = self.hashed(at);
        self.begin(slot, at, now);
        let found = self.guards.find(at.key);
        let ended = self.hand_back(at, token);
        // The flight's own copy of the key is the quickest to find.
        let at = ended.as_ref().map_or(at, |ended| ended.load.place.at());
        if let Some(ended) = &ended {
            let took = now.saturating_sub(ended.load.granted_at);
            self.guards[found.guard].activity.load.times.record(took);
            self.total.times.record(took);
        }
        let result = match &ended {
            Some(ended) if ended.was_valid && slot.has_room() => {
                self.store(slot, at, found, fill, now);
                if ended.load.loader.doubted && fill.row.is_some() {
                    let counters = &mut self.guards[found.guard].activity.counters;
                    counters.count(Event::Healed);
                }
                Ok(true)
            }
            Some(ended) if ended.was_valid => {
                self.answer_waiters(at, Ticket::MAX, fill.reply(), fill.row);
                Err(Refusal::OutOfMemory)
            }
            Some(ended) if ended.was_running => {
                // These calls began before the load did, so its row is new enough for them.
                self.answer_waiters(at, token, fill.reply(), fill.row);
                Ok(false)
            }
            _ => Ok(false),
        };
        let event = match result {
            Ok(true) => Event::Fill,
            _ => Event::RefusedFill,
        };
        self.guards[found.guard].activity.counters.count(event);
        self.finish(slot, at, now);
        result
    }

    pub fn unlock(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        token: Token,
        backoff: Millis,
        now: Millis,
    ) -> bool {
        let at = self.hashed(at);
        self.begin(slot, at, now);
        let was_valid = self.hand_back(at, token).is_some_and(|e| e.was_valid);
        if let Some(flight) = self
            .flights
            .get_mut(&at)
            .filter(|_| was_valid && backoff > 0)
        {
            flight.backoff_until = flight.backoff_until.max(now + backoff);
        }
        self.finish(slot, at, now);
        was_valid
    }

    pub fn extend(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        token: Token,
        duration: Millis,
        now: Millis,
    ) -> bool {
        let at = self.hashed(at);
        self.begin(slot, at, now);
        let (Some(flight), Some(load)) = (self.flights.get_mut(&at), self.loads.get(&token)) else {
            return false;
        };
        let latest = flight.lease.filter(|lease| lease.token == token);
        let Some(mut lease) = latest.filter(|_| load.is_running()) else {
            return false;
        };
        lease.until = now + duration;
        flight.set_lease(lease, load.grace);
        self.move_lease_end(token, lease.until);
        self.finish(slot, at, now);
        true
    }

    /// The token never reached its waiter, who had gone by then: the next one need not wait it out.
    pub fn take_back(&mut self, token: Token, now: Millis) {
        self.advance(now);
        if let Some(ended) = self.end_load(token) {
            self.update_flight(ended.load.place.at(), now);
            self.promote_waiters(now);
        }
    }
}
