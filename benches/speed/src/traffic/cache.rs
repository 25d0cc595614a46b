//! Reads and fills of cached values, by each of the ways to cache.

use std::cell::Cell;
use std::rc::Rc;

use cacheguard_harness::{Client, Server};
use cacheguard_workload::lua;

use super::preload;
use crate::data::{Id, scatter};
use crate::generator::Traffic;
use crate::rig::Side;
use crate::wire::{Wire, after_bulk, elements};

/// The guard on our side. Values live an hour on every side.
pub const GUARD: &str = "CACHE.GUARD product:* TTL 1h NULLTTL 1h";
const LIFE_MS: &[u8] = b"3600000";

#[derive(Clone)]
pub enum Way {
    Cacheguard,
    /// `GET` and `SET`.
    Strings,
    Lua {
        lock: String,
        fill: String,
    },
}

impl Way {
    pub fn lua(server: &Server, lock: &str) -> Self {
        let [lock, fill] = [lock, lua::FILL].map(|script| lua::load(&mut server.client(), script));
        Self::Lua { lock, fill }
    }

    /// What precedes a stored value.
    fn tag(&self) -> &'static [u8] {
        match self {
            Self::Lua { .. } => &[lua::VALUE_TAG],
            _ => &[],
        }
    }

    fn ask(&self, id: &Id, wire: &mut Wire) {
        match self {
            Self::Cacheguard => wire.command(&["CACHE.GETORLOCK"], 1).key(id),
            Self::Strings => wire.command(&["GET"], 1).key(id),
            Self::Lua { lock, .. } => wire
                .command(&["EVALSHA", lock, "1"], 2)
                .key(id)
                .arg(&lua_token(id)),
        };
    }

    /// What follows a hit, if that is a hit with this id's value.
    fn after_hit<'a>(&self, reply: &'a [u8], id: &Id, bytes: usize) -> Option<&'a [u8]> {
        let [head, tail] = id.value(bytes);
        match self {
            Self::Cacheguard => {
                after_bulk(reply.strip_prefix(b"*3\r\n$3\r\nhit\r\n")?, &[head, tail])?
                    .strip_prefix(b":0\r\n")
            }
            _ => after_bulk(reply, &[self.tag(), head, tail]),
        }
    }
}

fn lua_token(id: &Id) -> [&[u8]; 2] {
    [&[lua::LOCK_TAG], id.bytes()]
}

/// Stores a value of `bytes` under the key that has the operation's number, without a lock.
pub struct Store {
    pub way: Way,
    pub bytes: usize,
}

impl Traffic for Store {
    fn request(&self, operation: u64, wire: &mut Wire) {
        let id = Id::new(operation);
        let [head, tail] = id.value(self.bytes);
        match self.way {
            Way::Cacheguard => wire.command(&["CACHE.PUT"], 2).key(&id).arg(&[head, tail]),
            _ => wire
                .command(&["SET"], 4)
                .key(&id)
                .arg(&[self.way.tag(), head, tail])
                .arg(&[b"PX"])
                .arg(&[LIFE_MS]),
        };
    }

    fn reply(&self, _: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        (reply == b"+OK\r\n").then_some(())
    }
}

/// Reads `batch` of the first `keys` keys, at random.
pub struct Hits {
    pub way: Way,
    pub keys: u64,
    pub bytes: usize,
    pub batch: u64,
}

impl Hits {
    fn ids(&self, operation: u64) -> impl Iterator<Item = Id> {
        let first = operation * self.batch;
        (first..first + self.batch).map(|item| Id::new(scatter(item, self.keys)))
    }
}

impl Traffic for Hits {
    fn items(&self) -> u64 {
        self.batch
    }

    fn request(&self, operation: u64, wire: &mut Wire) {
        let command = match self.way {
            Way::Cacheguard if self.batch > 1 => "CACHE.MGETORLOCK",
            Way::Strings if self.batch > 1 => "MGET",
            _ => return self.ids(operation).for_each(|id| self.way.ask(&id, wire)),
        };
        self.ids(operation)
            .fold(wire.command(&[command], self.batch), |wire, id| {
                wire.key(&id)
            });
    }

    fn reply(&self, operation: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        let hits = if self.batch > 1 {
            elements(reply)?
        } else {
            reply
        };
        let rest = self
            .ids(operation)
            .try_fold(hits, |rest, id| self.way.after_hit(rest, &id, self.bytes))?;
        rest.is_empty().then_some(())
    }
}

