//! What the server tells a module about itself and its keys.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleString};

use super::barrier::{IS_SAVING, contain, registered};
use super::ctx::{Ctx, is_ok, status};
use super::string::Str;
use super::value::outdate_sightings;

pub enum ServerEvent {
    ClientGone(u64),
    /// Of one logical database, or of all.
    FlushStarts(Option<i32>),
    Swapped([i32; 2]),
    RoleChanged {
        is_primary: bool,
    },
    LoadingStarts {
        from_aof: bool,
    },
    LoadingEnded,
    LoadingFailed,
    Forked,
    ConfigChanged,
    /// The server's periodic work, `hz` times a second.
    Cron,
}

const EVENTS: [u64; 9] = [
    raw::REDISMODULE_EVENT_CLIENT_CHANGE,
    raw::REDISMODULE_EVENT_FLUSHDB,
    raw::REDISMODULE_EVENT_SWAPDB,
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_LOADING,
    raw::REDISMODULE_EVENT_FORK_CHILD,
    raw::REDISMODULE_EVENT_CONFIG,
    raw::REDISMODULE_EVENT_CRON_LOOP,
    raw::REDISMODULE_EVENT_PERSISTENCE,
];

impl Ctx<'_> {
    pub fn subscribe_to_server<F: Fn(Ctx<'_>, ServerEvent) + Copy + 'static>(
        self,
        _listener: F,
    ) -> bool {
        EVENTS.into_iter().all(|id| {
            let event = RedisModuleEvent { id, dataver: 1 };
            // SAFETY: the context of the module's load.
            is_ok(unsafe {
                api!(RedisModule_SubscribeToServerEvent(
                    self.raw(),
                    event,
                    Some(on_server_event::<F>)
                ))
            })
        })
    }

    /// To the events of commands that work on any type, such as `persist` and `restore`. The
    /// listener gets the event and the key, and must not write.
    pub fn subscribe_to_keys<F: Fn(Ctx<'_>, &[u8], &Str) + Copy + 'static>(
        self,
        _listener: F,
    ) -> bool {
        let class = raw::REDISMODULE_NOTIFY_GENERIC;
        // SAFETY: the context of the module's load.
        is_ok(unsafe {
            api!(RedisModule_SubscribeToKeyspaceEvents(
                self.raw(),
                class,
                Some(on_key_event::<F>)
            ))
        })
    }
}

/// # Safety
/// `data` is what the server sent with this event.
unsafe fn decode(event: u64, stage: u64, data: *mut c_void) -> Option<ServerEvent> {
    use ServerEvent::*;
    // SAFETY: each arm reads the structure that its event has.
    Some(unsafe {
        match (event, stage) {
            (
                raw::REDISMODULE_EVENT_CLIENT_CHANGE,
                raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED,
            ) => ClientGone((*data.cast::<raw::RedisModuleClientInfoV1>()).id),
            (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_START) => {
                FlushStarts(
                    Some((*data.cast::<raw::RedisModuleFlushInfoV1>()).dbnum).filter(|&db| db >= 0),
                )
            }
            (raw::REDISMODULE_EVENT_SWAPDB, _) => {
                let swap = *data.cast::<raw::RedisModuleSwapDbInfoV1>();
                Swapped([swap.dbnum_first, swap.dbnum_second])
            }
            (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => RoleChanged {
                is_primary: stage == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER,
            },
            (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => {
                LoadingEnded
            }
            (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_FAILED) => {
                LoadingFailed
            }
            (raw::REDISMODULE_EVENT_LOADING, _) => LoadingStarts {
                from_aof: stage == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START,
            },
            (raw::REDISMODULE_EVENT_FORK_CHILD, raw::REDISMODULE_SUBEVENT_FORK_CHILD_BORN) => {
                Forked
            }
            (raw::REDISMODULE_EVENT_CONFIG, _) => ConfigChanged,
            (raw::REDISMODULE_EVENT_CRON_LOOP, _) => Cron,
            _ => return None,
        }
    })
}

unsafe extern "C" fn on_server_event<F: Fn(Ctx<'_>, ServerEvent) + Copy + 'static>(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    stage: u64,
    data: *mut c_void,
) {
    // A flush, a swap and a load take values away without telling their type.
    outdate_sightings();
    if event.id == raw::REDISMODULE_EVENT_PERSISTENCE {
        let ends = [
            raw::REDISMODULE_SUBEVENT_PERSISTENCE_ENDED,
            raw::REDISMODULE_SUBEVENT_PERSISTENCE_FAILED,
        ];
        IS_SAVING.store(!ends.contains(&stage), Ordering::Relaxed);
    }
    // SAFETY: the callback's context and data, and the listener that was subscribed.
    contain(|| unsafe {
        if let Some(event) = decode(event.id, stage, data) {
            registered::<F>()(Ctx::new(ctx), event);
        }
    });
}

unsafe extern "C" fn on_key_event<F: Fn(Ctx<'_>, &[u8], &Str) + Copy + 'static>(
    ctx: *mut RedisModuleCtx,
    _class: c_int,
    event: *const c_char,
    mut key: *mut RedisModuleString,
) -> c_int {
    // SAFETY: the callback's context and strings, and the listener that was subscribed.
    contain(|| unsafe {
        let (event, key) = (CStr::from_ptr(event), Str::slice(&raw mut key, 1));
        registered::<F>()(Ctx::new(ctx), event.to_bytes(), &key[0]);
    });
    status(true)
}
