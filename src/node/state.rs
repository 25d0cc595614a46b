//! The one owner of the module's run-time state.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::link::Link;
use crate::cache::guard::GuardChange;
use crate::cache::time::Millis;
use crate::cache::{Answer, ClientId, Engine, FilterName, Key, Ticket, Tokens};
use crate::filter::{Hint, Trust};
use crate::redis::{Blocked, CommandFilter, Ctx, MainThread, OwnedStr, Str, Timer, server};
use crate::store::Saved;

static NODE: MainThread<OnceCell<RefCell<Node>>> = MainThread::new(OnceCell::new());

pub struct Node {
    pub engine: Engine,
    pub is_replica: bool,
    /// `None` outside a cluster.
    pub link: Option<Box<Link>>,
    /// The server is reading a snapshot, the AOF or its primary's data.
    pub is_loading: bool,
    /// The server has accepted the module, and runs.
    pub has_started: bool,

    pub blocked: BTreeMap<ClientId, (Blocked<Answer>, Ticket)>,
    /// With the time that it is set for.
    pub timer: Option<(Timer, Millis)>,
    pub on_timer: fn(Ctx<'_>),
    pub next_patrol: Millis,
    pub plain_get: Option<CommandFilter>,

    /// The last millisecond in which the server was seen to take writes.
    pub took_writes_at: Millis,
    /// The server's error when it last did not.
    pub refusal: String,
    /// The last filter's name as the server's string, which the next miss is likely to need too.
    pub filter_name: Option<(FilterName, Rc<OwnedStr>)>,
    /// Of the filter that a guard last asked. Waiting for its block takes a seventh of an `absent`.
    pub filter_hint: Option<Hint>,
    pub build_ids: Tokens,

    /// What a snapshot that is being read holds. It takes over only if the whole load succeeds.
    pub incoming: Option<Saved>,
    /// The load arguments' guards, until the server has started.
    pub declared: Vec<GuardChange>,
    /// A rewrite has begun an AOF that lacks what a snapshot holds ahead of the keys.
    pub aof_lacks_state: bool,
}

pub(super) fn create(ctx: Ctx<'_>, on_timer: fn(Ctx<'_>)) {
    let mut engine = Engine::new(server::random(), server::live_time());
    let link = ctx.is_clustered().then(|| {
        engine.join_cluster();
        Box::new(Link::new(server::random()))
    });
    let node = Node {
        engine,
        is_replica: !ctx.is_primary(),
        link,
        is_loading: false,
        has_started: false,
        blocked: BTreeMap::new(),
        timer: None,
        on_timer,
        next_patrol: 0,
        plain_get: None,
        took_writes_at: 0,
        refusal: String::new(),
        filter_name: None,
        filter_hint: None,
        build_ids: Tokens::new(server::random()),
        incoming: None,
        declared: Vec::new(),
        aof_lacks_state: false,
    };
    // A library that stays mapped after a failed load still has the node of that attempt.
    if let Err(node) = NODE.set(RefCell::new(node)) {
        with_node(|earlier| *earlier = node.into_inner());
    }
}

/// `work` must not open a key, run a command or send an event.
#[inline(always)]
pub(super) fn with_node<T>(work: impl FnOnce(&mut Node) -> T) -> T {
    work(&mut NODE.get().expect("the node exists").borrow_mut())
}

/// `None` outside a cluster. `work` must not open a key, run a command or send an event.
pub(super) fn with_link<T>(work: impl FnOnce(&mut Link, &mut Engine) -> T) -> Option<T> {
    with_node(|node| Some(work(node.link.as_mut()?, &mut node.engine)))
}

/// `look` must not open a key, run a command or send an event.
#[inline]
pub fn inspect<T>(look: impl FnOnce(&Engine) -> T) -> T {
    with_node(|node| look(&node.engine))
}

#[inline]
pub fn is_replica() -> bool {
    with_node(|node| node.is_replica)
}

#[inline]
pub fn is_clustered() -> bool {
    with_node(|node| node.link.is_some())
}

/// Whether a replayed command comes from another primary, which is handing a slot over.
pub fn is_importing() -> bool {
    with_node(|node| !node.is_replica && !node.is_loading)
}

pub fn last_refusal() -> String {
    with_node(|node| node.refusal.clone())
}

/// A positive integer below 2^52 that never repeats.
pub fn unique_id() -> u64 {
    with_node(|node| node.build_ids.issue())
}

pub fn trust(ctx: Ctx<'_>, filter: &Str) -> Trust {
    let (db, name) = (ctx.db(), filter.bytes());
    inspect(|engine| engine.trust(Key { db, name }))
}
