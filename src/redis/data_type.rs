//! A module's data types.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw::{
    self, RedisModuleDefragCtx, RedisModuleDigest, RedisModuleIO, RedisModuleKeyOptCtx,
    RedisModuleString, RedisModuleType, RedisModuleTypeMethods,
};

use super::barrier::{contain, contain_save};
use super::ctx::{Ctx, status};
use super::defrag::Defrag;
use super::io::{Digest, Io};
use super::string::Str;
use super::value::{Pointer, from_raw, into_raw, outdate_sightings};

/// The key that a value is in.
#[derive(Clone, Copy)]
pub struct KeyName<'a> {
    pub db: i32,
    pub name: &'a [u8],
}

impl KeyName<'_> {
    /// # Safety
    /// `name` is null, or lives as long as the result.
    unsafe fn new(db: i32, name: *const RedisModuleString) -> Self {
        // SAFETY: the caller's contract.
        let name = (!name.is_null()).then(|| unsafe { Str::bytes_of(name) });
        let name = name.unwrap_or_default();
        Self { db, name }
    }

    /// # Safety
    /// The server has passed `key` to the method that is running.
    unsafe fn of_context(key: *mut RedisModuleKeyOptCtx) -> Self {
        // SAFETY: the caller's contract.
        unsafe {
            Self::new(
                api!(RedisModule_GetDbIdFromOptCtx(key)),
                api!(RedisModule_GetKeyNameFromOptCtx(key)),
            )
        }
    }

    /// # Safety
    /// The server has passed `io` to the method that is running.
    unsafe fn of_stream(io: *mut RedisModuleIO) -> Self {
        // SAFETY: the caller's contract.
        unsafe {
            Self::new(
                api!(RedisModule_GetDbIdFromIO(io)),
                api!(RedisModule_GetKeyNameFromIO(io)),
            )
        }
    }
}

/// What the server does with the values of a type.
pub trait Methods {
    type Value: Pointer;
    /// Whether the type also keeps data outside the keys, ahead of them in a snapshot.
    const HAS_AUXILIARY: bool = false;

