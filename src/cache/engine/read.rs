//! The one decision behind `CACHE.GETORLOCK`.

use std::mem::replace;

use super::admission::Obstacle;
use super::loads::{Batch, Loader};
use super::{Engine, TOUCH_STAMPS};
use crate::cache::entry::State;
use crate::cache::guard::{GuardId, Match};
use crate::cache::reply::{Outcome, Refusal, Reply, Status};
use crate::cache::slot::{ClientId, FilterState, Held, KeyRef, Slot};
use crate::cache::stats::Event;
use crate::cache::time::{MINUTE, Millis};

/// Filters are touched once in each period of 2^9 ms.
const TOUCH_PERIOD_BITS: u32 = 9;

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    pub client: ClientId,
    pub lease: Option<Millis>,
    pub wait: Millis,
    pub force: bool,
    pub nested: bool,
    /// The least `VERIFY` for a suspect filter.
    pub suspect_verify_rate: u64,
}

/// What a key and its guard say before leases and limits come in.
enum Need {
    Settled(Status),
    Lease {
        /// The answer if no lease is to be had; without one, the caller must wait.
        otherwise: Option<Status>,
        /// The rate of the allowance that pays for a load against the filter's word.
        verifying: Option<u64>,
    },
}

impl Need {
    fn lease_or(otherwise: Option<Status>) -> Self {
        Self::Lease {
            otherwise,
            verifying: None,
        }
    }
}

impl Engine {
    /// Leases granted with the same `batch` count as one load for each guard.
    #[inline(always)]
    pub fn read(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        request: &Request,
        batch: Option<&mut Batch>,
        now: Millis,
    ) -> Result<Outcome, Refusal> {
        let found = self.guards.find(at.key);
        self.keep_filter_warm(slot, at, found, now);
        let outcome = match slot.held().state(now) {
            State::Fresh if !request.force => Outcome::Reply(Status::Hit.into()),
            _ => self.read_slowly(slot, at, found, request, batch, now)?,
        };
        if let Outcome::Reply(reply) = outcome {
            let counters = &mut self.guards[found.guard].activity.counters;
            counters.count_reply(reply.status);
        }
        Ok(outcome)
    }

    /// For a read that takes no lease; `None` is a miss.
    pub fn peek(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        now: Millis,
    ) -> Result<Option<Status>, Refusal> {
        let held = slot.held();
        if held == Held::Foreign {
            return Err(Refusal::WrongType);
        }
        let found = self.guards.find(at.key);
        self.keep_filter_warm(slot, at, found, now);
        let status = match held.state(now) {
            State::Fresh | State::Early => Status::Hit,
            State::Stale => Status::Stale,
            State::Null => {
                self.list_null(slot, at, found.guard, now);
                Status::Null
            }
            State::Nothing => return Ok(None),
        };
        let counters = &mut self.guards[found.guard].activity.counters;
        counters.count_reply(status);
        Ok(Some(status))
    }

    /// Hits never consult the filter, so eviction would take it for idle.
    #[inline(always)]
    fn keep_filter_warm(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        found: Match<'_>,
        now: Millis,
    ) {
        let guard = &mut self.guards[found.guard];
        let Some(filter) = &guard.settings.filter else {
            return;
        };
        let when = (at.db, now >> TOUCH_PERIOD_BITS);
        let is_due = if found.tag.is_empty() {
            replace(&mut guard.activity.filter_touched, when) != when
        } else {
            let stamp = self.hasher.hash_one((found.guard, found.tag, when));
            replace(&mut self.touched[stamp as usize % TOUCH_STAMPS], stamp) != stamp
        };
        if is_due {
            slot.touch(&filter.for_tag(found.tag));
        }
    }

