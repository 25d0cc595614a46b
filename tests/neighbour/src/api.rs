//! The few parts of `redismodule.h` that this module uses. A crate of bindings would take longer to
//! build than the tests take to run.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

/// A context, a string, a key or a reply: whatever the server hands out.
pub type Handle = *mut c_void;
pub type Text = *const c_char;

pub type Command = unsafe extern "C" fn(Handle, *const Handle, c_int) -> c_int;
pub type Listener = unsafe extern "C" fn(Handle, c_int, Text, Handle) -> c_int;
type GetApi = unsafe extern "C" fn(Text, *mut Handle) -> c_int;

pub const OK: c_int = 0;
pub const ERR: c_int = 1;
pub const READ_AND_WRITE: c_int = 3;
/// All classes of Redis 7.0, with key misses and modules' events, but for loaded and new keys.
pub const EVENTS: c_int = 0x2ffc;

/// The first version of `RedisModuleTypeMethods`.
#[repr(C)]
pub struct TypeMethods {
    pub version: u64,
    pub rdb_load: unsafe extern "C" fn(Handle, c_int) -> Handle,
    pub rdb_save: unsafe extern "C" fn(Handle, Handle),
    pub aof_rewrite: extern "C" fn(Handle, Handle, Handle),
    pub mem_usage_and_digest: [usize; 2],
    pub free: extern "C" fn(Handle),
}

static GET_API: OnceLock<GetApi> = OnceLock::new();

/// A context begins with the function that finds all others.
pub unsafe fn connect(ctx: Handle) {
    GET_API.get_or_init(|| unsafe { *ctx.cast() });
}

pub fn find(name: &CStr) -> Handle {
    let (get_api, mut function) = (GET_API.get().expect("connected"), Handle::default());
    assert_eq!(unsafe { get_api(name.as_ptr(), &mut function) }, OK);
    function
}

/// `api!(RedisModule_Name, fn(Argument) -> Result)` is that function of the server's.
macro_rules! api {
    ($name:ident, $($signature:tt)+) => {{
        let name = concat!(stringify!($name), "\0").as_bytes();
        let function = $crate::api::find(std::ffi::CStr::from_bytes_with_nul(name).unwrap());
        std::mem::transmute::<Handle, unsafe extern "C" $($signature)+>(function)
    }};
}
pub(crate) use api;

pub unsafe fn words(argv: *const Handle, argc: c_int) -> Vec<Vec<u8>> {
    let word = |index| unsafe {
        let mut length = 0;
        let read = api!(
            RedisModule_StringPtrLen,
            fn(Handle, *mut usize) -> *const u8
        );
        let start = read(*argv.add(index), &mut length);
        std::slice::from_raw_parts(start, length).to_vec()
    };
    (0..argc as usize).map(word).collect()
}
