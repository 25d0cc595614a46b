//! Which of the ids that a filter rejects are loaded anyway, in case it lacks their row.
//!
//! Such a load is a check. A real row is asked for again and again, and a made-up id seldom is. So
//! checks are rationed, and the more often an id was asked for, the deeper it may overdraw a ration.
//! That puts the likeliest ids first without sorting them, and wastes nothing when there are none.

mod ration;
mod rejected;

use self::ration::{ONE, Ration};
use self::rejected::{RejectedIds, Sighting};
use super::guard::{Guard, GuardId, PerGuard, Verify};
use super::memory::Memory;
use super::time::Millis;

const ROUTINE_PER_SECOND: u64 = 10;
const ALARM_PER_SECOND: u64 = 100;
const REJECTIONS_PER_SPOT_CHECK: u32 = 100;

/// Why a rejected id is loaded, which says what ration pays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The caller sent `FORCE`; this is not rationed.
    Forced,
    /// `VERIFY` is a number, or the filter is suspect.
    Steady,
    /// The id is still asked for a `NULLTTL` after its first rejection.
    Overdue,
    /// One rejection in a hundred.
    Spot,
    /// A check has lately found a row, so there are probably more.
    Alarm,
}

pub enum Decision {
    Absent,
    Check(Check),
    /// Checks keep finding rows, but too many are running: better to ask again than to hear "absent".
    Later,
}

#[derive(Default)]
struct GuardChecks {
    steady: Ration,
    routine: Ration,
    alarm: Ration,
    alarm_until: Millis,
    last_found_a_row: bool,
    /// Since the filter was sealed.
    rows_found: u64,
    rejections: u32,
    running: u64,
}

#[derive(Default)]
pub struct Checks {
    guards: PerGuard<GuardChecks>,
    rejected: RejectedIds,
}

/// Rises from 0 for an id's first request toward `most`.
fn overdraft(asks: u8, most: u64) -> i64 {
    let asks = i64::from(asks);
    most as i64 * ONE * (asks - 1) / (asks + 7)
}

impl GuardChecks {
    #[inline]
    fn routine(&mut self, id: Sighting, null_ttl: Millis, now: Millis) -> Option<Check> {
        self.rejections = self.rejections.saturating_add(1);
        let (check, overdraft) = match (id.age >= null_ttl, id.checked) {
            (true, false) => (Check::Overdue, 2 * ONE + overdraft(id.asks, 7)),
            (true, true) => (Check::Overdue, ONE),
            (false, false) if self.rejections >= REJECTIONS_PER_SPOT_CHECK => (Check::Spot, 0),
            _ => return None,
        };
        // On a slow database, routine checks must not pile up and take the seats.
        let allowed = self.routine.allows(ROUTINE_PER_SECOND, 1, overdraft, now)
            && self.running < ROUTINE_PER_SECOND;
        allowed.then_some(check)
    }
}

impl Checks {
    /// Starts to fetch what [`Self::consider`] needs, so that it arrives while the filter is asked.
    #[inline]
    pub fn prefetch(&self, key_hash: u64) {
        self.rejected.prefetch(key_hash);
    }

    /// For an id that the guard's filter has rejected. `least_rate` is 0 unless that is suspect.
    #[inline]
    pub fn consider(
        &mut self,
        guard: &Guard,
        key_hash: u64,
        least_rate: u64,
        memory: &Memory,
        now: Millis,
    ) -> Decision {
        let (auto, rate) = match guard.settings.verify {
            Verify::Auto => (true, least_rate),
            Verify::PerSecond(rate) => (false, rate.max(least_rate)),
        };
        if !auto && rate == 0 {
            return Decision::Absent;
        }
        let id = self.rejected.note(key_hash, memory, now);
        let checks = &mut self.guards[guard.id];
        let affords =
            |ration: &mut Ration, rate| ration.allows(rate, rate, overdraft(id.asks, rate), now);
        let alarmed = auto && now < checks.alarm_until;
        if alarmed && affords(&mut checks.alarm, ALARM_PER_SECOND) {
            Decision::Check(Check::Alarm)
        } else if rate > 0 && affords(&mut checks.steady, rate) {
            Decision::Check(Check::Steady)
        } else if auto && let Some(check) = checks.routine(id, guard.settings.null_ttl, now) {
            Decision::Check(check)
        } else if alarmed && checks.last_found_a_row {
            Decision::Later
        } else {
            Decision::Absent
        }
    }

    pub fn started(&mut self, guard: GuardId, check: Check, key_hash: u64, now: Millis) {
        self.rejected.mark_checked(key_hash, now);
        let checks = &mut self.guards[guard];
        match check {
            Check::Forced => {}
            Check::Steady => checks.steady.spend(),
            Check::Alarm => checks.alarm.spend(),
            Check::Overdue | Check::Spot => {
                checks.routine.spend();
                checks.running += 1;
            }
        }
        if check == Check::Spot {
            checks.rejections = 0;
        }
    }

    /// The check's token has ended, whatever it found.
    pub fn ended(&mut self, guard: GuardId, check: Check) {
        let checks = &mut self.guards[guard];
        checks.last_found_a_row = false;
        if matches!(check, Check::Overdue | Check::Spot) {
            // The key may have changed its guard on the way.
            checks.running = checks.running.saturating_sub(1);
        }
    }

    /// Follows [`Self::ended`].
    pub fn found_a_row(&mut self, guard: &Guard, check: Check, now: Millis) {
        let checks = &mut self.guards[guard.id];
        checks.last_found_a_row = true;
        checks.rows_found += 1;
        checks.alarm_until = now + guard.settings.null_ttl;
        if check == Check::Alarm {
            checks.alarm.refund();
        }
    }

    /// The guard's filter is new, or was declared complete just now.
    pub fn start_afresh(&mut self, guard: GuardId) {
        let checks = &mut self.guards[guard];
        (checks.rejections, checks.alarm_until, checks.rows_found) = (0, 0, 0);
    }

    pub fn rows_found_since_seal(&self, guard: GuardId) -> u64 {
        self.guards[guard].rows_found
    }

    pub fn guard_added(&mut self, guard: GuardId) {
        self.guards.reset(guard);
    }

    /// After keys have changed their guards, so that no check is waited for in the wrong place.
    pub fn forget_running(&mut self) {
        self.guards
            .values_mut()
            .for_each(|checks| checks.running = 0);
    }

    pub fn forget_ids(&mut self) {
        self.rejected = RejectedIds::default();
    }
}