    /// What `RESTORE` reads was made by a client.
    fn load(io: &mut Io, key: KeyName<'_>, version: u64) -> Option<Self::Value>;
    fn save(io: &mut Io, key: KeyName<'_>, value: &Self::Value);
    /// For an AOF rewrite, and Valkey's slot migration. The server adds the key's expiry.
    fn rewrite(io: &mut Io, key: KeyName<'_>, value: &Self::Value);
    fn digest(digest: Digest, key: KeyName<'_>, value: &Self::Value);
    fn copy(from: KeyName<'_>, value: &Self::Value) -> Option<Self::Value>;
    /// The value leaves its key, to be freed or to go to another. A flush does not call this.
    fn unlink(key: KeyName<'_>, value: &mut Self::Value);
    fn relocate(defrag: &mut Defrag, value: Self::Value) -> Self::Value;
    fn memory(value: &Self::Value) -> usize;

    /// From 65 on, the server frees the value in the background.
    fn effort_to_free(_value: &Self::Value) -> usize {
        1
    }

    /// From Redis 7.2 on, a snapshot without such data opens without the module.
    fn has_auxiliary() -> bool {
        false
    }

    fn save_auxiliary(_io: &mut Io) {}

    fn load_auxiliary(_io: &mut Io, _version: u64) -> Option<()> {
        None
    }
}

pub struct DataType<V>(AtomicPtr<RedisModuleType>, PhantomData<fn(V) -> V>);

impl<V: Pointer> DataType<V> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    /// False if another module has the name, which must be nine characters long.
    pub fn register<M: Methods<Value = V>>(&self, ctx: Ctx<'_>, name: &CStr, version: u8) -> bool {
        let mut methods = RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(load::<M>),
            rdb_save: Some(save::<M>),
            aof_rewrite: Some(rewrite::<M>),
            digest: Some(digest::<M>),
            copy2: Some(copy::<M>),
            unlink2: Some(unlink::<M>),
            defrag: Some(defrag::<M>),
            mem_usage: Some(memory::<M>),
            free_effort: Some(effort_to_free::<M>),
            free: Some(free::<M>),
            // SAFETY: the other fields are optional functions and one integer.
            ..unsafe { std::mem::zeroed() }
        };
        if M::HAS_AUXILIARY {
            methods.aux_load = Some(load_auxiliary::<M>);
            // Servers that know the second one prefer it, and let it write nothing.
            methods.aux_save = Some(save_auxiliary::<M, true>);
            methods.aux_save2 = Some(save_auxiliary::<M, false>);
            methods.aux_save_triggers = raw::REDISMODULE_AUX_BEFORE_RDB as c_int;
        }
        // SAFETY: a live context; the server copies the name and the methods.
        let created = unsafe {
            api!(RedisModule_CreateDataType(
                ctx.raw(),
                name.as_ptr(),
                version.into(),
                &mut methods
            ))
        };
        self.0.store(created, Ordering::Relaxed);
        !created.is_null()
    }

    #[inline]
    pub(super) fn raw(&self) -> *mut RedisModuleType {
        self.0.load(Ordering::Relaxed)
    }
}

fn or_null<V: Pointer>(value: Option<Option<V>>) -> *mut c_void {
    value.flatten().map_or(ptr::null_mut(), into_raw)
}

unsafe extern "C" fn load<M: Methods>(io: *mut RedisModuleIO, version: c_int) -> *mut c_void {
    // SAFETY: the server's stream.
    or_null(contain(|| unsafe {
        M::load(&mut Io::new(io), KeyName::of_stream(io), version as u64)
    }))
}

unsafe extern "C" fn save<M: Methods>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server's stream, and a value of this type.
    contain_save(|| unsafe { M::save(&mut Io::new(io), KeyName::of_stream(io), &from_raw(value)) });
}

unsafe extern "C" fn rewrite<M: Methods>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the server's stream and string, and a value of this type.
    contain_save(|| unsafe {
        let key = KeyName::new(api!(RedisModule_GetDbIdFromIO(io)), key);
        M::rewrite(&mut Io::new(io), key, &from_raw(value));
    });
}

unsafe extern "C" fn digest<M: Methods>(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server's digest, and a value of this type.
    contain(|| unsafe {
        let db = api!(RedisModule_GetDbIdFromDigest(digest));
        let key = KeyName::new(db, api!(RedisModule_GetKeyNameFromDigest(digest)));
        M::digest(Digest::new(digest), key, &from_raw(value));
    });
}

unsafe extern "C" fn copy<M: Methods>(
    key: *mut RedisModuleKeyOptCtx,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server's description of the key, and a value of this type.
    or_null(contain(|| unsafe {
        M::copy(KeyName::of_context(key), &from_raw(value))
    }))
}

unsafe extern "C" fn unlink<M: Methods>(key: *mut RedisModuleKeyOptCtx, value: *const c_void) {
    outdate_sightings();
    // SAFETY: the server's description of the key, and a value of this type that is not borrowed.
    contain(|| unsafe { M::unlink(KeyName::of_context(key), &mut from_raw(value)) });
}

unsafe extern "C" fn defrag<M: Methods>(
    ctx: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the server's context, and a value of this type that nobody else points to.
    contain(|| unsafe {
        let unmoved = ManuallyDrop::into_inner(from_raw(*value));
        *value = into_raw(M::relocate(&mut Defrag::new(ctx), unmoved));
    });
    0
}

unsafe extern "C" fn memory<M: Methods>(value: *const c_void) -> usize {
    // SAFETY: a value of this type.
    contain(|| M::memory(&*unsafe { from_raw(value) })).unwrap_or(0)
}

unsafe extern "C" fn effort_to_free<M: Methods>(
    _key: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: a value of this type.
    contain(|| M::effort_to_free(&*unsafe { from_raw(value) })).unwrap_or(1)
}

unsafe extern "C" fn free<M: Methods>(value: *mut c_void) {
    // SAFETY: a value of this type, which the server is done with.
    contain(|| unsafe { drop(ManuallyDrop::into_inner(from_raw::<M::Value>(value))) });
}

unsafe extern "C" fn save_auxiliary<M: Methods, const ALWAYS: bool>(
    io: *mut RedisModuleIO,
    _when: c_int,
) {
    contain_save(|| {
        if ALWAYS || M::has_auxiliary() {
            // SAFETY: the server's stream.
            M::save_auxiliary(&mut unsafe { Io::new(io) });
        }
    });
}

unsafe extern "C" fn load_auxiliary<M: Methods>(
    io: *mut RedisModuleIO,
    version: c_int,
    _when: c_int,
) -> c_int {
    // SAFETY: the server's stream.
    let loaded = contain(|| M::load_auxiliary(&mut unsafe { Io::new(io) }, version as u64));
    status(loaded.flatten().is_some())
}
