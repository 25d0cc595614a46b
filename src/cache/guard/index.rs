//! Finds the patterns that match a key without looking at the others.

use std::ops::Range;

use super::pattern::{Pattern, with_empty_hash_tag};
use super::trie::Trie;

/// What a key's best pattern stands for, and the parts of the key that it leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match<'k, T> {
    pub guard: T,
    pub id: &'k [u8],
    /// Empty unless the pattern has a `{}`.
    pub hash_tag: &'k [u8],
}

#[derive(Clone, Copy)]
struct Leaf<T> {
    value: T,
    hash_tag_at: usize,
}

/// Prefixes, each with the reversed suffixes that go with it.
type Patterns<T> = Trie<Trie<Option<Leaf<T>>>>;

/// Compared field by field: the most literal text wins, then the longer prefix.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Rank {
    literal: usize,
    prefix: usize,
}

impl Rank {
    fn id_range(self, text_length: usize) -> Range<usize> {
        self.prefix..text_length - (self.literal - self.prefix)
    }
}

#[derive(Default)]
pub struct Index<T> {
    plain: Patterns<T>,
    /// Those with a `{}`, which are matched against the key with its hash tag emptied.
    braced: Option<Patterns<T>>,
}

impl<T: Copy + Default> Index<T> {
    pub fn insert(&mut self, pattern: &Pattern, value: T) {
        let patterns = match pattern.hash_tag() {
            None => &mut self.plain,
            Some(_) => self.braced.get_or_insert_default(),
        };
        let reversed: Vec<u8> = pattern.suffix().iter().rev().copied().collect();
        let hash_tag_at = pattern.hash_tag().unwrap_or(0);
        *patterns.entry(pattern.prefix()).entry(&reversed) = Some(Leaf { value, hash_tag_at });
    }

    #[inline]
    pub fn for_each_match(&self, key: &[u8], mut visit: impl FnMut(T)) {
        walk(&self.plain, key, |_, leaf| visit(leaf.value));
        if let Some(braced) = &self.braced {
            walk_braced(braced, key, |_, found| visit(found.guard));
        }
    }

    /// With no match, the default value and the whole key.
    #[inline]
    pub fn find<'k>(&self, key: &'k [u8]) -> Match<'k, T> {
        let (mut best_rank, mut guard) = (Rank::default(), T::default());
        walk(&self.plain, key, |rank, leaf| {
            if rank > best_rank {
                (best_rank, guard) = (rank, leaf.value);
            }
        });
        let mut best = Match {
            guard,
            id: &key[best_rank.id_range(key.len())],
            hash_tag: &[],
        };
        if let Some(braced) = &self.braced {
            walk_braced(braced, key, |rank, found| {
                if rank > best_rank {
                    (best_rank, best) = (rank, found);
                }
            });
        }
        best
    }
}

#[inline]
fn walk<T: Copy>(patterns: &Patterns<T>, text: &[u8], mut visit: impl FnMut(Rank, Leaf<T>)) {
    patterns.walk::<false>(text, |prefix, suffixes| {
        suffixes.walk::<true>(&text[prefix..], |suffix, leaf| {
            let literal = prefix + suffix;
            if let Some(leaf) = leaf {
                visit(Rank { literal, prefix }, *leaf);
            }
        });
    });
}

#[inline(never)]
fn walk_braced<'k, T: Copy>(
    patterns: &Patterns<T>,
    key: &'k [u8],
    mut visit: impl FnMut(Rank, Match<'k, T>),
) {
    let Some((emptied, braced)) = with_empty_hash_tag(key) else {
        return;
    };
    walk(patterns, &emptied, |rank, leaf| {
        let id = rank.id_range(emptied.len());
        // A `{}` in a suffix must line up with the real hash tag, not with later braces.
        if leaf.hash_tag_at < rank.prefix || leaf.hash_tag_at + id.len() == braced.start {
            let shift = if braced.start < id.start {
                braced.len()
            } else {
                0
            };
            let found = Match {
                guard: leaf.value,
                id: &key[id.start + shift..id.end + shift],
                hash_tag: &key[braced.clone()],
            };
            visit(rank, found);
        }
    });
}
