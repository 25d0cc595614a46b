//! The context of one callback: who is calling, and what the server allows just now.

use std::ffi::{CStr, CString, c_int, c_void};
use std::fmt::Display;
use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw::{self, RedisModuleCtx};

use super::string::{OwnedStr, Str};
use crate::cache::{ClientId, Db};

/// The client that replays the AOF.
const AOF_CLIENT: ClientId = u64::MAX;

static DETACHED: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(ptr::null_mut());

#[derive(Clone, Copy)]
pub struct Ctx<'a> {
    raw: *mut RedisModuleCtx,
    callback: PhantomData<&'a ()>,
}

pub enum Level {
    Notice,
    Warning,
}

/// Users' bytes must be [`Quoted`](crate::syntax::Quoted) first.
pub fn log(level: Level, message: impl Display) {
    let level = match level {
        Level::Notice => c"notice",
        Level::Warning => c"warning",
    };
    let (ctx, message) = (Ctx::detached().raw, c_text(message));
    // SAFETY: the format takes the one string given; logging works from any thread.
    unsafe {
        api!(RedisModule_Log(
            ctx,
            level.as_ptr(),
            c"%s".as_ptr(),
            message.as_ptr()
        ))
    }
}

pub fn c_text(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', " ")).unwrap_or_default()
}

impl Ctx<'_> {
    /// # Safety
    /// The server has passed `raw` to the callback that is running.
    #[inline]
    pub unsafe fn new(raw: *mut RedisModuleCtx) -> Self {
        let callback = PhantomData;
        Self { raw, callback }
    }

    /// For logs, timers and registrations from callbacks that get no context. Not for keys.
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
    pub fn raw(self) -> *mut RedisModuleCtx {
        self.raw
    }

    /// Dear: at most once for each command, and never on a hit.
    pub fn has_flag(self, flag: u32) -> bool {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetContextFlags(self.raw)) as u32 & flag != 0 }
    }

    #[inline]
    pub fn db(self) -> Db {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetSelectedDb(self.raw)) }
    }

    pub(super) fn select(self, db: Db) {
        // SAFETY: a live context; a database that does not exist is refused.
        unsafe { api!(RedisModule_SelectDb(self.raw, db)) };
    }

    #[inline]
    pub fn client(self) -> ClientId {
        // SAFETY: a live context.
        unsafe { api!(RedisModule_GetClientId(self.raw)) }
    }

    pub fn speaks_resp3(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    pub fn is_primary(self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_MASTER)
    }

    /// Outside a command, replicating anything while this holds crashes the server.
    pub fn writes_are_paused(self) -> bool {
        // SAFETY: takes nothing.
        unsafe { api!(RedisModule_AvoidReplicaTraffic()) != 0 }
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

    /// Whether the server would run a command that needs memory. Being over `maxmemory` does not
    /// say so: a server that evicts is often a little over. So near the limit, ask it to run one.
    pub fn has_room(self) -> bool {
        // SAFETY: a live context; the format takes no arguments; the reply is ours to free.
        unsafe {
            if api!(RedisModule_GetUsedMemoryRatio()) < 0.9999 {
                return true;
            }
            let reply = api!(RedisModule_Call(
                self.raw,
                c"cache.room".as_ptr(),
                c"M".as_ptr()
            ));
            if !reply.is_null() {
                api!(RedisModule_FreeCallReply(reply));
            }
            !reply.is_null()
        }
    }

    /// Sends a command to the replicas and the AOF.
    #[inline]
    pub fn replicate(self, command: &CStr, args: &[&Str]) {
        let [a, b, c, d] = args else {
            return self.propagate(command, c"v", args);
        };
        // Every lease comes this way, and "v" would have the server allocate its list twice.
        // SAFETY: "s" takes one string, and retains it.
        check_replicated(command, unsafe {
            api!(RedisModule_Replicate(
                self.raw,
                command.as_ptr(),
                c"ssss".as_ptr(),
                a.raw(),
                b.raw(),
                c.raw(),
                d.raw()
            ))
        });
    }

    /// Sends the running command as it came. Only for one that reads no clock and draws no number.
    pub fn replicate_verbatim(self) {
        // SAFETY: a command's context.
        unsafe { api!(RedisModule_ReplicateVerbatim(self.raw)) };
    }

    pub(super) fn append_to_aof(self, command: &CStr, args: &[&Str]) {
        self.propagate(command, c"Rv", args);
    }

    fn propagate(self, command: &CStr, format: &CStr, args: &[&Str]) {
        let args: smallvec::SmallVec<[_; 8]> = args.iter().map(|arg| arg.raw()).collect();
        let (name, format) = (command.as_ptr(), format.as_ptr());
        // SAFETY: "v" takes an array of strings and its length, and retains them.
        let status = unsafe {
            api!(RedisModule_Replicate(
                self.raw,
                name,
                format,
                args.as_ptr(),
                args.len()
            ))
        };
        check_replicated(command, status);
    }

    /// One number from `INFO`. Dear.
    pub fn server_info(self, section: &CStr, field: &CStr) -> Option<u64> {
        let mut status = 0;
        // SAFETY: a live context; the data is freed after its one use.
        let number = unsafe {
            let info = api!(RedisModule_GetServerInfo(self.raw, section.as_ptr()));
            let number = api!(RedisModule_ServerInfoGetFieldUnsigned(
                info,
                field.as_ptr(),
                &mut status
            ));
            api!(RedisModule_FreeServerInfo(self.raw, info));
            number
        };
        is_ok(status).then_some(number)
    }

    pub fn random(self) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: the buffer is as long as stated.
        unsafe { api!(RedisModule_GetRandomBytes(bytes.as_mut_ptr(), bytes.len())) };
        u64::from_le_bytes(bytes)
    }

    /// Runs a command that takes one key and replies with a string.
    pub(super) fn call_on_key<T>(
        self,
        command: &CStr,
        key: &Str,
        read: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        let mut length = 0;
        // SAFETY: "s" takes one string; the reply's bytes live until it is freed.
        unsafe {
            let reply = api!(RedisModule_Call(
                self.raw,
                command.as_ptr(),
                c"s".as_ptr(),
                key.raw()
            ));
            let reply = ptr::NonNull::new(reply)?.as_ptr();
            let kind = api!(RedisModule_CallReplyType(reply));
            let result = (kind == raw::REDISMODULE_REPLY_STRING as c_int).then(|| {
                let bytes = api!(RedisModule_CallReplyStringPtr(reply, &mut length));
                read(std::slice::from_raw_parts(bytes.cast(), length))
            });
            api!(RedisModule_FreeCallReply(reply));
            result
        }
    }
}

#[inline]
fn check_replicated(command: &CStr, status: c_int) {
    if !is_ok(status) {
        log(
            Level::Warning,
            format_args!("cannot replicate {command:?}: is it renamed?"),
        );
    }
}

pub fn is_ok(status: c_int) -> bool {
    status == raw::REDISMODULE_OK as c_int
}

pub fn status(ok: bool) -> c_int {
    (if ok {
        raw::REDISMODULE_OK
    } else {
        raw::REDISMODULE_ERR
    }) as c_int
}

pub fn number_str(number: u64) -> OwnedStr {
    OwnedStr::new(itoa::Buffer::new().format(number).as_bytes())
}

pub fn is_valkey() -> bool {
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
