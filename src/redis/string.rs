//! The server's strings, read as bytes.

use std::ffi::{CString, c_int};
use std::fmt::Display;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use redis_module::raw::{REDISMODULE_OK, RedisModuleString};

/// Only ever seen by reference, so a command's `argv` is a `&[Str]` as it stands.
#[repr(transparent)]
pub struct Str(NonNull<RedisModuleString>);

impl Str {
    /// # Safety
    /// `argv` holds `argc` strings that live for `'a`.
    pub(super) unsafe fn slice<'a>(argv: *mut *mut RedisModuleString, argc: i32) -> &'a [Self] {
        if argc <= 0 {
            return &[];
        }
        // SAFETY: the caller's contract, and `Str` is one pointer.
        unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) }
    }

    /// # Safety
    /// `string` lives for `'a`.
    #[inline]
    pub(super) unsafe fn bytes_of<'a>(string: *const RedisModuleString) -> &'a [u8] {
        let mut length = 0;
        // SAFETY: the caller's contract; the server gives the length with the bytes.
        unsafe {
            let bytes = api!(RedisModule_StringPtrLen(string, &mut length));
            std::slice::from_raw_parts(bytes.cast(), length)
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a `Str` is borrowed from whoever keeps the string alive.
        unsafe { Self::bytes_of(self.raw()) }
    }

    /// As the server reads an integer argument.
    #[inline]
    pub fn integer(&self) -> Option<i64> {
        let mut number = 0;
        // SAFETY: a live string.
        let status = unsafe { api!(RedisModule_StringToLongLong(self.raw(), &mut number)) };
        (status == REDISMODULE_OK as c_int).then_some(number)
    }

    #[inline]
    pub(super) fn raw(&self) -> *mut RedisModuleString {
        self.0.as_ptr()
    }
}

#[repr(transparent)]
pub struct OwnedStr(Str);

impl OwnedStr {
    pub fn new(bytes: &[u8]) -> Self {
        // SAFETY: the server copies the bytes, and aborts rather than return null.
        unsafe {
            let (start, length) = (bytes.as_ptr().cast(), bytes.len());
            let string = api!(RedisModule_CreateString(ptr::null_mut(), start, length));
            Self(Str(NonNull::new_unchecked(string)))
        }
    }

    pub fn of_number(number: u64) -> Self {
        Self::new(itoa::Buffer::new().format(number).as_bytes())
    }

    /// # Safety
    /// `string` is null, or ours to free.
    pub(super) unsafe fn adopt(string: *mut RedisModuleString) -> Option<Self> {
        NonNull::new(string).map(|string| Self(Str(string)))
    }

    /// For a function that takes the string over.
    pub(super) fn into_raw(self) -> *mut RedisModuleString {
        std::mem::ManuallyDrop::new(self).raw()
    }
}

impl Deref for OwnedStr {
    type Target = Str;

    fn deref(&self) -> &Str {
        &self.0
    }
}

impl Drop for OwnedStr {
    fn drop(&mut self) {
        // SAFETY: we own one reference, and no context frees strings for us.
        unsafe { api!(RedisModule_FreeString(ptr::null_mut(), self.raw())) }
    }
}

pub fn c_text(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', " ")).unwrap_or_default()
}
