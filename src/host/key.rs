//! Open keys, and our data types in them.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw::{self, RedisModuleKey, RedisModuleType, RedisModuleTypeMethods};

use super::ctx::{Ctx, is_ok, is_valkey};
use super::options;
use super::string::Str;
use crate::cache::time::{Millis, NEVER};

/// Up to this length, a string may be kept inside its object. Direct access would turn such a one into
/// the larger raw encoding for good.
fn longest_embedded() -> usize {
    if is_valkey() { 128 } else { 64 }
}

pub struct DataType(AtomicPtr<RedisModuleType>);

impl DataType {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// Methods that are all null, to be filled in.
    pub fn no_methods() -> RedisModuleTypeMethods {
        RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            // SAFETY: the other fields are optional functions and one integer.
            ..unsafe { std::mem::zeroed() }
        }
    }

    /// False if another module has the name, which must be nine characters long.
    pub fn register(
        &self,
        ctx: Ctx<'_>,
        name: &CStr,
        version: u8,
        mut methods: RedisModuleTypeMethods,
    ) -> bool {
        let (name, version) = (name.as_ptr(), version.into());
        // SAFETY: a live context; the server copies the name and the methods.
        let created = unsafe {
            api!(RedisModule_CreateDataType(
                ctx.raw(),
                name,
                version,
                &mut methods
            ))
        };
        self.0.store(created, Ordering::Relaxed);
        !created.is_null()
    }

    #[inline]
    fn raw(&self) -> *mut RedisModuleType {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    Missing,
    String,
    Other,
}

/// Never keep one open while the same key is changed through another: the server may move the value.
pub struct Key<'a> {
    /// Null for a missing key that was opened for reading.
    raw: *mut RedisModuleKey,
    callback: PhantomData<Ctx<'a>>,
}

impl<'a> Key<'a> {
    #[inline]
    fn open(ctx: Ctx<'a>, name: &Str, mode: u32) -> Self {
        Self {
            // SAFETY: a live context; the server retains the name, and ignores flags it lacks.
            raw: unsafe { api!(RedisModule_OpenKey(ctx.raw(), name.raw(), mode as c_int)) },
            callback: PhantomData,
        }
    }

    #[inline]
    pub fn read(ctx: Ctx<'a>, name: &Str) -> Self {
        Self::open(ctx, name, raw::REDISMODULE_READ)
    }

    /// Counts as use for eviction, but not as a keyspace hit or miss (from 7.2).
    #[inline]
    pub fn consult(ctx: Ctx<'a>, name: &Str) -> Self {
        use raw::{
            REDISMODULE_OPEN_KEY_NONOTIFY as NONOTIFY, REDISMODULE_OPEN_KEY_NOSTATS as NOSTATS,
        };
        Self::open(ctx, name, raw::REDISMODULE_READ | NOSTATS | NONOTIFY)
    }

    /// Signals nothing by itself: see [`Self::announce`].
    #[inline]
    pub fn write(ctx: Ctx<'a>, name: &Str) -> Self {
        Self::open(ctx, name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)
    }

    #[inline]
    pub fn kind(&self) -> KeyKind {
        // SAFETY: an open key or null. Raw numbers, since newer servers have types that we do not know.
        match unsafe { api!(RedisModule_KeyType(self.raw)) } as isize {
            raw::REDISMODULE_KEYTYPE_EMPTY => KeyKind::Missing,
            raw::REDISMODULE_KEYTYPE_STRING => KeyKind::String,
            _ => KeyKind::Other,
        }
    }

    /// Whether this is a string that [`Self::long_string`] can read.
    pub(super) fn holds_long_string(&self) -> bool {
        // SAFETY: an open key or null.
        self.kind() == KeyKind::String
            && unsafe { api!(RedisModule_ValueLength(self.raw)) } > longest_embedded()
    }

    #[inline]
    pub(super) fn long_string(&self) -> Option<&[u8]> {
        let (mode, mut length) = (raw::REDISMODULE_READ as c_int, 0);
        // SAFETY: an open string, whose bytes stay while the key is open and unchanged.
        self.holds_long_string().then(|| unsafe {
            let bytes = api!(RedisModule_StringDMA(self.raw, &mut length, mode));
            std::slice::from_raw_parts(bytes.cast(), length)
        })
    }

    /// The value, if it is of this type.
    #[inline]
    pub(super) fn value(&self, data_type: &DataType) -> Option<ptr::NonNull<c_void>> {
        if self.raw.is_null() {
            return None;
        }
        // SAFETY: an open key; both calls give null for anything but a module's value.
        unsafe {
            let is_ours = api!(RedisModule_ModuleTypeGetType(self.raw)) == data_type.raw();
            is_ours.then(|| ptr::NonNull::new(api!(RedisModule_ModuleTypeGetValue(self.raw))))?
        }
    }

    /// Deletes what was there, expiry and all. False if the key is not open for writing.
    ///
    /// # Safety
    /// The type's methods can take `value`, which the server owns from now on.
    pub(super) unsafe fn set_value(&mut self, data_type: &DataType, value: *mut c_void) -> bool {
        // SAFETY: the caller's contract, and an open key.
        !self.raw.is_null()
            && is_ok(unsafe {
                api!(RedisModule_ModuleTypeSetValue(
                    self.raw,
                    data_type.raw(),
                    value
                ))
            })
    }

    /// Keeps the key and its expiry, and returns the old value, which the caller now owns.
    ///
    /// # Safety
    /// As for [`Self::set_value`].
    pub(super) unsafe fn swap_value(
        &mut self,
        data_type: &DataType,
        value: *mut c_void,
    ) -> Option<ptr::NonNull<c_void>> {
        self.value(data_type)?;
        let mut old = ptr::null_mut();
        // SAFETY: the caller's contract, and an open key of this type.
        unsafe {
            api!(RedisModule_ModuleTypeReplaceValue(
                self.raw,
                data_type.raw(),
                value,
                &mut old
            ))
        };
        ptr::NonNull::new(old)
    }

    /// [`NEVER`] for a key without an expiry.
    pub fn expires_at(&self) -> Millis {
        if self.raw.is_null() {
            return NEVER;
        }
        // SAFETY: an open key.
        let instant = unsafe { api!(RedisModule_GetAbsExpire(self.raw)) };
        Millis::try_from(instant).map_or(NEVER, |instant| instant.min(NEVER))
    }

    pub fn set_expiry(&mut self, instant: Millis) {
        let instant = if instant < NEVER { instant as i64 } else { -1 };
        if !self.raw.is_null() {
            // SAFETY: an open key; one that is missing or read-only is refused.
            unsafe { api!(RedisModule_SetAbsExpire(self.raw, instant)) };
        }
    }

    pub fn delete(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: an open key; one that is read-only is refused.
            unsafe { api!(RedisModule_DeleteKey(self.raw)) };
        }
    }

    /// Closes a written key, and tells `WATCH`, client tracking and keyspace subscribers of it.
    #[inline(always)]
    pub fn announce(self, ctx: Ctx<'_>, name: &Str, event: &CStr) {
        // Closed first, since a subscriber may use the key.
        options::signalling(ctx, || drop(self));
        let class = match event.to_bytes() {
            b"del" => raw::REDISMODULE_NOTIFY_GENERIC,
            _ => raw::REDISMODULE_NOTIFY_MODULE,
        };
        let (ctx, event, name) = (ctx.raw(), event.as_ptr(), name.raw());
        // SAFETY: a live context and live strings.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent(ctx, class, event, name)) };
    }
}

impl Drop for Key<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: an open key or null.
        unsafe { api!(RedisModule_CloseKey(self.raw)) }
    }
}
