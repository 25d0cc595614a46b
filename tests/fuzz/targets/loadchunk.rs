//! The calls of `BF.LOADCHUNK`, in both formats.

#![no_main]

use cacheguard::filter::fuzz;
use cacheguard_fuzz::{our_filter, redisbloom_filter, seed_corpus};

fn seeds() -> [Vec<u8>; 2] {
    [our_filter(), redisbloom_filter()].map(|filter| fuzz::packed_dump(&filter))
}

libfuzzer_sys::fuzz_target!(init: seed_corpus("loadchunk", seeds()), |data: &[u8]| fuzz::dump(data));
