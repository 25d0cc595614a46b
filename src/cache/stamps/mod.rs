//! When groups and keys were last invalidated.
//!
//! Invalidating a group touches none of its entries. It leaves a mark with a new stamp, and an entry
//! with a lower stamp is outdated when it is next read. Stamps mean something only on this node: an
//! entry is judged before it leaves, and gets a new stamp where it arrives.

mod clock;
mod mark;
mod patterns;
mod table;

use std::collections::BTreeMap;

use ahash::RandomState;

use self::clock::Clock;
use self::mark::Mark;
use self::patterns::PatternMarks;
use self::table::Table;
use super::entry::{ARRIVED, Stamp, Tag, Tags, widen};
use super::guard::{MAX_GUARDS, Pattern};
use super::key::{Db, Key};
use super::memory::Memory;
use super::time::Millis;

/// In one logical database. Only guards that come and go can reach this.
const MAX_PATTERNS: usize = 2 * MAX_GUARDS;

/// Of an invalidation from before this node's data was loaded. It outdates only what arrives later.
const LONG_AGO: Stamp = ARRIVED + 1;

const BUCKETS: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq)]
pub enum Group {
    Tags(Vec<Tag>),
    /// Every entry that has a tag.
    Tagged,
    Pattern(Pattern),
    /// Stands in for patterns that were forgotten: every entry, and every plain string with a guard.
    Everything,
}

#[derive(Default)]
struct DbMarks {
    patterns: PatternMarks,
    tagged: Mark,
    everything: Mark,
    has_tag_marks: bool,
}

pub struct Stamps {
    clock: Clock,
    dbs: BTreeMap<Db, DbMarks>,
    tags: Table,
    /// The latest stamp among the tags that hash to each bucket. It is small enough to stay in the
    /// processor's cache, and spares most lookups in `tags`.
    buckets: Vec<Stamp>,
    keys: Table,
    /// Entries with these stamps or higher need no lookup.
    latest_for_untagged: Stamp,
    latest_for_tagged: Stamp,
    /// Any key may have been invalidated up to here, before this node was in charge of it.
    history_begins: Stamp,
    hasher: RandomState,
}

#[inline]
fn bucket_of(tag: Tag) -> usize {
    widen(tag) as usize % BUCKETS
}

impl Stamps {
    pub fn new(hasher: RandomState, now: Millis) -> Self {
        let clock = Clock::new(now);
        Self {
            history_begins: clock.stamp_at(now),
            clock,
            dbs: BTreeMap::new(),
            tags: Table::default(),
            buckets: Vec::new(),
            keys: Table::default(),
            latest_for_untagged: ARRIVED,
            latest_for_tagged: ARRIVED,
            hasher,
        }
    }

    #[inline]
    pub fn current(&mut self) -> Stamp {
        self.clock.current()
    }

    #[inline]
    fn tag_hash(&self, db: Db, tag: Tag) -> u64 {
        self.hasher.hash_one((db, widen(tag)))
    }

    pub fn invalidate(
        &mut self,
        db: Db,
        group: &Group,
        stale_until: Millis,
        memory: &Memory,
        now: Millis,
    ) {
        let mark = Mark::new(self.clock.advance(now), stale_until);
        self.record(db, group, mark, memory, now);
    }

    /// For a group that a snapshot or the AOF says was invalidated at some time.
    pub fn recall(&mut self, db: Db, group: &Group) {
        self.record(db, group, Mark::new(LONG_AGO, 0), &Memory::default(), 0);
    }

    fn record(&mut self, db: Db, group: &Group, mark: Mark, memory: &Memory, now: Millis) {
        self.latest_for_tagged = self.latest_for_tagged.max(mark.latest);
        if matches!(group, Group::Pattern(_) | Group::Everything) {
            self.latest_for_untagged = self.latest_for_untagged.max(mark.latest);
        }
        let marks = self.dbs.entry(db).or_default();
        match group {
            Group::Tags(tags) => {
                marks.has_tag_marks = true;
                self.buckets.resize(BUCKETS, ARRIVED);
                for &tag in tags {
                    let bucket = &mut self.buckets[bucket_of(tag)];
                    *bucket = mark.latest.max(*bucket);
                    let (hash, max_bytes) = (self.tag_hash(db, tag), memory.bytes_for_tag_stamps());
                    self.tags.record(hash, mark, max_bytes, now);
                }
            }
            Group::Tagged => marks.tagged = marks.tagged.merged(mark, now),
            Group::Everything => marks.everything = marks.everything.merged(mark, now),
            Group::Pattern(pattern) => {
                marks.patterns.record(pattern, mark, now);
                if marks.patterns.all().len() > MAX_PATTERNS {
                    marks.patterns = PatternMarks::default();
                    marks.everything = Mark::new(self.latest_for_untagged, 0);
                }
            }
        }
    }

    /// What [`Self::recall`] must be told after a restart, so that old dumps stay outdated.
    pub fn invalidated_groups(&self) -> Vec<(Db, Group)> {
        let of_db = |(&db, marks): (&Db, &DbMarks)| {
            let groups = marks.groups().into_iter();
            groups.map(move |(group, _)| (db, group))
        };
        self.dbs.iter().flat_map(of_db).collect()
    }

    pub fn marked_databases(&self) -> impl Iterator<Item = Db> {
        self.dbs.keys().copied()
    }

