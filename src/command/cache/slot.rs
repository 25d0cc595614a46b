//! The engine's [`Slot`], on a real key.

use std::cell::Cell;
use std::rc::Rc;

use crate::cache::guard::hashed_part;
use crate::cache::time::Millis;
use crate::cache::{FilterState, Held, KeyRef, ListEpoch, Reply, Slot, Verdict, Write};
use crate::command::filter::guarded;
use crate::host::{self, CachedKey, Ctx, Given, Key, Level, OwnedStr, Reused, Str};
use crate::syntax::Quoted;

pub struct KeySlot<'a> {
    ctx: Ctx<'a>,
    name: &'a Str,
    pub key: CachedKey<'a>,
    given: Given<'a>,
    /// Asked of the server once, when first needed.
    pub room: Cell<Option<bool>>,
}

impl<'a> KeySlot<'a> {
    #[inline]
    pub fn new(ctx: Ctx<'a>, name: &'a Str, key: CachedKey<'a>) -> Self {
        Self {
            ctx,
            name,
            key,
            given: Given::Nothing,
            room: Cell::new(None),
        }
    }

    #[inline(always)]
    pub fn for_reading(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, CachedKey::read(ctx, name))
    }

    /// Stays out of the server's hit and miss counts.
    #[inline]
    pub fn quietly(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, CachedKey::consult(ctx, name))
    }

    #[inline]
    pub fn to_store(ctx: Ctx<'a>, name: &'a Str, given: Given<'a>) -> Self {
        let slot = Self::new(ctx, name, CachedKey::to_store(ctx, name));
        Self { given, ..slot }
    }

    #[inline]
    pub fn at(&self) -> KeyRef<'a> {
        KeyRef {
            db: self.ctx.db(),
            key: self.name.bytes(),
        }
    }

    #[inline(always)]
    pub fn reply(&self, reply: Reply) {
        let send = |value: &[u8]| self.ctx.reply_decision(reply, Some(value));
        if !reply.status.has_value() {
            self.ctx.reply_decision(reply, None);
        } else if self.key.with_value(send).is_none() {
            // Reading a plain string needs `GET`, which an operator can rename away.
            self.ctx
                .reply_error("ERR cannot read a plain string without the GET command");
        }
    }

    /// `None` for a filter that need not live on this node, which some servers would find anyway.
    fn reachable(&self, filter: &[u8]) -> Option<Rc<OwnedStr>> {
        static LAST_FILTER: Reused = Reused::new();
        let beside_key =
            !host::clustered() || hashed_part(filter) == hashed_part(self.name.bytes());
        beside_key.then(|| LAST_FILTER.holding(filter))
    }
}

impl Slot for KeySlot<'_> {
    #[inline]
    fn held(&self) -> Held {
        self.key.held()
    }

    fn expires_at(&self) -> Millis {
        self.key.expires_at()
    }

    fn write(&mut self, write: Write<'_>, expires_at: Millis) {
        self.key.write(write, expires_at, self.given);
    }

    fn set_expiry(&mut self, expires_at: Millis) {
        self.key.set_expiry(expires_at);
    }

    fn delete(&mut self) {
        self.key.delete();
    }

    fn mark_tracked(&mut self, tracked: bool) {
        self.key.mark_tracked(tracked);
    }

    fn mark_listed(&mut self, epoch: ListEpoch) {
        self.key.mark_listed(epoch);
    }

    fn has_room(&self) -> bool {
        let room = self.room.get().unwrap_or_else(|| self.ctx.has_room());
        self.room.set(Some(room));
        room
    }

    fn can_block(&self) -> bool {
        self.ctx.can_block()
    }

    fn judge(&mut self, filter: &[u8], id: &[u8]) -> Verdict {
        match self.reachable(filter) {
            Some(filter) => guarded::judge(self.ctx, &filter, id),
            None => Verdict {
                state: FilterState::OtherSlot,
                may_contain: true,
            },
        }
    }

    fn teach(&mut self, filter: &[u8], id: &[u8]) {
        if let Some(filter) = self.reachable(filter) {
            guarded::teach(self.ctx, &filter, id);
        }
    }

    fn touch(&mut self, filter: &[u8]) {
        if let Some(filter) = self.reachable(filter) {
            Key::consult(self.ctx, &filter);
        }
    }

    fn warn_unusable(&mut self, pattern: &[u8], filter: &[u8], state: FilterState) {
        let (pattern, filter) = (Quoted::new(pattern), Quoted::new(filter));
        let cause = super::inspect::why_unusable(state).unwrap_or_default();
        let message = format!("guard {pattern} rejects no id, because its filter {filter} {cause}");
        host::log(Level::Warning, message);
    }
}
