//! A key that may hold an entry: reading it, changing it, and replicating each change.

use std::cell::Cell;
use std::ffi::CStr;

use smallvec::SmallVec;

use super::ctx::{Ctx, number_str};
use super::entry_block::EntryBlock;
use super::entry_effects::Given;
use super::entry_type::ENTRY;
use super::key::{Key, KeyKind};
use super::main_thread::MainThread;
use super::string::{OwnedStr, Str};
use crate::cache::entry::{Header, Kind};
use crate::cache::time::{Millis, NEVER};
use crate::cache::{Held, ListEpoch, Write};

/// Counts the entries that have left their keys. A pointer is good while this stands still.
static DEPARTURES: MainThread<Cell<u64>> = MainThread::new(Cell::new(0));

pub fn forget_pointers() {
    DEPARTURES.set(DEPARTURES.get() + 1);
}

#[derive(Clone, Copy)]
enum Found {
    Entry(EntryBlock),
    LongString,
    Other(KeyKind),
}

/// Holds no open key, so a batch may name the same key twice, unless it is [`Self::to_store`].
pub struct CachedKey<'a> {
    ctx: Ctx<'a>,
    name: &'a Str,
    found: Cell<(Found, u64)>,
    open_for_writing: Cell<Option<Key<'a>>>,
}

#[inline(always)]
fn look(key: &Key<'_>) -> (Found, u64) {
    let found = match key.value(&ENTRY) {
        Some(value) => {
            // SAFETY: a value of the entry type, used only while `DEPARTURES` stands still.
            let entry = unsafe { EntryBlock::from_raw(value.as_ptr()) };
            entry.prefetch();
            Found::Entry(entry)
        }
        None => match key.kind() {
            KeyKind::String if key.holds_long_string() => Found::LongString,
            kind => Found::Other(kind),
        },
    };
    (found, DEPARTURES.get())
}

impl<'a> CachedKey<'a> {
    #[inline(always)]
    fn new(ctx: Ctx<'a>, name: &'a Str, key: &Key<'a>) -> Self {
        Self {
            ctx,
            name,
            found: Cell::new(look(key)),
            open_for_writing: Cell::new(None),
        }
    }

