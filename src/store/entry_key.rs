//! A key that may hold an entry: reading it, changing it, and replicating each change.

use std::ffi::CStr;

use super::entry_block::EntryBlock;
use super::entry_type::{APPLY, ENTRY};
use crate::cache::entry::{Entry, Header, Kind, Life, Stamp};
use crate::cache::time::{HOUR, Millis, NEVER};
use crate::cache::{Change, Edit, Held, ListEpoch};
use crate::redis::{Ctx, KeyKind, OpenKey, OwnedStr, Payload, Sighting, Str, Writing};

/// The counter that the server gives a new key under an LFU policy.
const NEW_KEY_FREQUENCY: u8 = 5;
/// Well within the 194 days after which the server's LRU clock wraps.
const LONG_IDLE: Millis = 30 * 24 * HOUR;

/// What a key holds if that is no entry.
#[derive(Clone, Copy, PartialEq)]
enum Instead {
    LongString,
    Other(KeyKind),
}

/// Keeps no key open, unless it is [`Self::to_store`], and looks again when its key may have changed.
pub struct EntryKey<'a> {
    ctx: Ctx<'a>,
    name: &'a Str,
    entry: Sighting<EntryBlock>,
    instead: Instead,
    open_for_writing: Option<OpenKey<'a, Writing, EntryBlock>>,
    /// Sent by [`Self::announce`].
    event: Option<&'static CStr>,
}

#[inline(always)]
fn instead<Mode>(key: &OpenKey<'_, Mode, EntryBlock>) -> Instead {
    match key.value().map_or_else(|| key.kind(), |_| KeyKind::Other) {
        KeyKind::String if key.holds_long_string() => Instead::LongString,
        kind => Instead::Other(kind),
    }
}

/// Null markers are the first to be evicted, since a flood makes them. An empty entry stands for a
/// running load, so it is the last.
fn rank_for_eviction<Mode>(key: &OpenKey<'_, Mode, EntryBlock>, kind: Kind) {
    key.set_frequency(match kind {
        Kind::Null => 0,
        Kind::Value => NEW_KEY_FREQUENCY,
        Kind::Empty => u8::MAX,
    });
    if kind == Kind::Null {
        key.set_idle_time(LONG_IDLE as i64);
    }
}

fn expiry(instant: Millis) -> Option<Millis> {
    (instant < NEVER).then_some(instant)
}

impl<'a> EntryKey<'a> {
    #[inline(always)]
    fn new<Mode>(ctx: Ctx<'a>, name: &'a Str, key: &OpenKey<'a, Mode, EntryBlock>) -> Self {
        key.value().inspect(|block| block.prefetch());
        Self {
            ctx,
            name,
            entry: key.sighting(),
            instead: instead(key),
            open_for_writing: None,
            event: None,
        }
    }

