//! A token bucket kept as one instant (the generic cell rate algorithm).

use super::time::Millis;

const NANOS_PER_MILLI: u64 = 1_000_000;
const NANOS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Rate {
    nanos_each: u64,
    burst: u64,
}

impl Rate {
    /// `None` for a rate of 0.
    pub fn new(per_second: u64, burst: u64) -> Option<Self> {
        (per_second > 0).then(|| Self {
            nanos_each: NANOS_PER_SECOND.div_ceil(per_second),
            burst: burst.max(1),
        })
    }

    pub fn shared_by(self, nodes: u64) -> Self {
        Self {
            nanos_each: self.nanos_each * nodes,
            burst: (self.burst / nodes).max(1),
        }
    }
}

/// Starts full.
#[derive(Default)]
pub struct Bucket {
    full_at_nanos: u64,
}

impl Bucket {
    /// When the next start is allowed; `now` if it is.
    pub fn ready_at(&mut self, rate: Rate, now: Millis) -> Millis {
        // A raised rate or a clock set back leaves the bucket empty, never in debt.
        let if_empty = now.saturating_mul(NANOS_PER_MILLI) + rate.burst * rate.nanos_each;
        self.full_at_nanos = self.full_at_nanos.min(if_empty);
        let may_lack = (rate.burst - 1) * rate.nanos_each;
        let ready_at = self.full_at_nanos.saturating_sub(may_lack);
        ready_at.div_ceil(NANOS_PER_MILLI).max(now)
    }

    pub fn take(&mut self, rate: Rate, now: Millis) {
        let now = now.saturating_mul(NANOS_PER_MILLI);
        self.full_at_nanos = self.full_at_nanos.max(now) + rate.nanos_each;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(bucket: &mut Bucket, rate: Rate, now: Millis) -> u64 {
        let mut taken = 0;
        while bucket.ready_at(rate, now) == now {
            bucket.take(rate, now);
            taken += 1;
        }
        taken
    }

    #[test]
    fn a_burst_is_followed_by_the_steady_rate() {
        let (mut bucket, rate) = (Bucket::default(), Rate::new(2500, 250).unwrap());
        assert_eq!(drain(&mut bucket, rate, 1000), 250);
        let steady: u64 = (1001..=2000).map(|now| drain(&mut bucket, rate, now)).sum();
        assert_eq!(steady, 2500);
    }

    #[test]
    fn a_clock_set_back_costs_one_interval() {
        let (mut bucket, rate) = (Bucket::default(), Rate::new(10, 1).unwrap());
        bucket.take(rate, 9_000_000);
        assert_eq!(bucket.ready_at(rate, 1000), 1100);
    }
}
