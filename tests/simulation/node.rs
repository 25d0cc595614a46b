//! A server in miniature, with a clock that the test moves.
//!
//! It drives the engine as the module does: through `calls`, `take_news` and `wake`.

use std::collections::BTreeMap;

use cacheguard::cache::entry::{Header, Stamp};
use cacheguard::cache::guard::{GuardChange, Pattern};
use cacheguard::cache::time::Millis;
use cacheguard::cache::{
    Answer, ClientId, Engine, Eviction, Fill, Group, Memory, Outcome, Refusal, Reply, Request,
    Ticket, Token, calls,
};
use cacheguard::filter::Trust;

use crate::keyspace::{KeySite, Keyspace, Stored, key};
use crate::sabotage::Sabotage;

const START: Millis = 1_800_000_000_000;

pub struct Node {
    engine: Engine,
    /// Gets the groups' invalidations as a replica does, on a clock that is `replica_lag` behind.
    replica: Engine,
    replica_lag: Millis,
    /// The stamps that the replica gave to the entries as they reached it.
    replica_stamps: BTreeMap<String, Stamp>,
    memory: Memory,
    timer: Option<Millis>,
    answers: Vec<Answer>,
    pub space: Keyspace,
    pub now: Millis,
}

impl Node {
    /// Each guard is the arguments of a `CACHE.GUARD` call.
    pub fn new(seed: u64, guards: &[&str], sabotage: Option<Sabotage>) -> Self {
        let replica_lag = seed % 3 * 40;
        let mut node = Self {
            engine: Engine::new(seed, START),
            replica: Engine::new(!seed, START - replica_lag),
            replica_lag,
            replica_stamps: BTreeMap::new(),
            memory: Memory::default(),
            timer: None,
            answers: Vec::new(),
            space: Keyspace {
                sabotage,
                ..Keyspace::default()
            },
            now: START,
        };
        guards.iter().for_each(|guard| node.guard(guard));
        match sabotage {
            Some(Sabotage::RateIsDropped) => node.guard("* RATE 0"),
            Some(Sabotage::SettleIsDropped) => node.guard("* SETTLE 0"),
            _ => {}
        }
        node
    }

    /// Runs `work`, then delivers the answers and sets the timer.
    fn with_engine<T>(&mut self, work: impl FnOnce(&mut Engine, Millis) -> T) -> T {
        let result = work(&mut self.engine, self.now);
        if let Some(news) = self.engine.take_news() {
            self.answers.extend(news.answers);
            self.timer = self.timer.into_iter().chain(news.wake_at).min();
        }
        result
    }

