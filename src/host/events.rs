//! Server events that void tokens, end waits or cast doubt on filters.

use std::ffi::c_void;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::barrier::contain;
use super::ctx::{Ctx, is_ok};
use super::guard_store;
use super::node::{fit_memory, live_time, start_trust_epoch, with_engine};
use crate::cache::Db;

const EVENTS: [u64; 7] = [
    raw::REDISMODULE_EVENT_CLIENT_CHANGE,
    raw::REDISMODULE_EVENT_FLUSHDB,
    raw::REDISMODULE_EVENT_SWAPDB,
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_LOADING,
    raw::REDISMODULE_EVENT_FORK_CHILD,
    raw::REDISMODULE_EVENT_CONFIG,
];

pub fn subscribe(ctx: Ctx<'_>) -> bool {
    EVENTS.into_iter().all(|id| {
        let event = RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the context of the module's load.
        is_ok(unsafe {
            api!(RedisModule_SubscribeToServerEvent(
                ctx.raw(),
                event,
                Some(on_event)
            ))
        })
    })
}

fn forget_keys(affected: impl Fn(Db) -> bool) {
    let _ = with_engine(|engine| engine.forget_keys(affected, live_time()));
}

unsafe extern "C" fn on_event(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    stage: u64,
    data: *mut c_void,
) {
    // SAFETY: the callback's context.
    let ctx = unsafe { Ctx::new(ctx) };
    contain(|| match (event.id, stage) {
        (
            raw::REDISMODULE_EVENT_CLIENT_CHANGE,
            raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED,
        ) => {
            // SAFETY: this event's data.
            let client = unsafe { (*data.cast::<raw::RedisModuleClientInfoV1>()).id };
            let _ = with_engine(|engine| engine.client_gone(client, live_time()));
        }
        (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_START) => {
            // SAFETY: this event's data.
            let flushed = unsafe { (*data.cast::<raw::RedisModuleFlushInfoV1>()).dbnum };
            forget_keys(|db| flushed == -1 || db == flushed);
        }
        (raw::REDISMODULE_EVENT_SWAPDB, _) => {
            // SAFETY: this event's data.
            let swap = unsafe { *data.cast::<raw::RedisModuleSwapDbInfoV1>() };
            forget_keys(|db| db == swap.dbnum_first || db == swap.dbnum_second);
        }
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => {
            if stage == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER {
                start_trust_epoch();
            }
            forget_keys(|_| true);
        }
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
            start_trust_epoch();
            forget_keys(|_| true);
            guard_store::loading_ended(ctx);
        }
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_FAILED) => {
            guard_store::loading_failed();
        }
        (raw::REDISMODULE_EVENT_LOADING, _) => {
            guard_store::loading_started(stage == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START);
        }
        (raw::REDISMODULE_EVENT_FORK_CHILD, raw::REDISMODULE_SUBEVENT_FORK_CHILD_BORN) => {
            guard_store::forked(ctx);
        }
        (raw::REDISMODULE_EVENT_CONFIG, _) => fit_memory(ctx),
        _ => {}
    });
}
