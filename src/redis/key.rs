//! Open keys.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;

use redis_module::raw::{self, RedisModuleKey};

use super::ctx::{Ctx, is_ok, is_valkey};
use super::data_type::DataType;
use super::string::Str;
use super::value::{Pointer, Sighting, from_raw, into_raw, outdate_sightings};

/// Leaves the server's hit and miss counts alone, from Redis 7.2 on.
const UNCOUNTED: u32 = raw::REDISMODULE_OPEN_KEY_NOSTATS | raw::REDISMODULE_OPEN_KEY_NONOTIFY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    Missing,
    String,
    Other,
}

pub struct Reading;
pub struct Writing;

/// A key that may hold a `V`. Never keep one open while the same key is changed through another.
pub struct OpenKey<'a, Mode, V> {
    /// Null for a missing key that was opened for reading.
    raw: *mut RedisModuleKey,
    value: Option<ManuallyDrop<V>>,
    lifetime: PhantomData<(Ctx<'a>, Mode)>,
}

impl<'a, Mode, V: Pointer> OpenKey<'a, Mode, V> {
    #[inline(always)]
    fn open(ctx: Ctx<'a>, name: &Str, mode: u32, data_type: &DataType<V>) -> Self {
        let mut key = Self {
            // SAFETY: a live context; the server retains the name, and ignores flags it lacks.
            raw: unsafe { api!(RedisModule_OpenKey(ctx.raw(), name.raw(), mode as c_int)) },
            value: None,
            lifetime: PhantomData,
        };
        key.accept(data_type);
        key
    }

    /// If the key's value is of this type, makes it the one that [`Self::value`] gives.
    #[inline(always)]
    pub fn accept(&mut self, data_type: &DataType<V>) -> bool {
        // SAFETY: an open key; the value is read only if it has the type that `V` was registered for.
        unsafe {
            let is_meant = !self.raw.is_null()
                && api!(RedisModule_ModuleTypeGetType(self.raw)) == data_type.raw()
                && !data_type.raw().is_null();
            if is_meant {
                self.value = Some(from_raw(api!(RedisModule_ModuleTypeGetValue(self.raw))));
            }
            is_meant
        }
    }

    #[inline(always)]
    pub fn value(&self) -> Option<&V> {
        self.value.as_deref()
    }

    /// For use after the key is closed.
    #[inline(always)]
    pub fn sighting(&self) -> Sighting<V> {
        // SAFETY: a second pointer to the value, which is never dropped and never gives `&mut`.
        Sighting::new(unsafe { ptr::read(&self.value) })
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

    /// Whether this is a string that [`Self::long_string`] can read. A shorter one may be kept inside
    /// its object, and direct access would turn that into the larger raw encoding for good.
    pub fn holds_long_string(&self) -> bool {
        let longest_embedded = if is_valkey() { 128 } else { 64 };
        // SAFETY: an open key or null.
        self.kind() == KeyKind::String
            && unsafe { api!(RedisModule_ValueLength(self.raw)) } > longest_embedded
    }

    #[inline]
    pub fn long_string(&self) -> Option<&[u8]> {
        let (mode, mut length) = (raw::REDISMODULE_READ as c_int, 0);
        // SAFETY: an open string, whose bytes stay while the key is open and unchanged.
        self.holds_long_string().then(|| unsafe {
            let bytes = api!(RedisModule_StringDMA(self.raw, &mut length, mode));
            std::slice::from_raw_parts(bytes.cast(), length)
        })
    }

    /// In Unix milliseconds.
    pub fn expires_at(&self) -> Option<u64> {
        // Redis 8 crashes if it is asked about a missing key that is open for writing.
        let exists = self.value.is_some() || self.kind() != KeyKind::Missing;
        // SAFETY: an open key that has a value.
        let instant = exists.then(|| unsafe { api!(RedisModule_GetAbsExpire(self.raw)) });
        instant?.try_into().ok()
    }

    /// Under an LRU or LRM policy, how many milliseconds ago the key was last used.
    pub fn set_idle_time(&self, idle: i64) {
        if !self.raw.is_null() {
            // SAFETY: an open key; another policy is refused.
            unsafe { api!(RedisModule_SetLRU(self.raw, idle)) };
        }
    }

    /// Under an LFU policy, the key's counter.
    pub fn set_frequency(&self, counter: u8) {
        if !self.raw.is_null() {
            // SAFETY: an open key; another policy is refused.
            unsafe { api!(RedisModule_SetLFU(self.raw, counter.into())) };
        }
    }
}

impl<'a, V: Pointer> OpenKey<'a, Reading, V> {
    #[inline(always)]
    pub fn read(ctx: Ctx<'a>, name: &Str, data_type: &DataType<V>) -> Self {
        Self::open(ctx, name, raw::REDISMODULE_READ, data_type)
    }