    #[inline(never)]
    fn read_slowly(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        found: Match<'_>,
        request: &Request,
        batch: Option<&mut Batch>,
        now: Millis,
    ) -> Result<Outcome, Refusal> {
        let (otherwise, verifying) = match self.need(slot, at, found, request, now)? {
            Need::Settled(status) => return Ok(Outcome::Reply(status.into())),
            Need::Lease {
                otherwise,
                verifying,
            } => (otherwise, verifying),
        };
        let at = self.hashed(at);
        self.begin(slot, at, now);
        let guard = found.guard;
        let loader = Loader {
            client: request.client,
            guard,
            lease: request.lease.unwrap_or(self.guards[guard].settings.lease),
            nested: request.nested,
            doubted: otherwise == Some(Status::Absent),
        };
        let outcome = match (self.obstacle(at, loader, batch.as_deref(), now), otherwise) {
            (None, _) if slot.has_room() => {
                if let Some(rate) = verifying {
                    self.guards[guard].activity.verify.spend(rate, now);
                }
                let status = match otherwise {
                    Some(status) if status.has_value() => Status::Refresh,
                    _ => Status::Lock,
                };
                let number = self.grant(at, loader, batch, now);
                Outcome::Reply(Reply { status, number })
            }
            (_, Some(status)) => return Ok(Outcome::Reply(status.into())),
            (None, None) => return Err(Refusal::OutOfMemory),
            (Some(obstacle), None) if !(would_wait(request, obstacle) && slot.can_block()) => {
                return Ok(Outcome::Reply(self.retry_reply(obstacle, guard, now)));
            }
            (Some(_), None) if slot.held() == Held::Missing && !slot.has_room() => {
                return Err(Refusal::OutOfMemory);
            }
            (Some(_), None) => Outcome::Blocked(self.block(at, loader, now + request.wait, now)),
        };
        self.finish(slot, at, now);
        Ok(outcome)
    }

    fn need(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        found: Match<'_>,
        request: &Request,
        now: Millis,
    ) -> Result<Need, Refusal> {
        let held = slot.held();
        Ok(match held.state(now) {
            State::Fresh | State::Early => Need::lease_or(Some(Status::Hit)),
            State::Stale => Need::lease_or(Some(Status::Stale)),
            State::Null if request.force => Need::lease_or(Some(Status::Null)),
            State::Null => {
                self.list_null(slot, at, found.guard, now);
                Need::Settled(Status::Null)
            }
            State::Nothing if held == Held::Foreign => return Err(Refusal::WrongType),
            State::Nothing => self.screen_miss(slot, at, found, request, now),
        })
    }

    /// Asks the id rule and the filter whether the row can exist.
    fn screen_miss(
        &mut self,
        slot: &mut impl Slot,
        at: KeyRef<'_>,
        found: Match<'_>,
        request: &Request,
        now: Millis,
    ) -> Need {
        let guard = &mut self.guards[found.guard];
        let (settings, activity) = (&guard.settings, &mut guard.activity);
        if !settings.id.allows(found.id) {
            return Need::Settled(Status::Invalid);
        }
        let Some(filter) = settings.filter.as_ref().map(|f| f.for_tag(found.tag)) else {
            return Need::lease_or(None);
        };
        let verdict = slot.judge(&filter, found.id);
        let verify_rate = match verdict.state {
            FilterState::Sealed => settings.verify,
            FilterState::Suspect => settings.verify.max(request.suspect_verify_rate),
            unusable => {
                activity.counters.count(Event::Unfiltered);
                if now >= activity.quiet_until {
                    activity.quiet_until = now + MINUTE;
                    slot.warn_unusable(guard.definition.pattern.text(), &filter, unusable);
                }
                return Need::lease_or(None);
            }
        };
        if verdict.may_contain {
            return Need::lease_or(None);
        }
        if request.force {
            return Need::lease_or(Some(Status::Absent));
        }
        let seen_before = || {
            self.agenda.tidy_soon(now);
            self.recent_ids.note(self.hasher.hash_one(at), now)
        };
        if !activity.verify.admits(verify_rate, now, seen_before) {
            return Need::Settled(Status::Absent);
        }
        Need::Lease {
            otherwise: Some(Status::Absent),
            verifying: Some(verify_rate),
        }
    }

    fn list_null(&mut self, slot: &mut impl Slot, at: KeyRef<'_>, guard: GuardId, now: Millis) {
        if let Held::Entry { header, listed, .. } = slot.held()
            && listed != self.nulls.epoch()
            && self.nulls.push(guard, at, header.life.fresh_until)
        {
            slot.mark_listed(self.nulls.epoch());
            self.agenda.tidy_soon(now);
        }
    }
}

/// A connection that waited for its own lease could never fill it.
fn would_wait(request: &Request, obstacle: Obstacle) -> bool {
    let own_lease = matches!(obstacle, Obstacle::Leased(lease) if lease.client == request.client);
    request.wait > 0 && !own_lease
}
