//! What all primaries must agree on, in a form that merges to the same result in any order.
//!
//! Each option of a guard has its own version, so that two nodes may change different options at
//! once. A removed guard stays as a tombstone, or a node that still has it would bring it back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::codec;

/// Of tombstones, and of stamps. The oldest go first.
const MOST_KEPT: usize = 4096;

/// Of the versions of one stamp. With only the highest, one from a node that had not seen it yet
/// could be missed for good.
const VERSIONS_KEPT: usize = 8;

/// Names and values, as `CACHE.GUARD` takes them.
pub type GuardOptions = Vec<(String, Vec<u8>)>;

/// A logical database, and a pattern or, for all tagged entries, none.
pub type StampKey = (i32, Option<Vec<u8>>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// The time of day, but always above the version before. 0 for an adopted guard: one that no
    /// command of this cluster made.
    pub time: u64,
    /// Breaks ties.
    pub author: u64,
}

impl Version {
    fn after(self, earlier: Self) -> Self {
        let time = self.time.max(earlier.time.saturating_add(1));
        Self { time, ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct GuardRecord {
    changed: Version,
    removed: bool,
    /// Options older than this are gone.
    cleared: Version,
    options: BTreeMap<String, (Version, Vec<u8>)>,
}

impl GuardRecord {
    fn new(version: Version, reset: bool, options: Option<GuardOptions>) -> Self {
        let removed = options.is_none();
        let options = options.into_iter().flatten();
        Self {
            changed: version,
            removed,
            cleared: if reset { version } else { Version::default() },
            options: (options.map(|(name, value)| (name, (version, value)))).collect(),
        }
    }

    fn merge(&mut self, other: Self) {
        (self.changed, self.removed) =
            (self.changed, self.removed).max((other.changed, other.removed));
        self.cleared = self.cleared.max(other.cleared);
        for (name, theirs) in other.options {
            if self.options.get(&name).is_none_or(|ours| *ours < theirs) {
                self.options.insert(name, theirs);
            }
        }
        self.options.retain(|_, (set, _)| *set >= self.cleared);
    }

    fn options(&self) -> Option<GuardOptions> {
        let options = self.options.iter();
        let options = options.map(|(name, (_, value))| (name.clone(), value.clone()));
        (!self.removed).then(|| options.collect())
    }
}

/// All of a node's records, or a few that are news.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    guards: BTreeMap<Vec<u8>, GuardRecord>,
    /// The last few `CACHE.INVALIDATEALL` of each.
    stamps: BTreeMap<StampKey, BTreeSet<Version>>,
}

impl Records {
    pub fn to_bytes(&self) -> Vec<u8> {
        codec::to_bytes(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        codec::from_bytes(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.stamps.is_empty()
    }

    /// Each pattern with its options, or with none if the guard was removed.
    pub(super) fn guards(&self) -> impl Iterator<Item = (&[u8], Option<GuardOptions>)> {
        let guards = self.guards.iter();
        guards.map(|(pattern, record)| (&pattern[..], record.options()))
    }

    pub(super) fn stamps(&self) -> impl Iterator<Item = &StampKey> {
        self.stamps.keys()
    }

    pub(super) fn knows(&self, pattern: &[u8]) -> bool {
        self.guards.contains_key(pattern)
    }

    /// The news of a command that changes a guard, or with no options removes it.
    pub(super) fn guard_change(
        &self,
        pattern: Vec<u8>,
        reset: bool,
        options: Option<GuardOptions>,
        version: Version,
    ) -> Self {
        let mut record = self.guards.get(&pattern).cloned().unwrap_or_default();
        let version = version.after(record.changed);
        record.merge(GuardRecord::new(version, reset, options));
        Self {
            guards: [(pattern, record)].into(),
            ..Self::default()
        }
    }

    pub(super) fn stamp_change(&self, key: StampKey, version: Version) -> Self {
        let last = self.stamps.get(&key).and_then(BTreeSet::last);
        let version = version.after(last.copied().unwrap_or_default());
        Self {
            stamps: [(key, [version].into())].into(),
            ..Self::default()
        }
    }

    /// Records for guards from `redis.conf` or an older release. Any command's version is higher.
    pub(super) fn adoption(guards: Vec<(Vec<u8>, GuardOptions)>, author: u64) -> Self {
        let record = |options| GuardRecord::new(Version { time: 0, author }, true, Some(options));
        let guards = guards.into_iter();
        Self {
            guards: (guards.map(|(pattern, options)| (pattern, record(options)))).collect(),
            ..Self::default()
        }
    }

    /// So that an edited `redis.conf` counts, if no running node has the old one.
    pub(super) fn drop_adopted(&mut self) {
        self.guards.retain(|_, record| record.changed.time > 0);
    }

    /// Returns the records that changed, as they now are.
    pub(super) fn merge(&mut self, other: Self) -> Self {
        let mut news = Self::default();
        for (pattern, theirs) in other.guards {
            let ours = self.guards.get(&pattern);
            let mut merged = ours.cloned().unwrap_or_default();
            merged.merge(theirs);
            if ours != Some(&merged) {
                news.guards.insert(pattern, merged);
            }
        }
        for (key, theirs) in other.stamps {
            let ours = self.stamps.get(&key).cloned().unwrap_or_default();
            let highest = (&ours | &theirs).into_iter().rev().take(VERSIONS_KEPT);
            let merged: BTreeSet<_> = highest.collect();
            if ours != merged {
                news.stamps.insert(key, merged);
            }
        }
        self.overwrite(news.clone());
        news
    }

    pub(super) fn overwrite(&mut self, news: Self) {
        self.guards.extend(news.guards);
        self.stamps.extend(news.stamps);
        drop_oldest(&mut self.guards, |it| it.removed.then_some(it.changed));
        drop_oldest(&mut self.stamps, |versions| versions.last().copied());
    }
}

/// Of the values that have an `age`, keeps the [`MOST_KEPT`] newest.
fn drop_oldest<K: Ord, V>(map: &mut BTreeMap<K, V>, age: impl Fn(&V) -> Option<Version>) {
    if map.len() <= MOST_KEPT {
        return;
    }
    let mut versions: Vec<_> = map.values().filter_map(&age).collect();
    if let Some(excess) = versions.len().checked_sub(MOST_KEPT) {
        let oldest_kept = *versions.select_nth_unstable(excess).1;
        map.retain(|_, value| age(value).is_none_or(|version| version >= oldest_kept));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: u64) -> Version {
        Version { time, author: 1 }
    }

    fn set(name: &str, reset: bool, time: u64) -> Records {
        let options = vec![(name.into(), b"1".to_vec())];
        Records::default().guard_change(b"p:*".into(), reset, Some(options), at(time))
    }

    fn names_after(changes: impl IntoIterator<Item = Records>) -> Option<Vec<String>> {
        let mut records = Records::default();
        changes.into_iter().for_each(|it| drop(records.merge(it)));
        let (_, options) = records.guards().next().unwrap();
        Some(options?.into_iter().map(|(name, _)| name).collect())
    }

    #[test]
    fn a_reset_clears_only_older_options_in_whatever_order_it_arrives() {
        let mut changes = [set("a", false, 1), set("b", true, 2), set("c", false, 3)];
        for turn in 0..6 {
            changes.swap(turn % 2, 2);
            assert_eq!(names_after(changes.clone()).unwrap(), ["b", "c"]);
        }
    }

    #[test]
    fn a_tombstone_beats_an_adopted_guard() {
        let removal = Records::default().guard_change(b"p:*".into(), true, None, at(0));
        let adopted = Records::adoption(vec![(b"p:*".into(), vec![])], u64::MAX);
        assert_eq!(names_after([removal, adopted]), None);
    }

    #[test]
    fn tombstones_are_bounded_and_guards_stay() {
        let mut records = set("a", false, 1);
        for time in 2..MOST_KEPT as u64 + 12 {
            records.merge(records.guard_change(time.to_string().into(), true, None, at(time)));
        }
        assert_eq!(records.guards.len(), MOST_KEPT + 1);
        assert!(records.knows(b"p:*") && records.knows(b"12") && !records.knows(b"11"));
    }
}