/// Asks for ids that the filter is known to reject. The module checks a few of them all the same.
pub struct Absent {
    way: Way,
    ids: Vec<u64>,
    other_replies: Cell<u64>,
}

impl Absent {
    pub fn new(way: Way, ids: Vec<u64>) -> Self {
        Self {
            way,
            ids,
            other_replies: Cell::new(0),
        }
    }

    fn id(&self, operation: u64) -> Id {
        Id::new(self.ids[operation as usize % self.ids.len()])
    }
}

impl Traffic for Absent {
    fn request(&self, operation: u64, wire: &mut Wire) {
        self.way.ask(&self.id(operation), wire);
    }

    fn reply(&self, operation: u64, reply: &[u8], next: &mut Wire) -> Option<()> {
        if let Way::Lua { .. } = self.way {
            return (reply == b":0\r\n").then_some(());
        } else if reply == b"*3\r\n$6\r\nabsent\r\n$-1\r\n:0\r\n" {
            return Some(());
        } else if reply != b"*3\r\n$4\r\nnull\r\n$-1\r\n:0\r\n" {
            let token = token_in(reply)?;
            next.command(&["CACHE.SETNULL"], 2)
                .key(&self.id(operation))
                .arg(&[token]);
        }
        // With more than these, the row would time something else.
        self.other_replies.update(|count| count + 1);
        (self.other_replies.get() <= 100 + operation / 200).then_some(())
    }
}

pub fn token_in(lock: &[u8]) -> Option<&[u8]> {
    lock.strip_prefix(b"*3\r\n$4\r\nlock\r\n$-1\r\n:")?
        .strip_suffix(b"\r\n")
}

/// Misses one of the first `keys` keys, in order, then fills it with `bytes` or a null marker.
pub struct MissThenFill {
    pub way: Way,
    pub keys: u64,
    pub bytes: Option<usize>,
}

impl Traffic for MissThenFill {
    fn request(&self, operation: u64, wire: &mut Wire) {
        self.way.ask(&Id::new(operation % self.keys), wire);
    }

    fn reply(&self, operation: u64, reply: &[u8], next: &mut Wire) -> Option<()> {
        let id = Id::new(operation % self.keys);
        if let Way::Lua { fill, .. } = &self.way {
            let [head, tail] = id.value(self.bytes?);
            next.command(&["EVALSHA", fill, "1"], 4)
                .key(&id)
                .arg(&lua_token(&id))
                .arg(&[self.way.tag(), head, tail])
                .arg(&[LIFE_MS]);
            return (reply == b"$-1\r\n").then_some(());
        }
        let token = token_in(reply)?;
        match self.bytes {
            Some(bytes) => next
                .command(&["CACHE.SET"], 3)
                .key(&id)
                .arg(&[token])
                .arg(&id.value(bytes)),
            None => next.command(&["CACHE.SETNULL"], 2).key(&id).arg(&[token]),
        };
        Some(())
    }
}

/// A server that holds the first `keys` keys.
pub fn stocked(side: Side, way: Way, keys: u64, bytes: usize) -> Rc<Server> {
    let server = side.start();
    if matches!(side, Side::Ours | Side::Earlier) {
        server.client().run(GUARD).ok();
    }
    preload(&server, Store { way, bytes }, 0..keys);
    server
}

pub fn delete_keys(admin: &mut Client, keys: u64) {
    let mut wire = Wire::default();
    (0..keys).fold(wire.command(&["DEL"], keys), |wire, id| {
        wire.key(&Id::new(id))
    });
    admin.send_bytes(&wire.0);
    admin.recv().int();
}

/// 999 patterns that do not match our keys. Two in three come close, by prefix or by suffix.
pub fn other_patterns() -> impl Iterator<Item = String> {
    (0..333).flat_map(|n| {
        [
            format!("tenant{n}:order:*"),
            format!("product:{n}:*"),
            format!("product:*:part{n}"),
        ]
    })
}

pub fn add_guards(admin: &mut Client) {
    for reply in
        admin.pipeline(other_patterns().map(|pattern| ("CACHE.GUARD", pattern, "TTL", "1m")))
    {
        reply.ok();
    }
}
