//! A server in miniature: what the host does around the engine, with a clock that the test moves.

use std::collections::BTreeMap;

use cacheguard::cache::entry::{Header, Kind};
use cacheguard::cache::guard::Change;
use cacheguard::cache::time::{Millis, NEVER};
use cacheguard::cache::{
    Answer, Batch, ClientId, Engine, Fill, FilterState, Held, KeyRef, ListEpoch, Outcome, Place,
    Refusal, Reply, Request, Slot, Token, Verdict, Write,
};
use cacheguard::filter::{Filter, Limits, State};

/// A rule broken on purpose, to show that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// The engine is told to grant leases that lapse at once.
    LeasesLapseEarly,
    /// An invalidation drops the value and leaves the tokens valid.
    InvalidationKeepsTokens,
    /// `DEL` empties the entry without the engine hearing of it.
    DeleteKeepsTokens,
    /// The key's expiry is not extended to cover its tokens.
    KeyExpiresUnderToken,
    OpenFilterIsTrusted,
    FilterIsNotTaught,
    EveryLoadIsNested,
    RateIsDropped,
    TimerIsLate,
}

struct Stored {
    held: Held,
    value: Vec<u8>,
    expires_at: Millis,
}

#[derive(Default)]
pub struct Keyspace {
    keys: BTreeMap<String, Stored>,
    vacated: Vec<Place>,
    pub filter: Option<Filter>,
    pub epoch: u64,
    pub out_of_memory: bool,
    sabotage: Option<Sabotage>,
}

fn at(key: &str) -> KeyRef<'_> {
    let key = key.as_bytes();
    KeyRef { db: 0, key }
}

fn untracked(header: Header) -> Held {
    Held::Entry {
        header,
        tracked: false,
        listed: 0,
    }
}

impl Keyspace {
    fn unlink(&mut self, key: &str) {
        if self
            .keys
            .remove(key)
            .is_some_and(|old| old.held.is_tracked())
        {
            self.vacated.push(at(key).into());
        }
    }

    /// Drops the value, and leaves the entry and its marks.
    fn hollow_out(&mut self, key: &str) {
        match self.keys.get_mut(key).map(|stored| &mut stored.held) {
            Some(Held::Entry { header, .. }) => *header = Header::empty(),
            _ => self.unlink(key),
        }
    }

    fn is(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }
}

pub struct KeySlot<'a> {
    space: &'a mut Keyspace,
    key: &'a str,
}

impl KeySlot<'_> {
    fn stored(&mut self) -> Option<&mut Stored> {
        self.space.keys.get_mut(self.key)
    }
}

impl Slot for KeySlot<'_> {
    fn held(&self) -> Held {
        self.space
            .keys
            .get(self.key)
            .map_or(Held::Missing, |stored| stored.held)
    }

    fn expires_at(&self) -> Millis {
        self.space
            .keys
            .get(self.key)
            .map_or(NEVER, |stored| stored.expires_at)
    }

    fn write(&mut self, write: Write<'_>, expires_at: Millis) {
        let (header, value) = match write {
            Write::Entry(header, value) => (header, value.to_vec()),
            Write::Retime(life) => {
                let stored = self.stored().expect("only content is retimed");
                let kind = match stored.held {
                    Held::Entry { header, .. } => header.kind,
                    _ => Kind::Value,
                };
                (Header { kind, life }, stored.value.clone())
            }
        };
        assert_eq!(Header::decode(&header.encode(), &value), Ok(header));
        let stored = Stored {
            held: untracked(header),
            value,
            expires_at,
        };
        self.space.keys.insert(self.key.into(), stored);
    }

    fn set_expiry(&mut self, expires_at: Millis) {
        if !self.space.is(Sabotage::KeyExpiresUnderToken) {
            self.stored().expect("only a key has an expiry").expires_at = expires_at;
        }
    }

    fn delete(&mut self) {
        self.space.keys.remove(self.key);
    }

    fn mark_tracked(&mut self, on: bool) {
        if let Some(Held::Entry { tracked, .. }) = self.stored().map(|stored| &mut stored.held) {
            *tracked = on;
        }
    }

    fn mark_listed(&mut self, epoch: ListEpoch) {
        if let Some(Held::Entry { listed, .. }) = self.stored().map(|stored| &mut stored.held) {
            *listed = epoch;
        }
    }

    fn has_room(&self) -> bool {
        !self.space.out_of_memory
    }

    fn can_block(&self) -> bool {
        true
    }

    fn judge(&mut self, _: &[u8], id: &[u8]) -> Verdict {
        let filter = self.space.filter.as_ref();
        let state = match filter.map(|filter| filter.state(self.space.epoch)) {
            None => FilterState::Missing,
            Some(State::Open) if !self.space.is(Sabotage::OpenFilterIsTrusted) => FilterState::Open,
            Some(State::Suspect) => FilterState::Suspect,
            Some(_) => FilterState::Sealed,
        };
        let may_contain = filter.is_none_or(|filter| filter.contains(id));
        Verdict { state, may_contain }
    }

    fn teach(&mut self, _: &[u8], id: &[u8]) {
        let taught = !self.space.is(Sabotage::FilterIsNotTaught);
        let room = !self.space.out_of_memory;
        if let Some(filter) = self.space.filter.as_mut().filter(|_| taught) {
            filter.add(id, &Limits::new(u64::MAX, &|_| room));
        }
    }

    fn touch(&mut self, _: &[u8]) {}

    fn warn_unusable(&mut self, _: &[u8], _: &[u8], _: FilterState) {}
}

