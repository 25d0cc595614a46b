//! A token bucket that may be overdrawn.

use crate::cache::time::Millis;

/// One check. Counting in thousandths makes each millisecond's refill a whole number.
pub const ONE: i64 = 1000;

/// Starts full.
#[derive(Default)]
pub struct Ration {
    level: i64,
    refilled_at: Millis,
}

impl Ration {
    /// Whether one more check would leave the level at or above `-overdraft`.
    #[inline]
    pub fn allows(&mut self, per_second: u64, burst: u64, overdraft: i64, now: Millis) -> bool {
        let elapsed = now.saturating_sub(self.refilled_at).min(u32::MAX.into());
        self.level = (self.level + (elapsed * per_second) as i64).min(burst as i64 * ONE);
        self.refilled_at = now;
        self.level - ONE >= -overdraft
    }

    pub fn spend(&mut self) {
        self.level -= ONE;
    }

    pub fn refund(&mut self) {
        self.level += ONE;
    }
}
