//! Snapshots, dumps, AOF rewrites and digests, as a data type's methods see them.

use std::ffi::CStr;
use std::fmt::Display;
use std::ops::Deref;
use std::ptr::NonNull;

use redis_module::raw::{RedisModuleDigest, RedisModuleIO};

use super::log::{Level, log};
use super::string::Str;

/// What `RESTORE` reads was made by a client, so every read can fail.
pub struct Io(*mut RedisModuleIO);

/// Bytes that the server has read for us.
pub struct Loaded(NonNull<[u8]>);

impl Io {
    /// # Safety
    /// The server has passed `raw` to the method that is running.
    pub(super) unsafe fn new(raw: *mut RedisModuleIO) -> Self {
        Self(raw)
    }

    pub fn save_number(&mut self, number: u64) {
        // SAFETY: a live stream.
        unsafe { api!(RedisModule_SaveUnsigned(self.0, number)) }
    }

    pub fn save_double(&mut self, number: f64) {
        // SAFETY: a live stream.
        unsafe { api!(RedisModule_SaveDouble(self.0, number)) }
    }

    pub fn save_bytes(&mut self, bytes: &[u8]) {
        // SAFETY: a live stream, and the slice's own length.
        unsafe {
            api!(RedisModule_SaveStringBuffer(
                self.0,
                bytes.as_ptr().cast(),
                bytes.len()
            ))
        }
    }

    pub fn load_number(&mut self) -> Option<u64> {
        // SAFETY: a live stream.
        unsafe {
            let number = api!(RedisModule_LoadUnsigned(self.0));
            (api!(RedisModule_IsIOError(self.0)) == 0).then_some(number)
        }
    }

    pub fn load_double(&mut self) -> Option<f64> {
        // SAFETY: a live stream.
        unsafe {
            let number = api!(RedisModule_LoadDouble(self.0));
            (api!(RedisModule_IsIOError(self.0)) == 0).then_some(number)
        }
    }

    pub fn load_bytes(&mut self) -> Option<Loaded> {
        let mut length = 0;
        // SAFETY: a live stream; a failed read gives null.
        let bytes = unsafe { api!(RedisModule_LoadStringBuffer(self.0, &mut length)) };
        let bytes = NonNull::new(bytes.cast())?;
        Some(Loaded(NonNull::slice_from_raw_parts(bytes, length)))
    }

    /// Writes one command of an AOF rewrite or a slot migration.
    pub fn emit(&mut self, command: &CStr, args: &[&Str]) {
        let args: Vec<_> = args.iter().map(|arg| arg.raw()).collect();
        let (command, format) = (command.as_ptr(), c"v".as_ptr());
        // SAFETY: a live stream; "v" takes an array of strings and its length.
        unsafe {
            api!(RedisModule_EmitAOF(
                self.0,
                command,
                format,
                args.as_ptr(),
                args.len()
            ))
        }
    }

    /// The server's own message names no cause, so this logs ours.
    pub fn accept<T>(loaded: Result<T, impl Display>) -> Option<T> {
        let explain = |cause| log(Level::Warning, format_args!("cannot load: {cause}"));
        loaded.map_err(explain).ok()
    }
}

impl Loaded {
    /// Without a copy.
    pub fn into_box(self) -> Box<[u8]> {
        if self.is_empty() {
            return Box::default();
        }
        // SAFETY: the buffer is ours, and our allocator frees bytes through the server's.
        unsafe { Box::from_raw(std::mem::ManuallyDrop::new(self).0.as_ptr()) }
    }
}

impl Deref for Loaded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the buffer is ours until we free it.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the server allocated it for us.
        unsafe { api!(RedisModule_Free(self.0.as_ptr().cast())) }
    }
}

/// One value's part of `DEBUG DIGEST`.
pub struct Digest(*mut RedisModuleDigest);

impl Digest {
    /// # Safety
    /// The server has passed `raw` to the method that is running.
    pub(super) unsafe fn new(raw: *mut RedisModuleDigest) -> Self {
        Self(raw)
    }

    pub fn add<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) {
        // SAFETY: a live digest, and each slice's own length.
        unsafe {
            for part in parts {
                api!(RedisModule_DigestAddStringBuffer(
                    self.0,
                    part.as_ptr().cast(),
                    part.len()
                ));
            }
            api!(RedisModule_DigestEndSequence(self.0));
        }
    }
}
