//! What must hold for any bytes. The property tests and the fuzz targets both run these.

use cacheguard::LoadArgs;
use cacheguard::cache::entry::Entry;
use cacheguard::cache::guard::{GuardChange, Guards, IdRule};

fn words(data: &[u8]) -> Vec<&[u8]> {
    data.split(|&byte| byte == b' ').collect()
}

fn assert_printable(error: impl ToString) {
    let text = error.to_string();
    assert!(text.len() < 1000 && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
}

/// Arguments, split at spaces: a guard reads back as itself, and an error is one printable line.
pub fn arguments(data: &[u8]) {
    let words = words(data);
    if let Err(error) = LoadArgs::parse(&words) {
        assert_printable(error);
    }
    for (_, rule) in IdRule::NAMED {
        assert!(rule == IdRule::Any || !rule.allows(data) || data.len() <= 254);
    }
    match GuardChange::parse(words.into_iter()).map(|change| change.applied_to(None)) {
        Ok(definition) => {
            let args = definition.to_args();
            let again = GuardChange::parse(args.iter().map(Vec::as_slice));
            assert_eq!(again.unwrap().applied_to(None), definition);
        }
        Err(error) => assert_printable(error),
    }
}

/// A key and then patterns, split at spaces: the index agrees with trying each pattern in turn.
pub fn patterns(data: &[u8]) {
    let words = words(data);
    let (key, mut guards) = (words[0], Guards::default());
    for pattern in words[1..].iter().take(64) {
        if let Ok(change) = GuardChange::parse([*pattern].into_iter()) {
            guards.set(change.applied_to(None)).unwrap();
        }
    }
    let candidates = guards.iter().filter_map(|guard| {
        let pattern = &guard.definition.pattern;
        let rank = (
            pattern.text().len(),
            pattern.prefix().len(),
            pattern.hash_tag().is_none(),
        );
        Some((rank, guard.id, match_slowly(pattern.text(), key)?))
    });
    let (_, guard, (id, tag)) = candidates.max_by_key(|(rank, ..)| *rank).unwrap();
    let found = guards.find(key);
    assert_eq!((found.guard, found.id, found.hash_tag), (guard, id, tag));
}

/// Puts the key's hash tag into the pattern, then compares both ends. Gives the id and the tag.
fn match_slowly<'a>(pattern: &[u8], key: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let star = pattern.iter().position(|&byte| byte == b'*')?;
    let (mut prefix, mut suffix) = (pattern[..star].to_vec(), pattern[star + 1..].to_vec());
    let mut tag = &key[..0];
    if let Some(at) = pattern.windows(2).position(|pair| pair == b"{}") {
        let open = key.iter().position(|&byte| byte == b'{')?;
        let length = key[open + 1..].iter().position(|&byte| byte == b'}')?;
        tag = Some(&key[open + 1..][..length]).filter(|tag| !tag.is_empty())?;
        if at < star {
            prefix.splice(at + 1..at + 1, tag.iter().copied());
        } else {
            suffix.splice(at - star..at - star, tag.iter().copied());
            let brace_in_key = key.len().checked_sub(suffix.len())? + (at - star - 1);
            (brace_in_key == open).then_some(())?;
        }
    }
    Some((key.strip_prefix(&*prefix)?.strip_suffix(&*suffix)?, tag))
}

/// A stored head and then its value: what is accepted is written back the same.
pub fn entry(data: &[u8]) {
    for head_bytes in [20, 26, data.len()] {
        let (head, value) = data.split_at(data.len().min(head_bytes));
        match Entry::decode(head, value) {
            Ok(entry) => {
                assert_eq!(*entry.head(), *head);
                assert!(entry.header.life.refresh_at <= entry.header.life.stale_until);
            }
            Err(error) => assert_printable(error),
        }
    }
}
