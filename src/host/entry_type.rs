//! The data type of cached values and null markers.

use std::ffi::{c_int, c_void};
use std::ptr;

use redis_module::raw::{
    self, RedisModuleDefragCtx, RedisModuleDigest, RedisModuleIO, RedisModuleKeyOptCtx,
    RedisModuleString, RedisModuleTypeMethods,
};

use super::barrier::contain;
use super::ctx::Ctx;
use super::defrag::Defrag;
use super::entry_block::EntryBlock;
use super::entry_effects::APPLY;
use super::io::{self, Io};
use super::key::DataType;
use super::string::{OwnedStr, Str};
use super::{cached_key, guard_store, node};
use crate::cache::KeyRef;
use crate::cache::entry::{FORMAT_VERSION, FormatError, Header};

pub static ENTRY: DataType = DataType::new();

pub fn register(ctx: Ctx<'_>) -> bool {
    let methods = RedisModuleTypeMethods {
        rdb_load: Some(load),
        rdb_save: Some(save),
        aof_rewrite: Some(rewrite),
        mem_usage: Some(memory_usage),
        digest: Some(digest),
        free: Some(free),
        unlink2: Some(unlink),
        copy: Some(copy),
        defrag: Some(defrag),
        aux_load: Some(guard_store::load),
        // Servers that know the second one prefer it, and let it write nothing.
        aux_save: Some(guard_store::save),
        aux_save2: Some(guard_store::save_if_any),
        aux_save_triggers: raw::REDISMODULE_AUX_BEFORE_RDB as c_int,
        ..DataType::no_methods()
    };
    ENTRY.register(ctx, c"cg-cached", FORMAT_VERSION, methods)
}

fn or_null(entry: Option<Option<EntryBlock>>) -> *mut c_void {
    entry
        .flatten()
        .map_or(ptr::null_mut(), EntryBlock::into_raw)
}

unsafe extern "C" fn load(io: *mut RedisModuleIO, version: c_int) -> *mut c_void {
    // SAFETY: the server's stream.
    let mut io = unsafe { Io::new(io) };
    or_null(contain(|| {
        if version != FORMAT_VERSION.into() {
            return Io::accept(Err(FormatError::Version(version as u8)));
        }
        let (header, value) = (io.load_bytes()?, io.load_bytes()?);
        EntryBlock::new(Io::accept(Header::decode(&header, &value))?, &value)
    }))
}

unsafe extern "C" fn save(io: *mut RedisModuleIO, entry: *mut c_void) {
    // SAFETY: the server's stream, and a value of this type.
    let (mut io, entry) = unsafe { (Io::new(io), EntryBlock::from_raw(entry)) };
    contain(|| {
        io.save_bytes(&entry.header().encode());
        io.save_bytes(entry.value());
    });
}

/// The server writes the key's expiry after this.
unsafe extern "C" fn rewrite(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    entry: *mut c_void,
) {
    // SAFETY: the server's stream, a live string, and a value of this type.
    let (mut io, key, entry) =
        unsafe { (Io::new(io), Str::bytes_of(key), EntryBlock::from_raw(entry)) };
    contain(|| {
        // A copy of the key too: the server's is on its stack, where it cannot be retained.
        let [key, header, value] =
            [key, &entry.header().encode(), entry.value()].map(OwnedStr::new);
        io.emit(APPLY, &[&key, &header, &value]);
    });
}

unsafe extern "C" fn memory_usage(entry: *const c_void) -> usize {
    // SAFETY: a value of this type, whose allocations are the server's.
    let measure = || unsafe {
        let allocations = EntryBlock::from_raw(entry).allocations();
        allocations
            .map(|allocation| api!(RedisModule_MallocSize(allocation)))
            .sum()
    };
    contain(measure).unwrap_or(0)
}

unsafe extern "C" fn digest(digest: *mut RedisModuleDigest, entry: *mut c_void) {
    // SAFETY: the server's digest, and a value of this type.
    contain(|| unsafe {
        let entry = EntryBlock::from_raw(entry);
        io::digest(digest, [&entry.header().encode(), entry.value()]);
    });
}

unsafe extern "C" fn free(entry: *mut c_void) {
    // SAFETY: a value of this type, which the server is done with.
    contain(|| unsafe { EntryBlock::from_raw(entry).free() });
}

/// The entry leaves its key: deleted, overwritten, expired, evicted, renamed or migrated. This can
/// happen in the middle of one of our own commands, so the engine hears of it later.
unsafe extern "C" fn unlink(key: *mut RedisModuleKeyOptCtx, entry: *const c_void) {
    // SAFETY: the server's description of the key, and a value of this type.
    contain(|| unsafe {
        cached_key::forget_pointers();
        let entry = EntryBlock::from_raw(entry);
        if entry.held().is_tracked() {
            entry.mark_tracked(false);
            node::entry_left(KeyRef {
                db: api!(RedisModule_GetDbIdFromOptCtx(key)),
                key: Str::bytes_of(api!(RedisModule_GetKeyNameFromOptCtx(key))),
            });
        }
        entry.mark_listed(0);
    });
}

unsafe extern "C" fn copy(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    entry: *const c_void,
) -> *mut c_void {
    // SAFETY: a value of this type.
    let entry = unsafe { EntryBlock::from_raw(entry) };
    or_null(contain(|| EntryBlock::new(entry.header(), entry.value())))
}

unsafe extern "C" fn defrag(
    defrag: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    entry: *mut *mut c_void,
) -> c_int {
    // SAFETY: the server's context, and a value of this type that nobody else points to.
    contain(|| unsafe {
        let mover = Defrag::new(defrag);
        *entry = EntryBlock::from_raw(*entry).relocate(|allocation| mover.moved(allocation));
    });
    0
}
