//! The module's one timer. It is set only while something is due, so an idle server runs none of
//! our code.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::barrier::contain;
use super::ctx::Ctx;
use super::main_thread::MainThread;
use super::node::{clustered, live_time, with_engine};
use super::string::OwnedStr;
use super::{blocking, guard_store};
use crate::cache::time::Millis;
use crate::cache::{Engine, Place};
use crate::command::cache::KeySlot;

/// Atomic slot migration takes keys away without telling their type, so in a cluster the keys that
/// someone waits for are looked at this often.
const PATROL_PERIOD: Millis = 200;
pub const RETRY_WHILE_PAUSED: Millis = 20;

static SET: MainThread<Cell<Option<(RedisModuleTimerID, Millis)>>> =
    MainThread::new(Cell::new(None));
static TO_REVISIT: MainThread<RefCell<Vec<Place>>> = MainThread::new(RefCell::new(Vec::new()));
static NEXT_PATROL: MainThread<Cell<Millis>> = MainThread::new(Cell::new(0));

pub fn wake_by(due: Millis) {
    let set = SET.get();
    if set.is_some_and(|(_, set_for)| set_for <= due) {
        return;
    }
    let (ctx, delay) = (Ctx::detached().raw(), due.saturating_sub(live_time()));
    // SAFETY: `tick` takes its own timer out of `SET` first, so a running one is never stopped.
    let timer = unsafe {
        if let Some((timer, _)) = set {
            api!(RedisModule_StopTimer(ctx, timer, ptr::null_mut()));
        }
        api!(RedisModule_CreateTimer(
            ctx,
            delay as i64,
            Some(tick),
            ptr::null_mut()
        ))
    };
    SET.set(Some((timer, due)));
}

pub fn patrol_while_anyone_waits() {
    if clustered() && blocking::waiters() > 0 {
        wake_by(NEXT_PATROL.get());
    }
}

unsafe extern "C" fn tick(ctx: *mut RedisModuleCtx, _: *mut c_void) {
    SET.set(None);
    // SAFETY: the timer's context.
    let ctx = unsafe { Ctx::new(ctx) };
    contain(|| {
        let _ = with_engine(|engine| {
            let now = live_time();
            let mut places = TO_REVISIT.borrow_mut();
            places.extend(engine.take_revisits());
            if ctx.writes_are_paused() {
                if !places.is_empty() {
                    wake_by(now + RETRY_WHILE_PAUSED);
                }
            } else {
                if clustered() && NEXT_PATROL.get() <= now {
                    places.extend(engine.awaited_keys());
                }
                revisit(ctx, engine, std::mem::take(&mut places), now);
            }
            if NEXT_PATROL.get() <= now {
                NEXT_PATROL.set(now + PATROL_PERIOD);
            }
            engine.advance(now);
        });
        patrol_while_anyone_waits();
        guard_store::write_what_is_owed(ctx);
    });
}

fn revisit(ctx: Ctx<'_>, engine: &mut Engine, places: Vec<Place>, now: Millis) {
    // A replica's keys are its primary's business.
    if places.is_empty() || !ctx.is_primary() {
        return;
    }
    for place in places {
        let (at, name) = (place.at(), OwnedStr::new(place.at().key));
        ctx.select(at.db);
        engine.revisit(&mut KeySlot::quietly(ctx, &name), at, now);
    }
}