    fn on_key<T>(&mut self, name: &str, call: impl FnOnce(&mut KeySite<'_>, Millis) -> T) -> T {
        let content = |space: &Keyspace| {
            let stored = space.keys.get(name);
            stored.map(|stored| (stored.header, stored.value.clone(), stored.expires_at))
        };
        let before = content(&self.space);
        let (engine, space) = (&mut self.engine, &mut self.space);
        let result = call(
            &mut KeySite {
                engine,
                space,
                name,
            },
            self.now,
        );
        if content(&self.space) != before {
            self.replica_stamps
                .insert(name.into(), self.replica.current_stamp());
        }
        self.with_engine(|_, _| result)
    }

    pub fn check_invariants(&self) {
        self.engine.check_invariants();
    }

    /// So little that the tables of stamps forget after a few marks in each shard.
    pub fn limit_memory(&mut self) {
        self.memory = Memory {
            limit: Some(1 << 20),
            eviction: Eviction::LeastUsed,
        };
        let memory = self.memory;
        self.with_engine(|engine, now| engine.set_memory(memory, now));
    }

    pub fn guard(&mut self, args: &str) {
        let unchecked = self.space.is(Sabotage::NothingIsChecked);
        let args = args.replace(
            "VERIFY auto",
            if unchecked { "VERIFY 0" } else { "VERIFY auto" },
        );
        let change = GuardChange::parse(args.split(' ').map(str::as_bytes)).unwrap();
        self.with_engine(|engine, now| engine.change_guard(&change, now))
            .unwrap();
    }

    pub fn unguard(&mut self, pattern: &str) {
        let pattern = Pattern::parse(pattern.as_bytes()).unwrap();
        self.with_engine(|engine, now| engine.remove_guard(&pattern, now))
            .unwrap();
    }

    pub fn trust(&self) -> Trust {
        self.engine.trust(key("ids"))
    }

    pub fn batch(&mut self) -> u64 {
        self.engine.batch_id(None)
    }

    pub fn read(&mut self, name: &str, mut request: Request) -> Result<Outcome, Refusal> {
        request.nested |= self.space.is(Sabotage::EveryLoadIsNested);
        if self.space.is(Sabotage::LeasesLapseEarly) {
            request.lease = Some(1);
        }
        self.on_key(name, |site, now| calls::read(site, &request, now))
    }

    pub fn value(&self, name: &str, reply: Reply) -> Option<&[u8]> {
        reply
            .status
            .has_value()
            .then(|| &*self.space.keys[name].value)
    }

    pub fn fill(&mut self, name: &str, token: Token, row: Option<&[u8]>) -> Result<bool, Refusal> {
        self.fill_with(
            name,
            token,
            Fill {
                row,
                ..Fill::default()
            },
        )
    }

    pub fn fill_with(
        &mut self,
        name: &str,
        token: Token,
        mut fill: Fill<'_>,
    ) -> Result<bool, Refusal> {
        let tags = fill.tags;
        if self.space.is(Sabotage::SnapshotIsIgnored) {
            fill.snapshot = 0;
        } else if self.space.is(Sabotage::FillIgnoresGroups) {
            fill.tags = &[];
        }
        let stored = self.on_key(name, |site, now| calls::fill(site, token, fill, now));
        if stored == Ok(true) && self.space.is(Sabotage::FillIgnoresGroups) {
            self.space.keys.get_mut(name).unwrap().tags = tags.to_vec();
        }
        stored
    }

    pub fn put(&mut self, name: &str, fill: Fill<'_>) {
        self.on_key(name, |site, now| calls::put(site, fill, now))
            .unwrap();
    }

    pub fn unlock(&mut self, name: &str, token: Token, backoff: Millis) -> bool {
        self.on_key(name, |site, now| calls::unlock(site, token, backoff, now))
    }

    pub fn extend(&mut self, name: &str, token: Token, duration: Millis) -> bool {
        self.on_key(name, |site, now| calls::extend(site, token, duration, now))
    }

    pub fn invalidate(&mut self, name: &str, stale: Millis) {
        if self.space.is(Sabotage::InvalidationKeepsTokens) && self.hollow_out(name) {
            return;
        }
        self.on_key(name, |site, now| calls::invalidate(site, stale, now))
            .unwrap();
    }

    pub fn invalidate_group(&mut self, group: &Group, mut stale: Millis) {
        if self.space.is(Sabotage::WindowsAreLengthened) {
            stale += 100;
        }
        let until = if stale == 0 { 0 } else { self.now + stale };
        self.with_engine(|engine, now| engine.invalidate_group(0, group, until, now));
        if !self.space.is(Sabotage::GroupsAreNotReplicated) {
            self.replica
                .invalidate_group(0, group, until, self.now - self.replica_lag);
        }
    }

    /// Drops a tracked entry's value, and leaves the entry and its marks.
    fn hollow_out(&mut self, name: &str) -> bool {
        let tracked = self
            .space
            .keys
            .get_mut(name)
            .filter(|stored| stored.tracked);
        tracked
            .map(|stored| stored.header = Some(Header::empty()))
            .is_some()
    }

    fn unlink(&mut self, name: &str) {
        if self.space.keys.remove(name).is_some_and(|old| old.tracked) {
            self.with_engine(|engine, _| engine.entry_left(key(name)));
        }
    }

    /// `DEL`, or eviction.
    pub fn delete(&mut self, name: &str) {
        if !(self.space.is(Sabotage::DeleteKeepsTokens) && self.hollow_out(name)) {
            self.unlink(name);
        }
    }

    pub fn set_plain(&mut self, name: &str, value: &[u8], ttl: Millis) {
        self.unlink(name);
        self.space
            .keys
            .insert(name.into(), Stored::plain(value, self.now + ttl));
    }

    pub fn dump(&self, name: &str) -> Option<Stored> {
        let entry = self
            .space
            .keys
            .get(name)
            .filter(|stored| stored.header.is_some());
        entry.map(|stored| stored.saved(name, &self.engine))
    }

    pub fn restore(&mut self, name: &str, mut dump: Stored) {
        self.unlink(name);
        self.replica_stamps.insert(name.into(), dump.stamp);
        if self.space.is(Sabotage::RestoredEntriesCountAsNew) {
            dump.stamp = self.engine.current_stamp();
        }
        self.space.keys.insert(name.into(), dump);
        self.expire_keys();
    }

    pub fn flush(&mut self) {
        self.with_engine(|engine, now| engine.forget_keys(|_| true, now));
        self.space.keys.clear();
        self.space.filter = None;
    }

    /// An engine that has read this node's snapshot, and the keys as they are in it.
    fn load_snapshot(&self, seed: u64, now: Millis) -> (Engine, Vec<(String, Stored)>) {
        let mut engine = Engine::new(seed, now);
        if !self.space.is(Sabotage::GroupsAreNotSaved) {
            engine.replace_groups(&self.engine.invalidated_groups());
        }
        let keys = self.space.keys.iter().map(|(name, stored)| {
            let saved = match self.space.is(Sabotage::SavedEntriesAreNotJudged) {
                true => stored.unjudged(),
                false => stored.saved(name, &self.engine),
            };
            let stamp = engine.current_stamp();
            (name.clone(), Stored { stamp, ..saved })
        });
        let keys = keys.collect();
        (engine, keys)
    }

    pub fn restart(&mut self, seed: u64) {
        self.now += 1;
        let (engine, keys) = self.load_snapshot(seed, self.now);
        self.space.keys = keys.into_iter().collect();
        self.space
            .filter
            .iter_mut()
            .for_each(|filter| filter.leave_key());
        self.take_charge(engine, seed);
    }

    /// Promotes the replica. Returns how far the clock has gone back.
    pub fn fail_over(&mut self, seed: u64) -> Millis {
        let lag = self.replica_lag;
        self.now -= lag;
        for (name, stored) in &mut self.space.keys {
            let stamp = self.replica_stamps.get(name).copied().unwrap_or(0);
            *stored = Stored {
                stamp,
                ..stored.unjudged()
            };
        }
        let promoted = std::mem::replace(&mut self.replica, Engine::new(0, 0));
        self.take_charge(promoted, seed);
        lag
    }

    fn take_charge(&mut self, mut engine: Engine, seed: u64) {
        let guards = self.engine.guards().definitions().cloned().collect();
        engine.replace_guards(guards, self.now).unwrap();
        engine.set_memory(self.memory, self.now);
        if !self.space.is(Sabotage::PromotionKeepsHistory) {
            engine.take_charge(self.now);
        }
        (self.engine, self.timer) = (engine, None);
        self.answers.clear();
        self.expire_keys();
        // The new replica syncs in full, so from here on it holds the entries as they were saved.
        let (replica, keys) = self.load_snapshot(!seed, self.now - self.replica_lag);
        self.replica = replica;
        for (name, saved) in keys {
            self.replica_stamps.insert(name.clone(), saved.stamp);
            self.space.keys.get_mut(&name).unwrap().header = saved.header;
        }
    }

    pub fn end_wait(&mut self, ticket: Ticket) {
        self.with_engine(|engine, now| engine.end_wait(ticket, now));
    }

    pub fn disconnect(&mut self, client: ClientId) {
        self.with_engine(|engine, now| engine.client_gone(client, now));
    }

    fn expire_keys(&mut self) {
        let expired = self
            .space
            .keys
            .iter()
            .filter(|(_, stored)| stored.expires_at < self.now);
        for name in expired.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.unlink(&name);
        }
    }

