//! Numbers that are never issued twice.

use super::time::Millis;

/// Names one load. Tokens only grow, so "everything issued so far" is a single number.
pub type Token = u64;

/// Names one blocked call. Drawn from the same sequence as tokens, so the two can be ordered.
pub type Ticket = u64;

/// 2026-01-01. From here, 41 bits of milliseconds last until 2095.
const EPOCH: Millis = 1_767_225_600_000;
const BITS_PER_MILLISECOND: u32 = 11;
/// Leaves room to count upward below 2^52, whatever the clock says.
const LAST_MILLISECOND: Millis = (1 << 41) - (1 << 36);

/// Follows the clock, which keeps runs apart, from a random offset, which keeps nodes apart.
pub struct Tokens {
    last: Token,
    rng: fastrand::Rng,
}

impl Tokens {
    pub fn new(seed: u64) -> Self {
        Self {
            last: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn issue(&mut self, now: Millis) -> Token {
        let tick = now.saturating_sub(EPOCH).min(LAST_MILLISECOND) << BITS_PER_MILLISECOND;
        if self.last <= tick {
            self.last = tick + self.rng.u64(..1 << (BITS_PER_MILLISECOND - 1));
        }
        self.last += 1;
        self.last
    }

    pub fn last(&self) -> Token {
        self.last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_grow_and_stay_below_2_to_the_52_on_any_clock() {
        let mut tokens = Tokens::new(1);
        let issued = [0, EPOCH + 5, EPOCH + 5, EPOCH, u64::MAX, 0].map(|now| tokens.issue(now));
        assert!(issued.is_sorted_by(|a, b| a < b));
        assert!(issued[0] > 0 && issued[5] < 1 << 52);
    }

    #[test]
    fn a_later_run_starts_above_an_earlier_one() {
        let mut earlier = Tokens::new(1);
        let last = (0..1000).map(|_| earlier.issue(EPOCH + 7)).last().unwrap();
        assert!(Tokens::new(1).issue(EPOCH + 8) > last);
    }
}
