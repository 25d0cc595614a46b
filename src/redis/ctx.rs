//! The context of one callback: who is calling, and in what circumstances.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw::{self, RedisModuleCtx};

/// The client that replays the AOF.
const AOF_CLIENT: u64 = u64::MAX;

static DETACHED: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(ptr::null_mut());

#[derive(Clone, Copy)]
pub struct Ctx<'a> {
    raw: *mut RedisModuleCtx,
    callback: PhantomData<&'a ()>,
}

impl Ctx<'_> {
    /// # Safety
    /// The server has passed `raw` to the callback that is running.
    #[inline]
    pub(super) unsafe fn new(raw: *mut RedisModuleCtx) -> Self {
        let callback = PhantomData;
        Self { raw, callback }
    }

    /// For callbacks that get no context. It has no client, and must change no key.
    pub fn detached() -> Self {
        // SAFETY: it is never freed.
        unsafe { Self::new(DETACHED.load(Ordering::Relaxed)) }
    }

    pub(super) fn keep_detached(self) {
        // SAFETY: a live context.
        let detached = unsafe { api!(RedisModule_GetDetachedThreadSafeContext(self.raw)) };
        DETACHED.store(detached, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn raw(self) -> *mut RedisModuleCtx {
        self.raw
    }

    /// The server works out all flags each time, which takes too long for a hit.
    pub(super) fn has_flag(self, flag: u32) -> bool {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetContextFlags(self.raw)) as u32 & flag != 0 }
    }

    #[inline]
    pub fn db(self) -> i32 {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetSelectedDb(self.raw)) }
    }

    /// Runs `work` in another logical database; `None` if there is no such database.
    pub fn in_db<T>(self, db: i32, work: impl FnOnce() -> T) -> Option<T> {
        // SAFETY: a live context; a database that does not exist is refused.
        let select = |db| is_ok(unsafe { api!(RedisModule_SelectDb(self.raw, db)) });
        let own = self.db();
        let result = select(db).then(work);
        select(own);
        result
    }

    #[inline]
    pub fn client(self) -> u64 {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetClientId(self.raw)) }
    }

    pub fn speaks_resp3(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    pub fn is_in_script(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    pub fn is_primary(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_MASTER)
    }

    pub fn is_clustered(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    pub fn has_child(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD)
    }

    pub fn has_aof(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_AOF)
    }

    /// Whether `maxmemory` is set with a policy that evicts.
    pub fn evicts(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT)
    }

    /// Whether the server is a replica, or is loading its data.
    pub fn takes_data_as_given(self) -> bool {
        self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_LOADING
                | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING
                | raw::REDISMODULE_CTX_FLAGS_SLAVE,
        )
    }

    /// For a callback that is no command: whether the server has broken off other work for it.
    pub fn is_interrupting(self) -> bool {
        self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_LUA
                | raw::REDISMODULE_CTX_FLAGS_MULTI
                | raw::REDISMODULE_CTX_FLAGS_LOADING
                | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING,
        )
    }

    pub fn is_in_transaction_or_script(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA | raw::REDISMODULE_CTX_FLAGS_MULTI)
    }

    /// False inside `MULTI` or a script.
    pub fn can_block(self) -> bool {
        !self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_LUA
                | raw::REDISMODULE_CTX_FLAGS_MULTI,
        )
    }

    /// Whether the command comes from our primary, the AOF or a slot migration.
    pub fn is_replayed(self) -> bool {
        match valkey_must_obey() {
            // SAFETY: a live context.
            Some(must_obey) => unsafe { must_obey(self.raw) != 0 },
            None => {
                self.client() == AOF_CLIENT || self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
            }
        }
    }
}

pub(super) fn is_ok(status: c_int) -> bool {
    status == raw::REDISMODULE_OK as c_int
}

pub(super) fn status(ok: bool) -> c_int {
    (if ok {
        raw::REDISMODULE_OK
    } else {
        raw::REDISMODULE_ERR
    }) as c_int
}

pub(super) fn is_valkey() -> bool {
    valkey_must_obey().is_some()
}

type MustObey = unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int;

/// Valkey's slot migration sets no flag that Redis's API shows.
fn valkey_must_obey() -> Option<MustObey> {
    static FUNCTION: OnceLock<Option<MustObey>> = OnceLock::new();
    *FUNCTION.get_or_init(|| {
        let mut function: Option<MustObey> = None;
        let (name, out) = (c"ValkeyModule_MustObeyClient", &raw mut function);
        // SAFETY: the server writes a function of this type, or nothing.
        unsafe { api!(RedisModule_GetApi(name.as_ptr(), out.cast::<c_void>())) };
        function
    })
}
