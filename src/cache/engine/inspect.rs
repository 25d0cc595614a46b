//! Looking inside.

use super::{Engine, content_life};
use crate::cache::entry::{Life, State};
use crate::cache::guard::{self, Guard, GuardId};
use crate::cache::slot::{Db, Held, KeyRef, Place, Slot, Verdict};
use crate::cache::stats::{Counters, Gauges, Report};
use crate::cache::time::Millis;

/// Why a key gets the answer that it gets.
pub struct Explanation<'a> {
    pub pattern: &'a [u8],
    pub id: &'a [u8],
    pub id_is_valid: bool,
    pub filter: Option<(Vec<u8>, Verdict)>,
    pub held: Held,
    pub state: State,
    pub life: Life,
    pub lease_until: Millis,
    pub held_back_until: Millis,
    pub loads_running: u64,
    pub waiters: u64,
}

impl Engine {
    pub fn explain<'a>(
        &'a self,
        slot: &mut impl Slot,
        at: KeyRef<'a>,
        now: Millis,
    ) -> Explanation<'a> {
        let found = self.guards.find(at.key);
        let guard = &self.guards[found.guard];
        let filter = guard.settings.filter.as_ref().map(|filter| {
            let name = filter.for_tag(found.tag).into_owned();
            let verdict = slot.judge(&name, found.id);
            (name, verdict)
        });
        let (held, life) = (slot.held(), content_life(slot, now));
        let at = self.hashed(at);
        let flight = self.flights.get(&at);
        let own_flight = flight.filter(|_| held.is_tracked());
        let lease = own_flight.and_then(|flight| flight.live_lease(now));
        let backoff_until = own_flight.map_or(0, |flight| flight.backoff_until);
        Explanation {
            pattern: guard.definition.pattern.text(),
            id: found.id,
            id_is_valid: guard.settings.id.allows(found.id),
            filter,
            held,
            state: held.state(now),
            life: life.unwrap_or_default(),
            lease_until: lease.map_or(0, |lease| lease.until),
            held_back_until: backoff_until.max(self.cooldown_end(at)),
            loads_running: flight.map_or(0, |flight| flight.running.into()),
            waiters: flight.map_or(0, |flight| flight.waiters.len() as u64),
        }
    }

    pub fn guard_report(guard: &Guard) -> Report {
        report(&guard.activity.counters, guard, &guard.activity.load)
    }

    pub fn total_report(&self) -> Report {
        let counters = self.guards.total_counters();
        let mut report = report(&counters, &self.guards[GuardId::FALLBACK], &self.total);
        report.extend([
            ("guards", self.guards.iter().len() as u64),
            ("tokens", self.loads.len() as u64),
            ("tracked_keys", self.flights.len() as u64),
            ("listed_nulls", self.nulls.total() as u64),
        ]);
        report
    }

    /// Up to `count` keys whose null marker was read. `claim` gives [`Self::claim_null`] of a key, or
    /// `None` if the caller may not see it, so that it stays listed for someone who may.
    pub fn take_nulls(
        &mut self,
        guard: GuardId,
        db: Db,
        count: usize,
        mut claim: impl FnMut(&[u8]) -> Option<bool>,
    ) -> Vec<Place> {
        let mut taken = Vec::new();
        let mut may_pass_over = 10 * count.max(100);
        for _ in 0..self.nulls.count(guard, db) {
            if taken.len() == count || may_pass_over == 0 {
                break;
            }
            let Some(listed) = self.nulls.pop(guard, db) else {
                break;
            };
            match claim(listed.place.at().key) {
                Some(true) => taken.push(listed.place),
                Some(false) => {}
                None => {
                    self.nulls.push(guard, listed.place.at(), listed.until);
                    may_pass_over -= 1;
                }
            }
        }
        taken
    }

    /// Whether the key still holds a marker that was read; if so, the next read lists it anew.
    pub fn claim_null(slot: &mut impl Slot, now: Millis) -> bool {
        let held = slot.held();
        slot.mark_listed(0);
        matches!(held, Held::Entry { listed: 1.., .. }) && held.state(now) == State::Null
    }
}

fn report(counters: &Counters, limits: &Guard, load: &guard::Load) -> Report {
    let gauges = Gauges {
        loads_running: load.running,
        max_loads: limits.settings.max_loads.unwrap_or(0),
        waiters: load.waiters,
    };
    counters.report(gauges, &load.times)
}