    /// Counts as use for eviction, but not as a keyspace hit or miss.
    #[inline(always)]
    pub fn consult(ctx: Ctx<'a>, name: &Str, data_type: &DataType<V>) -> Self {
        Self::open(ctx, name, raw::REDISMODULE_READ | UNCOUNTED, data_type)
    }

    /// Counts as nothing, and from Redis 7.2 on deletes no key that has expired.
    pub fn observe(ctx: Ctx<'a>, name: &Str, data_type: &DataType<V>) -> Self {
        let untouched = raw::REDISMODULE_OPEN_KEY_NOTOUCH | raw::REDISMODULE_OPEN_KEY_NOEXPIRE;
        Self::open(
            ctx,
            name,
            raw::REDISMODULE_READ | UNCOUNTED | untouched,
            data_type,
        )
    }
}

impl<'a, V: Pointer> OpenKey<'a, Writing, V> {
    /// Tells nobody of a change: see [`Ctx::signal_modified`] and [`Ctx::notify`].
    #[inline(always)]
    pub fn write(ctx: Ctx<'a>, name: &Str, data_type: &DataType<V>) -> Self {
        Self::open(
            ctx,
            name,
            raw::REDISMODULE_READ | raw::REDISMODULE_WRITE,
            data_type,
        )
    }

    #[inline(always)]
    pub fn value_mut(&mut self) -> Option<&mut V> {
        self.value.as_deref_mut()
    }

    /// Deletes what was there, expiry and all.
    pub fn set_value(&mut self, data_type: &DataType<V>, value: V) {
        let value = into_raw(value);
        // SAFETY: a key that is open for writing, and a value of this type, which the server takes.
        unsafe {
            let stored = api!(RedisModule_ModuleTypeSetValue(
                self.raw,
                data_type.raw(),
                value
            ));
            assert!(
                is_ok(stored),
                "a key that is open for writing takes a value"
            );
            self.value = Some(from_raw(value));
        }
        outdate_sightings();
    }

    /// Where the key holds a value of this very type, puts `value` in its place, keeping the key and
    /// its expiry, and returns the old one. Otherwise it is [`Self::set_value`].
    pub fn replace_value(&mut self, data_type: &DataType<V>, value: V) -> Option<V> {
        if self.value.is_none() {
            self.set_value(data_type, value);
            return None;
        }
        let (value, mut old) = (into_raw(value), ptr::null_mut());
        outdate_sightings();
        // SAFETY: a key that is open for writing; the server takes one value and gives up the other.
        unsafe {
            let replaced = api!(RedisModule_ModuleTypeReplaceValue(
                self.raw,
                data_type.raw(),
                value,
                &mut old
            ));
            assert!(is_ok(replaced), "the key holds a value of this type");
            self.value
                .replace(from_raw(value))
                .map(ManuallyDrop::into_inner)
        }
    }

    pub fn set_expiry(&mut self, instant: Option<u64>) {
        // SAFETY: an open key; one that is missing is refused.
        unsafe {
            api!(RedisModule_SetAbsExpire(
                self.raw,
                instant.map_or(-1, |at| at as i64)
            ))
        };
    }

    pub fn delete(&mut self) {
        self.value = None;
        // SAFETY: a key that is open for writing.
        unsafe { api!(RedisModule_DeleteKey(self.raw)) };
    }
}

impl<Mode, V> Drop for OpenKey<'_, Mode, V> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: an open key or null.
        unsafe { api!(RedisModule_CloseKey(self.raw)) }
    }
}

impl Ctx<'_> {
    /// Tells `WATCH` and client tracking that the key has changed.
    #[inline]
    pub fn signal_modified(self, key: &Str) {
        // SAFETY: a live context and a live string.
        unsafe { api!(RedisModule_SignalModifiedKey(self.raw(), key.raw())) };
    }

    /// Sends a keyspace event: `del` as the server's own, and others in the modules' class.
    #[inline]
    pub fn notify(self, event: &CStr, key: &Str) {
        let class = match event.to_bytes() {
            b"del" => raw::REDISMODULE_NOTIFY_GENERIC,
            _ => raw::REDISMODULE_NOTIFY_MODULE,
        };
        // SAFETY: a live context and live strings.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent(
                self.raw(),
                class,
                event.as_ptr(),
                key.raw()
            ))
        };
    }
}