pub struct Node {
    engine: Engine,
    pub space: Keyspace,
    pub now: Millis,
}

impl Node {
    /// Each guard is the arguments of a `CACHE.GUARD` call.
    pub fn new(seed: u64, guards: &[&str], sabotage: Option<Sabotage>) -> Self {
        let mut node = Self {
            engine: Engine::new(seed),
            space: Keyspace {
                sabotage,
                ..Keyspace::default()
            },
            now: 1_800_000_000_000,
        };
        guards.iter().for_each(|guard| node.guard(guard));
        if sabotage == Some(Sabotage::RateIsDropped) {
            node.guard("* RATE 0");
        }
        node
    }

    pub fn engine(&mut self) -> &mut Engine {
        if !self.space.vacated.is_empty() {
            let vacated = std::mem::take(&mut self.space.vacated);
            self.engine.keys_gone(vacated, self.now);
        }
        &mut self.engine
    }

    pub fn guard(&mut self, args: &str) {
        let change = Change::parse(args.split(' ').map(str::as_bytes)).unwrap();
        let now = self.now;
        let changed = self
            .engine()
            .change_guards(now, |guards| guards.change(&change));
        changed.unwrap();
    }

    fn on_key<T>(
        &mut self,
        key: &str,
        work: impl FnOnce(&mut Engine, &mut KeySlot<'_>, KeyRef<'_>, Millis) -> T,
    ) -> T {
        self.engine();
        let space = &mut self.space;
        work(
            &mut self.engine,
            &mut KeySlot { space, key },
            at(key),
            self.now,
        )
    }

    pub fn read(
        &mut self,
        key: &str,
        mut request: Request,
        batch: Option<&mut Batch>,
    ) -> Result<Outcome, Refusal> {
        request.nested |= self.space.is(Sabotage::EveryLoadIsNested);
        if self.space.is(Sabotage::LeasesLapseEarly) {
            request.lease = Some(1);
        }
        self.on_key(key, |engine, slot, at, now| {
            engine.read(slot, at, &request, batch, now)
        })
    }

    pub fn value(&self, key: &str, reply: Reply) -> Option<&[u8]> {
        reply
            .status
            .has_value()
            .then(|| &*self.space.keys[key].value)
    }

    pub fn fill(&mut self, key: &str, token: Token, row: Option<&[u8]>) -> Result<bool, Refusal> {
        let fill = Fill { row, ttl: None };
        self.on_key(key, |engine, slot, at, now| {
            engine.fill(slot, at, token, fill, now)
        })
    }

    pub fn put(&mut self, key: &str, value: &[u8]) {
        let (row, ttl) = (Some(value), None);
        let put = self.on_key(key, |engine, slot, at, now| {
            engine.put(slot, at, Fill { row, ttl }, now)
        });
        put.unwrap();
    }