    /// One millisecond passes. The engine runs only if it has asked to.
    pub fn tick(&mut self) {
        self.now += 1;
        self.expire_keys();
        let late = if self.space.is(Sabotage::TimerIsLate) {
            5
        } else {
            0
        };
        if self.timer.take_if(|due| *due + late <= self.now).is_none() {
            return;
        }
        for key in self.engine.wake(true, self.now) {
            let name = str::from_utf8(key.key().name).unwrap();
            let existed = self.space.keys.contains_key(name);
            self.on_key(name, |site, now| calls::revisit(site, now));
            assert!(
                existed || !self.space.keys.contains_key(name),
                "a timer created {name}"
            );
        }
        self.with_engine(|_, _| {});
    }

    pub fn pass(&mut self, span: Millis) {
        (0..span).for_each(|_| self.tick());
    }

    pub fn timer_is_set(&self) -> bool {
        self.timer.is_some()
    }

    pub fn answers(&mut self) -> Vec<Answer> {
        std::mem::take(&mut self.answers)
    }

    pub fn ttl(&self, name: &str) -> Option<Millis> {
        Some(self.space.keys.get(name)?.expires_at - self.now)
    }

    pub fn stat(&self, name: &str) -> u64 {
        let report = self.engine.report(None, &[]);
        report.iter().find(|(field, _)| *field == name).unwrap().1
    }

    /// Nothing is left in the engine's tables, nothing is due, and no entry waits for a load.
    pub fn is_idle(&self) -> bool {
        let gauges = [
            "loads_running",
            "waiters",
            "tokens",
            "tracked_keys",
            "listed_nulls",
        ];
        gauges.iter().all(|gauge| self.stat(gauge) == 0)
            && !self.timer_is_set()
            && !self.space.keys.values().any(|stored| stored.tracked)
    }
}
