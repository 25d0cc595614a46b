//! Numbers that are never issued twice.

use std::ops::Range;

/// Names one load. Tokens only grow, so "everything issued so far" is a single number.
pub type Token = u64;

/// Names one blocked call. Drawn from the same sequence as tokens, so the two can be ordered.
pub type Ticket = u64;

/// Lua prints numbers exactly only below 10^14. From any of these starts, a server that grants
/// 100,000 leases a second stays below that for 22 years without a restart.
const STARTS: Range<Token> = 1_000_000_000_000..30_000_000_000_000;

/// Counts up from a random start, which keeps nodes and restarts apart.
pub struct Tokens {
    last: Token,
}

impl Tokens {
    pub fn new(seed: u64) -> Self {
        Self {
            last: fastrand::Rng::with_seed(seed).u64(STARTS),
        }
    }

    pub fn issue(&mut self) -> Token {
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
    fn runs_start_far_apart_and_far_below_10_to_the_14() {
        let mut starts: Vec<_> = (0..100).map(|seed| Tokens::new(seed).issue()).collect();
        starts.sort_unstable();
        assert!(starts.is_sorted_by(|a, b| *a + 1_000_000 < *b));
        assert!(starts[99] < 10u64.pow(14) / 3);
    }
}
