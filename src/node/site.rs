//! The engine's [`Site`], on a real key.

use std::rc::Rc;

use cacheguard_ids::cluster::slot_of;

use super::blocking::{block, follow_up};
use super::config;
use super::reply::reply_triple;
use super::state::{is_clustered, with_node};
use crate::cache::calls::Site;
use crate::cache::entry::Stamp;
use crate::cache::guard::Pattern;
use crate::cache::time::Millis;
use crate::cache::{
    Edit, Engine, FilterName, FilterState, Held, Key, ListEpoch, Question, Reply, Room, Status,
    Ticket, Verdict,
};
use crate::redis::{Ctx, Level, OwnedStr, Str, log, server};
use crate::store::filter_config::with_limits;
use crate::store::filter_effects::{self, Ids};
use crate::store::{EntryBlock, EntryKey, FilterKey, NoFilter, room};
use crate::syntax::Quoted;

/// Whoever makes one ends with [`Self::finish`], after replying.
pub struct KeySite<'a> {
    ctx: Ctx<'a>,
    key: Key<'a>,
    pub entry: EntryKey<'a>,
    /// The command's string for the value to store, which replication can share.
    value: Option<&'a Str>,
    /// The filter that has gained an id, and is yet to announce it.
    taught: Option<OwnedStr>,
}

impl<'a> KeySite<'a> {
    #[inline(always)]
    pub fn new(ctx: Ctx<'a>, entry: EntryKey<'a>) -> Self {
        Self {
            ctx,
            key: Key {
                db: ctx.db(),
                name: entry.name().bytes(),
            },
            entry,
            value: None,
            taught: None,
        }
    }

    #[inline]
    pub fn to_store(ctx: Ctx<'a>, name: &'a Str, value: Option<&'a Str>) -> Self {
        let site = Self::new(ctx, EntryKey::to_store(ctx, name));
        Self { value, ..site }
    }

    #[inline(always)]
    pub fn reply(&mut self, Reply { status, number }: Reply) {
        let ctx = self.ctx;
        let send = |value: &[u8]| reply_triple(ctx, status.name(), Some(value), number);
        if !status.has_value() {
            reply_triple(ctx, status.name(), None, number);
        } else if self.entry.with_value(send).is_none() {
            self.reply_without_value(status, number);
        }
    }

    #[cold]
    fn reply_without_value(&mut self, status: Status, number: u64) {
        if self.entry.held() == Held::Plain {
            // An operator can rename it away.
            return self
                .ctx
                .reply_error("ERR cannot read a plain string without the GET command");
        }
        // Another module has taken the value away since the decision.
        self.reply(match status {
            Status::Refresh => Reply {
                status: Status::Lock,
                number,
            },
            _ => Reply::ASK_AGAIN,
        });
    }

    /// Sends the keyspace events and answers the waiters.
    #[inline(always)]
    pub fn finish(&mut self) {
        self.entry.announce();
        if let Some(filter) = self.taught.take() {
            self.ctx.notify(filter_effects::ADDED, &filter);
        }
        follow_up();
    }

    /// A filter in another slot need not live on this node, though some servers would find it.
    fn can_reach(&self, filter: &[u8]) -> bool {
        !is_clustered() || slot_of(filter) == slot_of(self.key.name)
    }
}

/// Only for opening the filter, after which the server keeps no reference to the string.
#[inline]
fn name_for_server(filter: &FilterName) -> Rc<OwnedStr> {
    with_node(|node| match &node.filter_name {
        Some((last, name)) if Rc::ptr_eq(last, filter) => name.clone(),
        _ => {
            let name = Rc::new(OwnedStr::new(filter));
            node.filter_name = Some((filter.clone(), name.clone()));
            name
        }
    })
}

