//! Changes to what a key holds.

use super::finish::Fill;
use super::hashed::At;
use super::{Engine, content_life};
use crate::cache::entry::{Header, Kind, Life, State};
use crate::cache::guard::Match;
use crate::cache::reply::Refusal;
use crate::cache::slot::{Held, KeyRef, Slot, Write};
use crate::cache::time::Millis;
use crate::cache::token::Ticket;

impl Engine {
    pub fn put(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        fill: Fill<'_>,
        now: Millis,
    ) -> Result<(), Refusal> {
        if slot.held() == Held::Foreign {
            return Err(Refusal::WrongType);
        }
        let at = self.hashed(at);
        self.begin(slot, at, now);
        self.store(slot, at, self.guards.find(at.key), fill, now);
        self.finish(slot, at, now);
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        slot: &mut impl Slot,
        at: At<'_>,
        found: Match<'_>,
        fill: Fill<'_>,
        now: Millis,
    ) {
        let header = self.header_for(found, fill, now);
        let write = Write::Entry(header, fill.row.unwrap_or_default());
        slot.write(write, header.life.stale_until);
        if fill.row.is_some() {
            self.teach_filter(slot, found);
        }
        if let Some(flight) = self.flights.get_mut(&at) {
            flight.void(self.tokens.last());
            flight.backoff_until = 0;
            self.answer_waiters(at, Ticket::MAX, fill.reply(), fill.row);
        }
    }

    fn header_for(&mut self, found: Match<'_>, fill: Fill<'_>, now: Millis) -> Header {
        let settings = &self.guards[found.guard].settings;
        let (kind, ttl, early, stale) = match fill.row {
            Some(_) => (Kind::Value, settings.ttl, settings.early, settings.stale),
            None => (Kind::Null, settings.null_ttl, 0, 0),
        };
        let ttl = fill.ttl.unwrap_or(ttl);
        let ttl = (ttl - self.rng.u64(..=ttl * settings.jitter / 100)).max(1);
        let life = Life {
            refresh_at: now + ttl - ttl * early / 100,
            fresh_until: now + ttl,
            stale_until: now + ttl + stale,
        };
        Header { kind, life }
    }

    fn teach_filter(&self, slot: &mut impl Slot, found: Match<'_>) {
        if let Some(filter) = &self.guards[found.guard].settings.filter {
            slot.teach(&filter.for_tag(found.tag), found.id);
        }
    }

    /// True if the key held a value or a null marker. An old value stays for at most `stale`.
    pub fn invalidate(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        stale: Millis,
        now: Millis,
    ) -> Result<bool, Refusal> {
        let held = slot.held();
        if held == Held::Foreign {
            return Err(Refusal::WrongType);
        }
        let at = self.hashed(at);
        self.begin(slot, at, now);
        let needed_until = self.flights.get_mut(&at).and_then(|flight| {
            flight.void(self.tokens.last());
            flight.needs_entry_until(now)
        });
        let state = held.state(now);
        let keeps_value = stale > 0 && state != State::Null;
        let kept = keeps_value.then(|| content_life(slot, now)).flatten();
        let kept = kept.map(|life| life.stale_at_most_until(now + stale));
        let present = match held {
            Held::Entry { header, .. } => Some(header),
            _ => None,
        };
        match (kept, needed_until) {
            (Some(life), _) if present.is_some_and(|header| header.life == life) => {}
            (Some(life), _) => slot.write(Write::Retime(life), life.stale_until),
            (None, Some(_)) if present == Some(Header::empty()) => {}
            (None, Some(end)) => slot.write(Write::Entry(Header::empty(), &[]), end),
            (None, None) if held == Held::Missing => {}
            (None, None) => slot.delete(),
        }
        self.teach_filter(slot, self.guards.find(at.key));
        self.finish(slot, at, now);
        Ok(state != State::Nothing)
    }
}
