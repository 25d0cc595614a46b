//! Invalidating a key or a group.

use super::Engine;
use super::store::Written;
use super::visit::Content;
use crate::cache::entry::{Stamp, State};
use crate::cache::guard::GuardId;
use crate::cache::key::{Db, Held, Key};
use crate::cache::reply::Refusal;
use crate::cache::stamps::Group;
use crate::cache::stats::Event;
use crate::cache::time::Millis;

impl Engine {
    /// True if the key held a value or a null marker. An old value stays for at most `stale`.
    pub(in crate::cache) fn invalidate<'k>(
        &mut self,
        (key, held, expires_at): (Key<'k>, Held<'_>, Millis),
        stale: Millis,
        now: Millis,
    ) -> Result<(bool, Written<'k>), Refusal> {
        if held == Held::Foreign {
            return Err(Refusal::WrongType);
        }
        let visit = self.begin(key, held, expires_at, now);
        let found = self.guards.find(key.name);
        self.stats.count(found.guard, Event::Invalidation);
        self.note_write(&visit, found.guard);
        if let Some(flight) = visit.flight {
            self.flights[flight].void(self.tokens.last());
        }
        let state = visit.held.state(now);
        let content = match visit.life().filter(|_| stale > 0 && state != State::Null) {
            Some(life) => Content::Retimed(life.stale_at_most_until(now + stale)),
            None => Content::Dropped,
        };
        Ok((
            state != State::Nothing,
            self.written(&visit, content, Some(found)),
        ))
    }

    /// Old values may be served until `stale_until`, which is 0 without `STALE`.
    pub fn invalidate_group(&mut self, db: Db, group: &Group, stale_until: Millis, now: Millis) {
        let guard = match group {
            Group::Pattern(pattern) => self.guards.named(pattern.text()).ok().map(|guard| guard.id),
            _ => None,
        };
        self.stats
            .count(guard.unwrap_or(GuardId::FALLBACK), Event::Invalidation);
        self.stamps
            .invalidate(db, group, stale_until, &self.memory, now);
    }

    /// For an entry that is known to be up to date.
    pub fn current_stamp(&mut self) -> Stamp {
        self.stamps.current()
    }

    /// The groups that were ever invalidated, which a snapshot keeps.
    pub fn invalidated_groups(&self) -> Vec<(Db, Group)> {
        self.stamps.invalidated_groups()
    }

    /// The group was invalidated before this node's data was saved.
    pub fn recall_group(&mut self, db: Db, group: &Group) {
        self.stamps.recall(db, group);
    }

    /// For when every entry is replaced by those of a snapshot, which came with these groups.
    pub fn replace_groups(&mut self, groups: &[(Db, Group)]) {
        self.stamps.forget_groups();
        groups
            .iter()
            .for_each(|(db, group)| self.recall_group(*db, group));
    }
}