impl<'a> Site<'a> for KeySite<'a> {
    #[inline(always)]
    fn key(&self) -> Key<'a> {
        self.key
    }

    #[inline(always)]
    fn with_engine<T>(&mut self, work: impl FnOnce(&mut Engine) -> T) -> T {
        with_node(
            #[inline(always)]
            |node| work(&mut node.engine),
        )
    }

    #[inline(always)]
    fn decide<T>(&mut self, decide: impl FnOnce(&mut Engine, Held<'_>) -> T) -> T {
        let held = self.entry.held();
        with_node(
            #[inline(always)]
            |node| decide(&mut node.engine, held),
        )
    }

    fn expires_at(&mut self) -> Millis {
        self.entry.expires_at()
    }

    /// A failed save or a lost replica is noticed within a millisecond, and a lack of memory at once.
    #[inline]
    fn room(&mut self, now: Millis) -> Room {
        let used = server::used_memory_share();
        let mut takes_writes =
            used < room::SURELY_FITS && with_node(|node| node.took_writes_at == now);
        if !takes_writes {
            let refusal = room::refusal(self.ctx);
            takes_writes = refusal.is_none();
            with_node(|node| match refusal {
                None => node.took_writes_at = now,
                Some(error) => (node.took_writes_at, node.refusal) = (0, error),
            });
        }
        Room {
            takes_writes,
            used,
            null_markers: EntryBlock::null_markers(),
        }
    }

    fn may_block(&mut self) -> bool {
        with_node(|node| node.blocked.len() as u64) < config::MAX_WAITERS.get()
            && self.ctx.can_block()
    }

    #[inline]
    fn ask_filter(&mut self, question: &Question<'_>) -> Verdict {
        if !self.can_reach(&question.filter) {
            return FilterState::OtherSlot.into();
        }
        with_node(|node| node.filter_hint).inspect(|hint| hint.prefetch(question.id));
        match FilterKey::consult(self.ctx, &name_for_server(&question.filter)).filter() {
            Ok(filter) => {
                with_node(|node| node.filter_hint = filter.hint());
                question.put_to(filter)
            }
            Err(NoFilter::Missing) => FilterState::Missing.into(),
            Err(NoFilter::WrongType) => FilterState::WrongType.into(),
            Err(NoFilter::RedisBloom) => FilterState::RedisBloom.into(),
        }
    }

    #[inline]
    fn edit(&mut self, edit: Edit<'_>) {
        self.entry.edit(edit, self.value);
    }

    fn restamp(&mut self, stamp: Stamp) {
        // While a child saves the data, each page that changes is copied.
        if !self.ctx.has_child() {
            self.entry.set_stamp(stamp);
        }
    }

    fn mark_null(&mut self, listed: ListEpoch, demote: bool) {
        self.entry.mark_null(listed, demote);
    }

    fn block(&mut self, ticket: Ticket) {
        block(self.ctx, ticket);
    }

    fn teach_filter(&mut self, filter: &FilterName, id: &[u8]) {
        let is_new = |name: Rc<OwnedStr>| {
            FilterKey::consult(self.ctx, &name)
                .filter()
                .is_ok_and(|filter| filter.would_change(id))
        };
        if !(self.can_reach(filter) && is_new(name_for_server(filter))) {
            return;
        }
        let name = OwnedStr::new(filter);
        let mut key = FilterKey::write(self.ctx, &name);
        let Ok(filter) = key.filter_mut() else { return };
        let added = with_limits(self.ctx, |limits| filter.add(id, limits));
        if added.changed {
            let id = OwnedStr::new(id);
            filter_effects::replicate_adds(
                self.ctx,
                &key,
                added,
                Ids::Items(std::slice::from_ref(&id)),
            );
            key.close_changed();
            self.taught = Some(OwnedStr::new(name.bytes()));
        }
    }

    fn touch_filter(&mut self, filter: &FilterName) {
        if self.can_reach(filter) {
            FilterKey::touch(self.ctx, &name_for_server(filter));
        }
    }

    fn warn_of_filter(&mut self, pattern: &Pattern, filter: &FilterName, state: FilterState) {
        let (pattern, filter) = (Quoted::new(pattern.text()), Quoted::new(filter));
        let cause = state.why_unusable().unwrap_or_default();
        log(
            Level::Warning,
            format_args!("guard {pattern} rejects no id, because its filter {filter} {cause}"),
        );
    }
}
