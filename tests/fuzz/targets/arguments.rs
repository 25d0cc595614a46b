//! Guard options, load arguments, patterns and files of ids.

#![no_main]

use cacheguard_fuzz::{checks, seed_corpus};

const SEEDS: [&[u8]; 4] = [
    b"p:{}:* RESET FILTER f{} ID email TTL 5m JITTER 3 STALE 0 MAXLOADS 9 PLAINGET yes",
    b"guard * RATE 5 LEASE 10ms bf-aliases no guard a* COOLDOWN 1d",
    b"user:{7}:1:name user:* user:{}:*:name *:name user:{7}:*",
    b"\xff\xfe1\0\r\0\n\0 \x002\0",
];

libfuzzer_sys::fuzz_target!(init: seed_corpus("arguments", SEEDS.map(Vec::from)), |data: &[u8]| {
    checks::arguments(data);
    checks::patterns(data);
    cacheguard::filter::fuzz::lines(data);
});
