//! What a snapshot or `RESTORE` hands us: entries, and filters in both formats.

#![no_main]

use cacheguard::cache::entry::Entry;
use cacheguard::filter::{Format, fuzz};
use cacheguard_fuzz::{checks, our_filter, redisbloom_filter, seed_corpus};

fn seeds() -> [Vec<u8>; 4] {
    [
        Entry::empty().head().to_vec(),
        fuzz::packed_snapshot(&our_filter(), Format::Ours),
        fuzz::packed_snapshot(&redisbloom_filter(), Format::Ours),
        fuzz::packed_snapshot(&redisbloom_filter(), Format::RedisBloom),
    ]
}

libfuzzer_sys::fuzz_target!(init: seed_corpus("snapshot", seeds()), |data: &[u8]| {
    checks::entry(data);
    fuzz::snapshot(data);
});
