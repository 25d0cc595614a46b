//! How long loads take: percentiles for operators, and retry delays for callers who poll.

use super::time::Millis;

/// Each power of two is cut into 2^3 buckets, so a percentile is off by at most an eighth.
const PRECISION_BITS: u32 = 3;
const LONGEST_COUNTED: Millis = (1 << 24) - 1;
const BUCKETS: usize = bucket_of(LONGEST_COUNTED) + 1;
/// At this many samples every count is halved, so that the percentiles follow recent loads.
const SAMPLES_KEPT: u16 = 4096;
const FIRST_GUESS: Millis = 20;

const fn bucket_of(took: Millis) -> usize {
    let shift = (took | 1).ilog2().saturating_sub(PRECISION_BITS);
    ((shift as usize) << PRECISION_BITS) + (took >> shift) as usize
}

fn longest_in(bucket: usize) -> Millis {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    (((bucket - (shift << PRECISION_BITS)) as Millis + 1) << shift) - 1
}

pub struct LoadTimes {
    counts: [u16; BUCKETS],
    samples: u16,
    moving_average: Option<f32>,
}

impl Default for LoadTimes {
    fn default() -> Self {
        Self {
            counts: [0; BUCKETS],
            samples: 0,
            moving_average: None,
        }
    }
}

impl LoadTimes {
    pub fn record(&mut self, took: Millis) {
        if self.samples == SAMPLES_KEPT {
            self.counts.iter_mut().for_each(|count| *count /= 2);
            self.samples = self.counts.iter().sum();
        }
        self.counts[bucket_of(took.min(LONGEST_COUNTED))] += 1;
        self.samples += 1;
        let average = self.moving_average.unwrap_or(took as f32);
        self.moving_average = Some(average + (took as f32 - average) / 4.0);
    }

    pub fn percentile(&self, percent: u64) -> Millis {
        let rank = (u64::from(self.samples) * percent).div_ceil(100);
        let mut below = 0;
        let reached = self.counts.iter().position(|&count| {
            below += u64::from(count);
            below >= rank
        });
        reached.map_or(0, longest_in)
    }

    pub fn typical(&self) -> Millis {
        let average = self.moving_average;
        average.map_or(FIRST_GUESS, |average| average.ceil() as Millis)
    }

    /// When to look again at a load that has run for `elapsed`: just after it should end, or, once
    /// it is overdue, at growing intervals.
    pub fn retry_delay(&self, elapsed: Millis) -> Millis {
        let typical = self.typical();
        match self.moving_average {
            None => FIRST_GUESS.max(elapsed / 2),
            Some(_) if elapsed < typical => typical - elapsed + typical / 16,
            Some(_) => (typical / 8).max((elapsed - typical) / 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_overstates_by_at_most_an_eighth() {
        for took in (0..5000).chain([LONGEST_COUNTED]) {
            let stated = longest_in(bucket_of(took));
            assert!((took..=took + took / 8).contains(&stated), "{took}");
        }
    }

    #[test]
    fn percentiles_follow_recent_loads() {
        let mut times = LoadTimes::default();
        assert_eq!(times.percentile(99), 0);
        (0..10_000).for_each(|i| times.record(if i % 20 == 0 { 511 } else { 7 }));
        assert_eq!((times.percentile(50), times.percentile(99)), (7, 511));
        (0..20_000).for_each(|_| times.record(3));
        assert_eq!(times.percentile(99), 3);
    }
}
