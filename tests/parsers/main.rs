//! Seeded property tests of the cache's parsers. The filter's are beside its code.

mod checks;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::string::bytes_regex;
use proptest::test_runner::{Config, RngSeed};

const WORD: &str = "(?-u)guard|bf-aliases|RESET|FILTER|id|TTL|jitter|STALE|LEASE|MAXLOADS|PLAINGET\
    |uint|yes|no|[0-9]{1,21}(ms|s|m|h|d)?|[a*{}\\x00\\xff\\r\\n]{0,5}";
const OPTION: &str = "(TTL|NULLTTL|STALE|LEASE|GRACE|COOLDOWN) [0-9]{1,4}(ms|s|m|h|d)\
    |(JITTER|EARLY|MAXLOADS|RATE|VERIFY) [0-9]{1,2}|ID (uint|uuid|email|any)\
    |PLAINGET (yes|no)|FILTER f(\\{\\})?";

fn line(first: &str, word: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let words = vec(bytes_regex(word).unwrap(), 0..8);
    let parts = (bytes_regex(first).unwrap(), words);
    parts.prop_map(|(first, rest)| [vec![first], rest].concat().join(&b' '))
}

proptest! {
    #![proptest_config(Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_arguments_give_a_guard_or_a_printable_error(data in line("guard|k:\\*|\\*", WORD)) {
        checks::arguments(&data);
    }

    #[test]
    fn a_guard_reads_back_as_itself(data in line("k:(\\{\\})?\\*", OPTION)) {
        checks::arguments(&data);
    }

    #[test]
    fn the_index_finds_the_best_pattern(
        data in line("([ab]|\\{[ab]?\\}|\\{|\\}){0,5}", "([ab]|\\{a?\\}){0,2}\\*([ab]|\\{a?\\}|\\}){0,2}"),
    ) {
        checks::patterns(&data);
    }

    #[test]
    fn an_entry_is_refused_or_kept_as_it_is(
        data in bytes_regex("(?-u)[\\x00-\\x02][\\x00-\\x03]([\\x00\\x01]\\x00{5}){2,3}v?").unwrap(),
    ) {
        checks::entry(&data);
    }
}
