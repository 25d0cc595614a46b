//! Which filters the guards are using: to keep those from eviction, and to report their state.

use super::guard::{GuardId, PerGuard};
use super::key::Db;
use super::screening::FilterName;
use super::time::{MINUTE, Millis};

/// Filters are touched once in each period of 2^9 ms.
const TOUCH_PERIOD_BITS: u32 = 9;
const TOUCH_NOTES: usize = 4096;

#[derive(Default)]
struct Watched {
    /// In which database and period a filter without a hash tag was last touched.
    touched: (Db, u64),
    last_used: Option<(Db, FilterName, Millis)>,
    /// The latest filter that was found not to be sealed, and until when it stands for the guard.
    troubled: Option<(Db, FilterName, Millis)>,
    quiet_until: Millis,
}

pub struct FilterWatch {
    guards: PerGuard<Watched>,
    /// Hashes of guards' other filters, each with the period in which it was touched.
    touched: Box<[u64; TOUCH_NOTES]>,
}

impl Default for FilterWatch {
    fn default() -> Self {
        Self {
            guards: PerGuard::default(),
            touched: Box::new([0; TOUCH_NOTES]),
        }
    }
}

impl FilterWatch {
    pub fn start_afresh(&mut self, guard: GuardId) {
        self.guards.reset(guard);
    }

    /// `which` tells a guard's filters apart, if it has several.
    #[inline]
    pub fn touch_is_due(
        &mut self,
        guard: GuardId,
        db: Db,
        which: Option<u64>,
        now: Millis,
    ) -> bool {
        let period = now >> TOUCH_PERIOD_BITS;
        let Some(hash) = which else {
            return std::mem::replace(&mut self.guards[guard].touched, (db, period))
                != (db, period);
        };
        let note = hash ^ period;
        std::mem::replace(&mut self.touched[hash as usize % TOUCH_NOTES], note) != note
    }

    /// The database in which the guard has had traffic within the last second or so.
    pub fn in_use(&self, guard: GuardId, now: Millis) -> Option<Db> {
        let (db, _, at) = self.guards[guard].last_used.as_ref()?;
        (now < at + (3 << TOUCH_PERIOD_BITS)).then_some(*db)
    }

    pub fn note_use(&mut self, guard: GuardId, db: Db, filter: &FilterName, now: Millis) {
        self.guards[guard].last_used = Some((db, filter.clone(), now));
    }

    pub fn note_trouble(&mut self, guard: GuardId, db: Db, filter: &FilterName, now: Millis) {
        self.guards[guard].troubled = Some((db, filter.clone(), now + MINUTE));
    }

    /// The log gets one line a minute for each guard.
    pub fn may_warn(&mut self, guard: GuardId, now: Millis) -> bool {
        let quiet_until = &mut self.guards[guard].quiet_until;
        let may = now >= *quiet_until;
        if may {
            *quiet_until = now + MINUTE;
        }
        may
    }

    /// The filter whose state is reported for the guard, if traffic has shown one.
    pub fn to_report(&self, guard: GuardId, now: Millis) -> Option<(Db, FilterName)> {
        let Watched {
            troubled,
            last_used,
            ..
        } = &self.guards[guard];
        let troubled = troubled.as_ref().filter(|(_, _, until)| now < *until);
        let (db, filter, _) = troubled.or(last_used.as_ref())?;
        Some((*db, filter.clone()))
    }
}