    /// The keyspace is being replaced by entries that were judged when they were saved.
    pub fn forget_groups(&mut self) {
        self.dbs.clear();
        (self.tags, self.buckets) = (Table::default(), Vec::new());
        (self.latest_for_untagged, self.latest_for_tagged) = (ARRIVED, ARRIVED);
    }

    /// Entries that change places must stay outdated, and must heed their new database's marks.
    pub fn swap(&mut self, [a, b]: [Db; 2], memory: &Memory, now: Millis) {
        let all_tags = Mark::new(self.clock.advance(now), 0);
        for (from, to) in [(a, b), (b, a)] {
            let Some(marks) = self.dbs.get(&from) else {
                continue;
            };
            let has_tag_marks = marks.has_tag_marks;
            for (group, mark) in marks.groups() {
                // Tags' marks are not kept by database, so they cannot be handed over one by one.
                let for_all_tags = has_tag_marks && group == Group::Tagged;
                let mark = if for_all_tags { all_tags } else { mark };
                self.record(to, &group, mark, memory, now);
            }
        }
    }

    /// May leave out marks that are no later than `since`.
    #[inline]
    fn for_each_mark(
        &self,
        key: Key<'_>,
        tags: Tags<'_>,
        since: Stamp,
        mut visit: impl FnMut(Mark),
    ) {
        let Some(marks) = self.dbs.get(&key.db) else {
            return;
        };
        visit(marks.everything);
        marks
            .patterns
            .for_each_match(key.name, |_, mark| visit(mark));
        if !tags.is_empty() {
            visit(marks.tagged);
        }
        if marks.has_tag_marks {
            for &tag in tags
                .iter()
                .filter(|&&tag| self.buckets[bucket_of(tag)] > since)
            {
                visit(self.tags.get(self.tag_hash(key.db, tag)));
            }
        }
    }

    /// Whether no invalidation that could apply is later than this stamp.
    #[inline]
    pub fn is_latest(&self, tags: Tags<'_>, stamp: Stamp) -> bool {
        stamp
            >= if tags.is_empty() {
                self.latest_for_untagged
            } else {
                self.latest_for_tagged
            }
    }

    /// If what has this stamp is outdated, until when its value may be served; 0 is not at all.
    #[inline]
    pub fn cutoff(&self, key: Key<'_>, tags: Tags<'_>, stamp: Stamp) -> Option<Millis> {
        (!self.is_latest(tags, stamp)).then(|| self.look_up_cutoff(key, tags, stamp))?
    }

    #[inline(never)]
    fn look_up_cutoff(&self, key: Key<'_>, tags: Tags<'_>, stamp: Stamp) -> Option<Millis> {
        let mut earliest = Millis::MAX;
        self.for_each_mark(key, tags, stamp, |mark| {
            earliest = earliest.min(mark.cutoff(stamp).unwrap_or(Millis::MAX));
        });
        (earliest < Millis::MAX).then_some(earliest)
    }

    /// A plain string has no stamp, so any invalidation of its pattern may have come after it.
    /// One without a guard is left alone, since it may be anyone's data.
    pub fn outdates_string(&self, key: Key<'_>, has_guard: impl FnOnce() -> bool) -> bool {
        self.dbs.get(&key.db).is_some_and(|marks| {
            let mut outdated = marks.everything != Mark::default() && has_guard();
            let visit = |pattern: &Pattern, _| outdated |= !pattern.is_fallback();
            marks.patterns.for_each_match(key.name, visit);
            outdated
        })
    }

    pub fn invalidate_key(&mut self, key_hash: u64, memory: &Memory, now: Millis) {
        let mark = Mark::new(self.clock.stamp_at(now), 0);
        self.keys
            .record(key_hash, mark, memory.bytes_for_key_stamps(), now);
    }

    /// The latest time at which the key or one of its groups may have been invalidated.
    pub fn last_invalidation(&self, key: Key<'_>, key_hash: u64, tags: Tags<'_>) -> Millis {
        let mut latest = self.history_begins.max(self.keys.get(key_hash).latest);
        self.for_each_mark(key, tags, latest, |mark| latest = latest.max(mark.latest));
        self.clock.time_of(latest)
    }

    /// Any key may have been invalidated until now, without this node's knowledge.
    pub fn forget_history(&mut self, now: Millis) {
        self.history_begins = self.history_begins.max(self.clock.stamp_at(now));
    }

    /// Gives the memory of keys' marks back.
    pub fn forget_keys(&mut self) {
        self.keys.forget_all();
    }

    pub fn stamped_tags(&self) -> u64 {
        self.tags.len() as u64
    }
}

impl DbMarks {
    /// Single tags appear as [`Group::Tagged`].
    fn groups(&self) -> Vec<(Group, Mark)> {
        let patterns = self.patterns.all().iter();
        let patterns = patterns.map(|(pattern, mark)| (Group::Pattern(pattern.clone()), *mark));
        let unmarked = Mark::default();
        let tagged = self.has_tag_marks || self.tagged != unmarked;
        let tagged = tagged.then_some((Group::Tagged, self.tagged));
        let everything =
            (self.everything != unmarked).then_some((Group::Everything, self.everything));
        patterns.chain(tagged).chain(everything).collect()
    }
}