    /// Counts as a keyspace hit or miss.
    #[inline(always)]
    pub fn read(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, &OpenKey::read(ctx, name, &ENTRY))
    }

    /// Stays out of the server's hit and miss counts.
    #[inline]
    pub fn consult(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, &OpenKey::consult(ctx, name, &ENTRY))
    }

    /// Does not count as use for eviction either.
    pub fn observe(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, &OpenKey::observe(ctx, name, &ENTRY))
    }

    /// Stays open until its edit, which saves a lookup. No other key may be opened first.
    #[inline]
    pub fn to_store(ctx: Ctx<'a>, name: &'a Str) -> Self {
        let key = OpenKey::write(ctx, name, &ENTRY);
        let mut this = Self::new(ctx, name, &key);
        this.open_for_writing = Some(key);
        this
    }

    #[inline]
    pub fn name(&self) -> &'a Str {
        self.name
    }

    fn writable(&mut self) -> OpenKey<'a, Writing, EntryBlock> {
        let open = self.open_for_writing.take();
        open.unwrap_or_else(|| OpenKey::write(self.ctx, self.name, &ENTRY))
    }

    fn remember<Mode>(&mut self, key: &OpenKey<'_, Mode, EntryBlock>) {
        (self.entry, self.instead) = (key.sighting(), instead(key));
    }

    #[cold]
    fn look_again(&mut self) {
        self.remember(&OpenKey::consult(self.ctx, self.name, &ENTRY));
    }

    #[inline(always)]
    fn block(&mut self) -> Result<&EntryBlock, Instead> {
        if !self.entry.is_current() {
            self.look_again();
        }
        self.entry.get().ok_or(self.instead)
    }

    #[inline(always)]
    pub fn held(&mut self) -> Held<'_> {
        match self.block() {
            Ok(block) => Held::Entry(block.held()),
            Err(Instead::Other(KeyKind::Missing)) => Held::Missing,
            Err(Instead::LongString | Instead::Other(KeyKind::String)) => Held::Plain,
            Err(Instead::Other(KeyKind::Other)) => Held::Foreign,
        }
    }

    /// `read` must not use the keyspace.
    #[inline(always)]
    pub fn with_value<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (ctx, name) = (self.ctx, self.name);
        match self.block() {
            Ok(block) => (block.kind() == Kind::Value).then(|| read(block.value())),
            Err(Instead::LongString) => OpenKey::consult(ctx, name, &ENTRY).long_string().map(read),
            Err(Instead::Other(KeyKind::String)) => ctx.call_on_key(c"get", name, read),
            Err(Instead::Other(_)) => None,
        }
    }

    /// [`NEVER`] for a key without an expiry, or with nothing in it.
    #[inline]
    pub fn expires_at(&mut self) -> Millis {
        // An empty entry has no life that an `EXPIRE` could have cut short.
        let has_no_life = match self.block() {
            Ok(block) => block.kind() == Kind::Empty,
            Err(instead) => instead == Instead::Other(KeyKind::Missing),
        };
        let instant = if has_no_life { None } else { self.expiry() };
        instant.map_or(NEVER, |instant| instant.min(NEVER))
    }

    /// The key's own, whatever it holds.
    #[inline]
    pub fn expiry(&self) -> Option<Millis> {
        match &self.open_for_writing {
            Some(key) => key.expires_at(),
            None => OpenKey::observe(self.ctx, self.name, &ENTRY).expires_at(),
        }
    }

    /// Reading a null marker makes it look wanted, so it may have to be `demote`d again.
    pub fn mark_null(&mut self, listed: ListEpoch, demote: bool) {
        if let Ok(block) = self.block()
            && block.kind() == Kind::Null
        {
            block.mark_listed(listed);
            if demote {
                rank_for_eviction(&OpenKey::observe(self.ctx, self.name, &ENTRY), Kind::Null);
            }
        }
    }

    pub fn set_stamp(&mut self, stamp: Stamp) {
        if let Ok(block) = self.block() {
            block.set_stamp(stamp);
        }
    }

    /// `given` is the command's own string for the value, if it has one.
    #[inline]
    pub fn edit(&mut self, edit: Edit<'_>, given: Option<&Str>) {
        match edit {
            Edit::Leave => self.open_for_writing = None,
            Edit::Delete => self.delete(),
            Edit::Keep {
                change,
                expires_at,
                tracked,
            } => match change {
                Change::Nothing => self.set_expiry(expires_at, tracked),
                Change::Store(entry, stamp) => {
                    self.store(entry, given, (stamp, tracked), expires_at)
                }
                Change::Retime(life, stamp) => self.retime(life, (stamp, tracked), expires_at),
            },
        }
    }

    #[cold]
    fn retime(&mut self, life: Life, marks: (Stamp, bool), expires_at: Millis) {
        self.open_for_writing = None;
        let (kind, tags) = match self.held() {
            Held::Entry(entry) => (entry.header.kind, entry.tags.to_vec()),
            _ => (Kind::Value, Vec::new()),
        };
        let copy = match kind {
            Kind::Null => Some(OwnedStr::new(&[])),
            _ => self.with_value(OwnedStr::new),
        };
        let Some(copy) = copy else {
            return self.delete();
        };
        let entry = Entry {
            header: Header { kind, life },
            tags: &tags,
            value: copy.bytes(),
        };
        self.store(entry, Some(&copy), marks, expires_at);
    }

    fn store(
        &mut self,
        entry: Entry<'_>,
        given: Option<&Str>,
        marks: (Stamp, bool),
        expires_at: Millis,
    ) {
        // Whatever the key held is outdated, so if the new entry cannot be had, nothing stays.
        if !self.apply(entry, marks, expires_at) {
            return self.delete();
        }
        let value = match given {
            Some(given) if std::ptr::eq(given.bytes(), entry.value) => Payload::Shared(given),
            _ => Payload::Copied(entry.value),
        };
        self.ctx
            .replicate_record(APPLY, (self.name, &entry.head(), value, expires_at));
    }

    /// Stores an entry without replicating it. False if the system has no memory left.
    pub fn apply(
        &mut self,
        entry: Entry<'_>,
        (stamp, tracked): (Stamp, bool),
        expires_at: Millis,
    ) -> bool {
        let Some(block) = EntryBlock::new(entry, stamp) else {
            return false;
        };
        block.mark_tracked(tracked);
        let (mut key, kind) = (self.writable(), entry.header.kind);
        let replaced = key.replace_value(&ENTRY, block).map(|old| old.kind());
        key.set_expiry(expiry(expires_at));
        // A value that is reloaded keeps the standing that its reads have earned.
        if kind != Kind::Value || replaced.is_some_and(|old| old != Kind::Value) {
            rank_for_eviction(&key, kind);
        }
        self.remember(&key);
        drop(key);
        self.changed(event(entry.header, replaced.is_some()));
        true
    }

    /// A lease moves the expiry, which is no change that `WATCH` or a tracking client cares about.
    fn set_expiry(&mut self, expires_at: Millis, tracked: bool) {
        let (mut key, instant) = (self.writable(), expiry(expires_at));
        let Some(block) = key.value() else { return };
        block.mark_tracked(tracked);
        if key.expires_at() == instant {
            return;
        }
        key.set_expiry(instant);
        match instant.map(OwnedStr::of_number) {
            None => self.ctx.replicate(c"PERSIST", &[self.name]),
            Some(instant) => self.ctx.replicate(c"PEXPIREAT", &[self.name, &instant]),
        }
    }

    fn delete(&mut self) {
        let mut key = self.writable();
        // The engine knows of this one.
        key.value().inspect(|block| block.mark_tracked(false));
        key.delete();
        self.remember(&key);
        drop(key);
        self.ctx.replicate(c"DEL", &[self.name]);
        self.changed(c"del");
    }

    fn changed(&mut self, event: &'static CStr) {
        self.ctx.signal_modified(self.name);
        self.event = Some(event);
    }

    /// Sends the keyspace event of a change. This comes last in a command, since subscribers may
    /// change any key.
    #[inline]
    pub fn announce(&mut self) {
        self.open_for_writing = None;
        if let Some(event) = self.event.take() {
            self.ctx.notify(event, self.name);
        }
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
