//! Keys in memory, which the engine's calls reach as they reach a server's.

use std::collections::BTreeMap;

use cacheguard::cache::calls::Site;
use cacheguard::cache::entry::{ARRIVED, Entry, Header, Kind, Stamp, Tag};
use cacheguard::cache::guard::Pattern;
use cacheguard::cache::time::{Millis, NEVER};
use cacheguard::cache::{
    Change, Edit, Engine, FilterName, FilterState, Held, HeldEntry, Key, ListEpoch, Question, Room,
    Ticket, Verdict,
};
use cacheguard::filter::{Filter, Limits, State};

use crate::sabotage::Sabotage;

#[derive(Clone)]
pub struct Stored {
    /// `None` for a plain string.
    pub header: Option<Header>,
    pub tags: Vec<Tag>,
    pub value: Vec<u8>,
    pub stamp: Stamp,
    pub tracked: bool,
    pub listed: ListEpoch,
    pub expires_at: Millis,
}

impl Stored {
    pub fn plain(value: &[u8], expires_at: Millis) -> Self {
        Self {
            header: None,
            tags: Vec::new(),
            value: value.to_vec(),
            stamp: ARRIVED,
            tracked: false,
            listed: 0,
            expires_at,
        }
    }

    fn held(&self) -> Held<'_> {
        self.header.map_or(Held::Plain, |header| {
            Held::Entry(HeldEntry {
                header,
                tags: &self.tags,
                stamp: self.stamp,
                tracked: self.tracked,
                listed: self.listed,
            })
        })
    }

    /// As it goes into a snapshot or a dump.
    pub fn saved(&self, name: &str, engine: &Engine) -> Self {
        let outdated = match self.held() {
            Held::Entry(entry) => engine.outdated_header(key(name), &entry),
            _ => None,
        };
        Self {
            header: outdated.or(self.header),
            ..self.unjudged()
        }
    }

    pub fn unjudged(&self) -> Self {
        Self {
            stamp: ARRIVED,
            tracked: false,
            listed: 0,
            ..self.clone()
        }
    }
}

pub fn key(name: &str) -> Key<'_> {
    let name = name.as_bytes();
    Key { db: 0, name }
}

#[derive(Default)]
pub struct Keyspace {
    pub keys: BTreeMap<String, Stored>,
    pub filter: Option<Filter>,
    pub out_of_memory: bool,
    pub sabotage: Option<Sabotage>,
}

impl Keyspace {
    pub fn is(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }
}

pub struct KeySite<'a> {
    pub engine: &'a mut Engine,
    pub space: &'a mut Keyspace,
    pub name: &'a str,
}

impl KeySite<'_> {
    fn stored(&mut self) -> &mut Stored {
        self.space
            .keys
            .get_mut(self.name)
            .expect("only a key that exists is changed")
    }
}

impl<'a> Site<'a> for KeySite<'a> {
    fn key(&self) -> Key<'a> {
        key(self.name)
    }

    fn with_engine<T>(&mut self, work: impl FnOnce(&mut Engine) -> T) -> T {
        work(self.engine)
    }

    fn decide<T>(&mut self, decide: impl FnOnce(&mut Engine, Held<'_>) -> T) -> T {
        let held = self.space.keys.get(self.name).map(Stored::held);
        decide(self.engine, held.unwrap_or(Held::Missing))
    }

    fn expires_at(&mut self) -> Millis {
        let stored = self.space.keys.get(self.name);
        stored.map_or(NEVER, |stored| stored.expires_at)
    }

    fn room(&mut self, _: Millis) -> Room {
        Room {
            takes_writes: !self.space.out_of_memory,
            used: 0.0,
            null_markers: 0,
        }
    }

    fn may_block(&mut self) -> bool {
        true
    }

    fn ask_filter(&mut self, question: &Question<'_>) -> Verdict {
        let Some(filter) = &self.space.filter else {
            return FilterState::Missing.into();
        };
        if self.space.is(Sabotage::OpenFilterIsTrusted) && filter.state(0) == State::Open {
            let (state, rejects) = (FilterState::Sealed, !filter.contains(question.id));
            return Verdict { state, rejects };
        }
        question.put_to(filter)
    }

    fn edit(&mut self, edit: Edit<'_>) {
        let (change, expires_at, tracked) = match edit {
            Edit::Leave => return,
            Edit::Delete => return drop(self.space.keys.remove(self.name)),
            Edit::Keep {
                change,
                expires_at,
                tracked,
            } => (change, expires_at, tracked),
        };
        match change {
            Change::Nothing if self.space.is(Sabotage::KeyExpiresUnderToken) => {}
            Change::Nothing => self.stored().expires_at = expires_at,
            Change::Store(entry, stamp) => {
                assert_eq!(Entry::decode(&entry.head(), entry.value), Ok(entry));
                let keeps_tags = !self.space.is(Sabotage::TagsAreNotStored);
                let stored = Stored {
                    header: Some(entry.header),
                    tags: entry.tags.iter().copied().filter(|_| keeps_tags).collect(),
                    stamp,
                    ..Stored::plain(entry.value, expires_at)
                };
                self.space.keys.insert(self.name.into(), stored);
            }
            Change::Retime(life, stamp) => {
                let stored = self.stored();
                let kind = stored.header.map_or(Kind::Value, |header| header.kind);
                stored.header = Some(Header { kind, life });
                (stored.stamp, stored.listed, stored.expires_at) = (stamp, 0, expires_at);
            }
        }
        self.stored().tracked = tracked;
    }

    fn restamp(&mut self, stamp: Stamp) {
        self.stored().stamp = stamp;
    }

    fn mark_null(&mut self, listed: ListEpoch, _: bool) {
        self.stored().listed = listed;
    }

    fn block(&mut self, _: Ticket) {}

    fn teach_filter(&mut self, _: &FilterName, id: &[u8]) {
        let taught = !self.space.is(Sabotage::FilterIsNotTaught);
        let room = !self.space.out_of_memory;
        if let Some(filter) = self.space.filter.as_mut().filter(|_| taught) {
            filter.add(id, &Limits::new(u64::MAX, &|_| room));
        }
    }

    fn touch_filter(&mut self, _: &FilterName) {}

    fn warn_of_filter(&mut self, _: &Pattern, _: &FilterName, _: FilterState) {}
}
