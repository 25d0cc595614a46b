//! The module's one timer. It is set only while something is due, so an idle server runs none of
//! our code.

use std::cell::Cell;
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
use crate::command::cache::KeySlot;

/// Atomic slot migration takes keys away without telling their type, so in a cluster the keys that
/// someone waits for are looked at this often.
const PATROL_PERIOD: Millis = 200;

static SET: MainThread<Cell<Option<(RedisModuleTimerID, Millis)>>> =
    MainThread::new(Cell::new(None));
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
            let mut places = engine.take_revisits();
            if clustered() && NEXT_PATROL.get() <= now {
                NEXT_PATROL.set(now + PATROL_PERIOD);
                places.extend(engine.awaited_keys());
            }
            // A key that cannot be trimmed now goes by its expiry.
            let may_write = !places.is_empty() && ctx.is_primary() && !ctx.writes_are_paused();
            for place in places {
                let (at, name) = (place.at(), OwnedStr::new(place.at().key));
                ctx.select(at.db);
                engine.revisit(&mut KeySlot::in_background(ctx, &name, may_write), at, now);
            }
            engine.advance(now);
        });
        patrol_while_anyone_waits();
        guard_store::write_what_is_owed(ctx);
    });
}
