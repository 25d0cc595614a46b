//! The second half of a read: a load is wanted, and the caller gets it, waits, or makes do.

use super::Engine;
use super::obstacle::{Obstacle, Target};
use super::screen::Want;
use super::visit::{Content, Facts, Visit};
use crate::cache::checks::Check;
use crate::cache::entry::State;
use crate::cache::flights::FlightId;
use crate::cache::guard::GuardId;
use crate::cache::key::{Edit, Held, Key};
use crate::cache::reply::{Outcome, Refusal, Reply, Status};
use crate::cache::request::Request;
use crate::cache::waiters::Loader;

/// What the caller is told if no lease is to be had; with `None` it has to wait for one.
fn makeshift(state: State, want: Want) -> Option<Status> {
    match (state, want.check) {
        (State::Fresh | State::Early, _) => Some(Status::Hit),
        (State::Stale, _) => Some(Status::Stale),
        (State::Null, _) => Some(Status::Null),
        // While checks are finding rows, the filter's word is not good enough.
        (State::Nothing, None | Some(Check::Alarm)) => None,
        (State::Nothing, Some(_)) => Some(Status::Absent),
    }
}

impl Engine {
    /// `request.wait` is 0 if the server will not let this call block.
    pub(in crate::cache) fn lease(
        &mut self,
        (key, held): (Key<'_>, Held<'_>),
        want: Want,
        request: &Request,
        facts: Facts,
    ) -> Result<(Outcome, Edit<'static>), Refusal> {
        if held == Held::Foreign {
            return Err(Refusal::WrongType);
        }
        let (guard, now) = (want.guard, facts.now);
        let mut visit = self.begin(key, held, facts.expires_at, now);
        let target = Target {
            hash: visit.hash,
            guard,
            flight: visit.flight,
        };
        let loader = Loader {
            client: request.client,
            lease: request.lease.unwrap_or(self.guards[guard].settings.lease),
            nested: request.nested,
            batch: request.batch,
            check: want.check,
        };
        let makeshift = makeshift(visit.held.state(now), want);
        // An entry there would keep the filter from being built.
        if held == Held::Missing && self.guards.is_filter(key.name) {
            return Ok(self.reply_without_lease(guard, Status::Invalid.into()));
        }
        let is_refresh = makeshift.is_some_and(Status::has_value);
        let obstacle = self.obstacle(target, loader, now);
        let obstacle = obstacle.or(want.deferred.then_some(Obstacle::Crowded));
        let may_load = obstacle.is_none()
            && facts.room.takes_writes
            && (!is_refresh || request.force || self.admission.admit_refresh(guard, now));
        let outcome = match (obstacle, makeshift) {
            _ if may_load => {
                let status = if is_refresh {
                    Status::Refresh
                } else {
                    Status::Lock
                };
                self.stats.count_reply(guard, status);
                let flight = self.flight_for(&mut visit, guard);
                let number = self.grant(flight, loader, now);
                Outcome::Reply(Reply { status, number })
            }
            (_, Some(status)) => return Ok(self.reply_without_lease(guard, status.into())),
            (None, None) => return Err(Refusal::NoRoom),
            (Some(obstacle), None) if !self.should_block(obstacle, loader, request, facts) => {
                let reply = self.retry_reply(obstacle, guard, now);
                return Ok(self.reply_without_lease(guard, reply));
            }
            (Some(_), None) if held == Held::Missing && !facts.room.takes_writes => {
                return Err(Refusal::NoRoom);
            }
            (Some(_), None) => {
                let flight = self.flight_for(&mut visit, guard);
                Outcome::Blocked(self.block(flight, loader, now + request.wait, now))
            }
        };
        Ok((outcome, self.finish(&visit, Content::AsItIs)))
    }

    fn reply_without_lease(&mut self, guard: GuardId, reply: Reply) -> (Outcome, Edit<'static>) {
        self.stats.count_reply(guard, reply.status);
        (Outcome::Reply(reply), Edit::Leave)
    }

    fn flight_for(&mut self, visit: &mut Visit<'_>, guard: GuardId) -> FlightId {
        let open = || self.flights.open(visit.key, visit.hash, guard);
        *visit.flight.get_or_insert_with(open)
    }

    fn should_block(
        &self,
        obstacle: Obstacle,
        loader: Loader,
        request: &Request,
        facts: Facts,
    ) -> bool {
        let worth_waiting = match obstacle {
            // A blocked connection cannot finish its own loads, so it must not wait for them.
            Obstacle::Leased(lease) => lease.client != loader.client,
            // A check is paid for when it starts, so a queue of them would escape its ration.
            _ if loader.check.is_some() => false,
            Obstacle::NoSeat(_) | Obstacle::Crowded => !self.loads.any_run_on(loader.client),
            Obstacle::Until(_) => true,
        };
        request.wait > 0 && worth_waiting && self.memory.fits_waiter(self.waiters.len(), facts.room)
    }
}
