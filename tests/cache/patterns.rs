//! Which guard a key belongs to, and what its id is.

use crate::support::*;

fn assert_matches(patterns: &[&str], cases: &[(&str, &str, &str)]) {
    let reversed: Vec<_> = patterns.iter().rev().copied().collect();
    for patterns in [patterns, &reversed] {
        let (_server, mut client) = start(patterns);
        for &(key, guard, id) in cases {
            let explained = client.explain(key);
            assert_eq!(
                [explained.text("guard"), explained.text("id")],
                [guard, id],
                "{key}"
            );
        }
    }
}

#[test]
fn the_star_stands_for_the_id_wherever_it_is() {
    assert_matches(
        &["product:*", "user:*:profile", "*.json", "ab*ba"],
        &[
            ("product:7", "product:*", "7"),
            ("product:", "product:*", ""),
            ("product:7:*", "product:*", "7:*"),
            ("user:7:profile:profile", "user:*:profile", "7:profile"),
            ("user::profile", "user:*:profile", ""),
            ("a.json", "*.json", "a"),
            ("abba", "ab*ba", ""),
            ("aba", "*", "aba"),
            ("user:profile", "*", "user:profile"),
            ("Product:7", "*", "Product:7"),
            ("", "*", ""),
        ],
    );
}

#[test]
fn the_most_literal_text_wins_and_then_the_longer_prefix() {
    assert_matches(
        &["a:*", "a:b:*", "a:*:long", "a:*:z", "*:much-longer"],
        &[
            ("a:1", "a:*", "1"),
            ("a:b:1", "a:b:*", "1"),
            ("a:b:1:long", "a:*:long", "b:1"),
            ("a:b:1:z", "a:b:*", "1:z"),
            ("a:c:z", "a:*:z", "c"),
            ("a:b:1:much-longer", "*:much-longer", "a:b:1"),
        ],
    );
}

#[test]
fn other_glob_characters_are_literal() {
    assert_matches(
        &["a?[bc]\\*"],
        &[("a?[bc]\\1", "a?[bc]\\*", "1"), ("axb1", "*", "axb1")],
    );
}

#[test]
fn braces_match_any_hash_tag() {
    assert_matches(
        &["p:{}:*", "p:{7}:special:*", "*:{}"],
        &[
            ("p:{7}:4711", "p:{}:*", "4711"),
            ("p:{long tag}:4711", "p:{}:*", "4711"),
            ("p:{7}:special:1", "p:{7}:special:*", "1"),
            ("4711:{7}", "*:{}", "4711"),
            ("p:7:4711", "*", "p:7:4711"),
            ("p:{7:4711", "*", "p:{7:4711"),
        ],
    );
}

#[test]
fn a_removed_guard_leaves_its_keys_to_the_next_best() {
    let (_server, mut client) = start(&["a:*", "a:b:*"]);
    for (removed, next) in [("a:b:*", "a:*"), ("a:*", "*")] {
        assert!(client.yes_or_no(("CACHE.UNGUARD", removed)));
        assert_eq!(client.explain("a:b:1").text("guard"), next);
    }
}

#[test]
fn a_pattern_has_exactly_one_star() {
    let (_server, mut client) = start(&[]);
    for pattern in ["", "product", "**", "a:*:*"] {
        let error = client.run(("CACHE.GUARD", pattern)).error();
        assert!(error.starts_with("ERR") && error.contains('*'), "{error}");
    }
    assert_eq!(client.guards().len(), 1);
}