    pub fn unlock(&mut self, key: &str, token: Token, backoff: Millis) -> bool {
        self.on_key(key, |engine, slot, at, now| {
            engine.unlock(slot, at, token, backoff, now)
        })
    }

    pub fn extend(&mut self, key: &str, token: Token, duration: Millis) -> bool {
        self.on_key(key, |engine, slot, at, now| {
            engine.extend(slot, at, token, duration, now)
        })
    }

    pub fn invalidate(&mut self, key: &str, stale: Millis) {
        if self.space.is(Sabotage::InvalidationKeepsTokens) {
            self.space.hollow_out(key);
            return self.on_key(key, |_, slot, at, _| slot.teach(b"", &at.key[2..]));
        }
        let done = self.on_key(key, |engine, slot, at, now| {
            engine.invalidate(slot, at, stale, now)
        });
        done.unwrap();
    }

    /// `DEL`, or eviction.
    pub fn delete(&mut self, key: &str) {
        match self.space.is(Sabotage::DeleteKeepsTokens) {
            true => self.space.hollow_out(key),
            false => self.space.unlink(key),
        }
    }

    pub fn set_plain(&mut self, key: &str, value: &[u8], ttl: Millis) {
        self.space.unlink(key);
        let stored = Stored {
            held: Held::Plain,
            value: value.to_vec(),
            expires_at: self.now + ttl,
        };
        self.space.keys.insert(key.into(), stored);
    }

    pub fn flush(&mut self) {
        let now = self.now;
        self.engine().forget_keys(|_| true, now);
        self.space.keys.clear();
        self.space.filter = None;
    }

    /// Keeps what a snapshot keeps.
    pub fn restart(&mut self, seed: u64) {
        let mut engine = Engine::new(seed);
        self.now += 1;
        let guards =
            engine.change_guards(self.now, |guards| guards.replace_with(self.engine.guards()));
        guards.unwrap();
        self.engine = engine;
        self.space.vacated.clear();
        self.space.epoch += 1;
        for stored in self.space.keys.values_mut() {
            if let Held::Entry { header, .. } = stored.held {
                stored.held = untracked(header);
            }
        }
        self.expire_keys();
    }

    pub fn disconnect(&mut self, client: ClientId) {
        let now = self.now;
        self.engine().client_gone(client, now);
    }

    fn expire_keys(&mut self) {
        let expired = self
            .space
            .keys
            .iter()
            .filter(|(_, stored)| stored.expires_at < self.now);
        for key in expired.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.space.unlink(&key);
        }
    }

    /// One millisecond passes. The engine runs only if it has asked to.
    pub fn tick(&mut self) {
        self.now += 1;
        self.expire_keys();
        let now = self.now;
        let late = if self.space.is(Sabotage::TimerIsLate) {
            5
        } else {
            0
        };
        if self
            .engine()
            .next_due()
            .is_some_and(|due| due + late <= now)
        {
            for place in self.engine.take_revisits() {
                let key = str::from_utf8(place.at().key).unwrap();
                let existed = self.space.keys.contains_key(key);
                self.on_key(key, |engine, slot, at, now| engine.revisit(slot, at, now));
                assert!(
                    existed || !self.space.keys.contains_key(key),
                    "a timer created {key}"
                );
            }
            self.engine.advance(now);
        }
    }

    pub fn pass(&mut self, span: Millis) {
        (0..span).for_each(|_| self.tick());
    }

    pub fn answers(&mut self) -> Vec<Answer> {
        self.engine().take_answers()
    }

    pub fn ttl(&self, key: &str) -> Option<Millis> {
        Some(self.space.keys.get(key)?.expires_at - self.now)
    }

    pub fn stat(&mut self, name: &str) -> u64 {
        let report = self.engine().total_report();
        report.iter().find(|(field, _)| *field == name).unwrap().1
    }

    /// Nothing is left in the engine's tables, nothing is due, and no entry waits for a load.
    pub fn is_idle(&mut self) -> bool {
        let gauges = [
            "loads_running",
            "waiters",
            "tokens",
            "tracked_keys",
            "listed_nulls",
        ];
        gauges.iter().all(|gauge| self.stat(gauge) == 0)
            && self.engine.next_due().is_none()
            && !self
                .space
                .keys
                .values()
                .any(|stored| stored.held.is_tracked())
    }
}