    /// Counts as a keyspace hit or miss.
    #[inline(always)]
    pub fn read(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, &Key::read(ctx, name))
    }

    /// Reads in groups, one step of each key at a time, so that their cache misses overlap.
    #[inline]
    pub fn read_each(ctx: Ctx<'a>, names: &'a [Str], mut take: impl FnMut(&'a Str, Self)) {
        const GROUP: usize = 16;
        for names in names.chunks(GROUP) {
            let keys: SmallVec<[_; GROUP]> =
                names.iter().map(|name| Key::read(ctx, name)).collect();
            for (name, key) in names.iter().zip(&keys) {
                take(name, Self::new(ctx, name, key));
            }
        }
    }

    #[inline]
    pub fn consult(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, &Key::consult(ctx, name))
    }

    /// Stays open until its first change, which saves a lookup. Nothing else may be written first.
    pub fn to_store(ctx: Ctx<'a>, name: &'a Str) -> Self {
        let key = Key::write(ctx, name);
        let cached = Self::new(ctx, name, &key);
        cached.open_for_writing.set(Some(key));
        cached
    }

    fn writable(&self) -> Key<'a> {
        let open = self.open_for_writing.take();
        open.unwrap_or_else(|| Key::write(self.ctx, self.name))
    }

    #[cold]
    pub fn look_again(&self) {
        self.found.set(look(&Key::consult(self.ctx, self.name)));
    }

    #[inline]
    fn found(&self) -> Found {
        if self.found.get().1 != DEPARTURES.get() {
            self.look_again();
        }
        self.found.get().0
    }

    #[inline]
    pub fn held(&self) -> Held {
        match self.found() {
            Found::Entry(entry) => entry.held(),
            Found::Other(KeyKind::Missing) => Held::Missing,
            Found::LongString | Found::Other(KeyKind::String) => Held::Plain,
            Found::Other(KeyKind::Other) => Held::Foreign,
        }
    }

    /// `read` must not change the keyspace.
    #[inline]
    pub fn with_value<T>(&self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        match self.found() {
            Found::Entry(entry) => Some(read(entry.value())),
            Found::LongString => Key::consult(self.ctx, self.name).long_string().map(read),
            Found::Other(KeyKind::String) => self.ctx.call_on_key(c"get", self.name, read),
            Found::Other(_) => None,
        }
    }

    pub fn expires_at(&self) -> Millis {
        match self.found() {
            Found::Other(KeyKind::Missing) => NEVER,
            _ => Key::consult(self.ctx, self.name).expires_at(),
        }
    }

    pub fn mark_tracked(&self, tracked: bool) {
        if let Found::Entry(entry) = self.found() {
            entry.mark_tracked(tracked);
        }
    }

    pub fn mark_listed(&self, epoch: ListEpoch) {
        if let Found::Entry(entry) = self.found() {
            entry.mark_listed(epoch);
        }
    }

    pub fn write(&self, write: Write<'_>, expires_at: Millis, given: Given<'_>) {
        let copy;
        let (header, value, given) = match write {
            Write::Entry(header, value) => (header, value, given),
            Write::Retime(life) => {
                let kind = match self.found() {
                    Found::Entry(entry) => entry.header().kind,
                    _ => Kind::Value,
                };
                let Some(value) = self.with_value(OwnedStr::new) else {
                    return self.delete();
                };
                copy = value;
                (Header { kind, life }, copy.bytes(), Given::Value(&copy))
            }
        };
        // Whatever the key held is outdated, so if the new entry cannot be had, nothing stays.
        if !self.apply(header, value, expires_at) {
            return self.delete();
        }
        given.replicate(self.ctx, self.name, (header, value), expires_at);
    }

    /// Stores an entry without replicating it. False if the system has no memory left.
    pub fn apply(&self, header: Header, value: &[u8], expires_at: Millis) -> bool {
        let Some(entry) = EntryBlock::new(header, value) else {
            return false;
        };
        let mut key = self.writable();
        // SAFETY: a new value of the entry type, which goes to the server or is freed; the one it
        // replaces is ours, and `forget_pointers` keeps anyone from using it.
        let replaced = unsafe {
            let old = key.swap_value(&ENTRY, entry.into_raw());
            if let Some(old) = old {
                forget_pointers();
                EntryBlock::from_raw(old.as_ptr()).free();
            } else if !key.set_value(&ENTRY, entry.into_raw()) {
                entry.free();
                return false;
            }
            old.is_some()
        };
        key.set_expiry(expires_at);
        self.found.set((Found::Entry(entry), DEPARTURES.get()));
        key.announce(self.ctx, self.name, event(header, replaced));
        true
    }

    /// A lease moves the expiry, which is no change that `WATCH` or a tracking client cares about.
    pub fn set_expiry(&self, expires_at: Millis) {
        let mut key = self.writable();
        if key.expires_at() == expires_at {
            return;
        }
        key.set_expiry(expires_at);
        match expires_at {
            NEVER => self.ctx.replicate(c"PERSIST", &[self.name]),
            _ => self
                .ctx
                .replicate(c"PEXPIREAT", &[self.name, &number_str(expires_at)]),
        }
    }

    pub fn delete(&self) {
        // The engine knows of this one.
        self.mark_tracked(false);
        let mut key = self.writable();
        key.delete();
        self.found
            .set((Found::Other(KeyKind::Missing), DEPARTURES.get()));
        self.ctx.replicate(c"DEL", &[self.name]);
        key.announce(self.ctx, self.name, c"del");
    }
}

/// Derived from the entry, so that a replica names it as its primary did.
fn event(header: Header, replaced: bool) -> &'static CStr {
    match header.kind {
        Kind::Empty if !replaced => c"cache.lock",
        Kind::Value if header.life.fresh_until > 0 => c"cache.set",
        Kind::Null => c"cache.setnull",
        Kind::Empty | Kind::Value => c"cache.invalidate",
    }
}
