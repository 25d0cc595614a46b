//! Finds a key's guard without looking at the others.

use std::ops::Range;

use smallvec::SmallVec;

use super::GuardId;
use super::pattern::{Pattern, hash_tag};
use super::trie::Trie;

/// A key's guard, and the parts of the key that its pattern leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match<'a> {
    pub guard: GuardId,
    pub id: &'a [u8],
    /// Empty unless the pattern has a `{}`.
    pub tag: &'a [u8],
}

#[derive(Clone, Copy)]
struct Leaf {
    guard: GuardId,
    tag_at: usize,
}

/// Prefixes, each with the reversed suffixes that go with it.
type Patterns = Trie<Trie<Option<Leaf>>>;

/// Compared field by field: the most literal text wins, then the longer prefix.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Rank {
    literal: usize,
    prefix: usize,
}

#[derive(Default)]
pub struct Index {
    plain: Patterns,
    /// Matched against the key with its hash tag emptied.
    tagged: Option<Patterns>,
}

impl Index {
    pub fn insert(&mut self, pattern: &Pattern, guard: GuardId) {
        let patterns = match pattern.tag() {
            None => &mut self.plain,
            Some(_) => self.tagged.get_or_insert_default(),
        };
        let reversed: Vec<u8> = pattern.suffix().iter().rev().copied().collect();
        let tag_at = pattern.tag().unwrap_or(0);
        *patterns.entry(pattern.prefix()).entry(&reversed) = Some(Leaf { guard, tag_at });
    }

    #[inline]
    pub fn find<'a>(&self, key: &'a [u8]) -> Match<'a> {
        let (rank, guard) = best(&self.plain, key, |_, _| true);
        let plain = Match {
            guard,
            id: &key[id_range(rank, key.len())],
            tag: &[],
        };
        let tagged = self.tagged.as_ref();
        let tagged = tagged.and_then(|patterns| find_tagged(patterns, key, rank));
        tagged.unwrap_or(plain)
    }
}

fn id_range(rank: Rank, text_length: usize) -> Range<usize> {
    rank.prefix..text_length - (rank.literal - rank.prefix)
}

#[inline]
fn best(patterns: &Patterns, text: &[u8], fits: impl Fn(Rank, Leaf) -> bool) -> (Rank, GuardId) {
    let mut best = (Rank::default(), GuardId::FALLBACK);
    patterns.walk(text.iter(), |prefix, suffixes| {
        suffixes.walk(text[prefix..].iter().rev(), |suffix, leaf| {
            let literal = prefix + suffix;
            let rank = Rank { literal, prefix };
            if let Some(leaf) = leaf.filter(|&leaf| rank > best.0 && fits(rank, leaf)) {
                best = (rank, leaf.guard);
            }
        });
    });
    best
}

fn find_tagged<'a>(patterns: &Patterns, key: &'a [u8], to_beat: Rank) -> Option<Match<'a>> {
    let tag = hash_tag(key)?;
    let mut emptied = SmallVec::<[u8; 128]>::from_slice(&key[..tag.start]);
    emptied.extend_from_slice(&key[tag.end..]);
    // A `{}` in a suffix must line up with the real tag, not with later braces.
    let (rank, guard) = best(patterns, &emptied, |rank, leaf| {
        let id_length = emptied.len() - rank.literal;
        leaf.tag_at < rank.prefix || leaf.tag_at + id_length == tag.start
    });
    if rank <= to_beat {
        return None;
    }
    let id = id_range(rank, emptied.len());
    let shift = if tag.start < id.start { tag.len() } else { 0 };
    Some(Match {
        guard,
        id: &key[id.start + shift..id.end + shift],
        tag: &key[tag],
    })
}
