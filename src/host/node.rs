//! This node's engine, clock and standing.

use std::cell::{Cell, RefCell};

use redis_module::raw;

use super::ctx::Ctx;
use super::main_thread::MainThread;
use super::{blocking, plain_get, timer};
use crate::cache::guard::Guards;
use crate::cache::time::Millis;
use crate::cache::{Engine, KeyRef, Place, Tokens};

static ENGINE: MainThread<RefCell<Option<Engine>>> = MainThread::new(RefCell::new(None));
/// Keys that tracked entries have left since the engine last ran.
static VACATED: MainThread<RefCell<Vec<Place>>> = MainThread::new(RefCell::new(Vec::new()));
static UNIQUE_IDS: MainThread<RefCell<Option<Tokens>>> = MainThread::new(RefCell::new(None));
static TRUST_EPOCH: MainThread<Cell<u64>> = MainThread::new(Cell::new(1));
static CLUSTERED: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

/// Another module has called one of our commands from inside another of them.
pub struct Busy;

pub(super) fn start(ctx: Ctx<'_>) {
    ENGINE.replace(Some(Engine::new(ctx.random())));
    CLUSTERED.set(ctx.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER));
}

/// The limit is read through `INFO`, so only at the start and when the configuration changes.
pub(super) fn fit_memory(ctx: Ctx<'_>) {
    let maxmemory = ctx.server_info(c"memory", c"maxmemory");
    let maxmemory = maxmemory.filter(|&bytes| bytes > 0);
    let _ = with_engine(|engine| engine.fit_memory(maxmemory, live_time()));
}

/// Runs `work`, then delivers any answers that it led to and sets the timer.
#[inline]
pub fn with_engine<T>(work: impl FnOnce(&mut Engine) -> T) -> Result<T, Busy> {
    let mut engine = ENGINE.try_borrow_mut().map_err(|_| Busy)?;
    let engine = engine.as_mut().ok_or(Busy)?;
    if !VACATED.borrow().is_empty() {
        engine.keys_gone(VACATED.take(), now());
    }
    let result = work(engine);
    if engine.take_news() {
        follow_up(engine);
    }
    Ok(result)
}

#[inline(never)]
fn follow_up(engine: &mut Engine) {
    blocking::deliver(engine.take_answers());
    if let Some(due) = engine.next_due() {
        timer::wake_by(due);
    }
}

pub(super) fn entry_left(at: KeyRef<'_>) {
    VACATED.borrow_mut().push(at.into());
    timer::wake_by(0);
}

/// For callbacks that must change nothing: in a fork, in `INFO`, in the command filter.
#[inline]
pub(super) fn inspect<T>(look: impl FnOnce(&Engine) -> T) -> Option<T> {
    ENGINE.try_borrow().ok()?.as_ref().map(look)
}

pub fn change_guards<T>(change: impl FnOnce(&mut Guards) -> T) -> Result<T, Busy> {
    with_engine(|engine| {
        let result = engine.change_guards(live_time(), change);
        plain_get::enable(engine.guards().iter().any(|guard| guard.settings.plain_get));
        result
    })
}

/// The time of the command that is running. Where the server has it at hand, that saves a clock
/// read and agrees with key expiry.
#[inline]
pub fn now() -> Millis {
    match optional_api!(RedisModule_CachedMicroseconds) {
        // SAFETY: takes nothing.
        Some(cached) => (unsafe { cached() }) as Millis / 1000,
        None => live_time(),
    }
}

#[inline]
pub(super) fn live_time() -> Millis {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_Milliseconds()) as Millis }
}

pub fn clustered() -> bool {
    CLUSTERED.get()
}

/// A positive integer below 2^52 that never repeats.
pub fn unique_id(ctx: Ctx<'_>) -> u64 {
    let mut ids = UNIQUE_IDS.borrow_mut();
    let ids = ids.get_or_insert_with(|| Tokens::new(ctx.random()));
    ids.issue(now())
}

/// Never 0. Changes whenever the node may have missed writes: after a load, and on promotion.
#[inline]
pub fn trust_epoch() -> u64 {
    TRUST_EPOCH.get()
}

pub(super) fn start_trust_epoch() {
    TRUST_EPOCH.set(TRUST_EPOCH.get() + 1);
}
