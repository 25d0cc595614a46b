//! Another module, for the tests to load beside ours.
//!
//! | command | effect |
//! |---|---|
//! | `NEIGHBOUR.ON event command [argument ...]` | runs the command inside the next keyspace event of that name, once |
//! | `NEIGHBOUR.REPLY` | takes that command's reply as it was encoded, or nil if it has not run |
//! | `BF.ADD key item` | makes a key of RedisBloom's data type, which holds nothing |
//!
//! It has `BF.ADD` and the data type only with the load argument `bf`. Like RedisBloom, it then
//! fails to load if either name is taken.

mod api;

use std::ffi::{CStr, CString, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use api::{Command, ERR, Handle, Listener, OK, Text, TypeMethods, api};

/// The event, the command and its arguments.
static PLAN: Mutex<Option<Vec<Vec<u8>>>> = Mutex::new(None);
static REPLY: Mutex<Option<Vec<u8>>> = Mutex::new(None);
static FILTER_TYPE: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
/// Every filter's value. Null would mean that loading has failed.
const NOTHING: Handle = std::ptr::dangling_mut();

#[unsafe(export_name = "RedisModule_OnLoad")]
unsafe extern "C" fn load(ctx: Handle, argv: *const Handle, argc: c_int) -> c_int {
    unsafe {
        api::connect(ctx);
        let introduce = api!(RedisModule_SetModuleAttribs, fn(Handle, Text, c_int, c_int));
        introduce(ctx, c"neighbour".as_ptr(), 1, 1);
        let create = api!(
            RedisModule_CreateCommand,
            fn(Handle, Text, Command, Text, c_int, c_int, c_int) -> c_int
        );
        create(ctx, c"neighbour.on".as_ptr(), on, c"".as_ptr(), 0, 0, 0);
        create(
            ctx,
            c"neighbour.reply".as_ptr(),
            reply,
            c"".as_ptr(),
            0,
            0,
            0,
        );
        if api::words(argv, argc) == [b"bf"] {
            let taken = create(ctx, c"bf.add".as_ptr(), add, c"write".as_ptr(), 1, 1, 1) == ERR;
            if taken || !create_filter_type(ctx) {
                return ERR;
            }
        }
        let subscribe = api!(
            RedisModule_SubscribeToKeyspaceEvents,
            fn(Handle, c_int, Listener) -> c_int
        );
        subscribe(ctx, api::EVENTS, answer)
    }
}

unsafe extern "C" fn on(ctx: Handle, argv: *const Handle, argc: c_int) -> c_int {
    unsafe {
        *PLAN.lock().unwrap() = Some(api::words(argv, argc).split_off(1));
        api!(RedisModule_ReplyWithSimpleString, fn(Handle, Text) -> c_int)(ctx, c"OK".as_ptr())
    }
}

unsafe extern "C" fn reply(ctx: Handle, _: *const Handle, _: c_int) -> c_int {
    unsafe {
        let Some(reply) = REPLY.lock().unwrap().take() else {
            return api!(RedisModule_ReplyWithNull, fn(Handle) -> c_int)(ctx);
        };
        let send = api!(
            RedisModule_ReplyWithStringBuffer,
            fn(Handle, *const u8, usize) -> c_int
        );
        send(ctx, reply.as_ptr(), reply.len())
    }
}

unsafe extern "C" fn answer(ctx: Handle, _: c_int, event: Text, _: Handle) -> c_int {
    unsafe {
        let event = CStr::from_ptr(event).to_bytes();
        let Some(plan) = PLAN.lock().unwrap().take_if(|plan| plan[0] == event) else {
            return OK;
        };
        api!(RedisModule_AutoMemory, fn(Handle))(ctx);
        let create = api!(
            RedisModule_CreateString,
            fn(Handle, *const u8, usize) -> Handle
        );
        let string = |word: &Vec<u8>| create(ctx, word.as_ptr(), word.len());
        let args: Vec<_> = plan[2..].iter().map(string).collect();
        let command = CString::new(&*plan[1]).unwrap();
        // Replicated, with any error as a reply, and with the arguments as a list.
        let call = api!(RedisModule_Call, fn(Handle, Text, Text, ...) -> Handle);
        let reply = call(
            ctx,
            command.as_ptr(),
            c"!Ev".as_ptr(),
            args.as_ptr(),
            args.len(),
        );
        let mut length = 0;
        let start = api!(
            RedisModule_CallReplyProto,
            fn(Handle, *mut usize) -> *const u8
        )(reply, &mut length);
        *REPLY.lock().unwrap() = Some(std::slice::from_raw_parts(start, length).to_vec());
        OK
    }
}

unsafe fn create_filter_type(ctx: Handle) -> bool {
    unsafe extern "C" fn rdb_load(io: Handle, _: c_int) -> Handle {
        unsafe { api!(RedisModule_LoadUnsigned, fn(Handle) -> u64)(io) };
        NOTHING
    }
    unsafe extern "C" fn rdb_save(io: Handle, _: Handle) {
        unsafe { api!(RedisModule_SaveUnsigned, fn(Handle, u64))(io, 0) }
    }
    extern "C" fn aof_rewrite(_: Handle, _: Handle, _: Handle) {}
    extern "C" fn free(_: Handle) {}
    let methods = TypeMethods {
        version: 1,
        rdb_load,
        rdb_save,
        aof_rewrite,
        mem_usage_and_digest: [0; 2],
        free,
    };
    unsafe {
        let create = api!(
            RedisModule_CreateDataType,
            fn(Handle, Text, c_int, *const TypeMethods) -> Handle
        );
        FILTER_TYPE.store(create(ctx, c"MBbloom--".as_ptr(), 0, &methods), Relaxed);
    }
    !FILTER_TYPE.load(Relaxed).is_null()
}

unsafe extern "C" fn add(ctx: Handle, argv: *const Handle, argc: c_int) -> c_int {
    unsafe {
        if argc != 3 {
            return api!(RedisModule_WrongArity, fn(Handle) -> c_int)(ctx);
        }
        api!(RedisModule_AutoMemory, fn(Handle))(ctx);
        let open = api!(RedisModule_OpenKey, fn(Handle, Handle, c_int) -> Handle);
        let set = api!(
            RedisModule_ModuleTypeSetValue,
            fn(Handle, Handle, Handle) -> c_int
        );
        set(
            open(ctx, *argv.add(1), api::READ_AND_WRITE),
            FILTER_TYPE.load(Relaxed),
            NOTHING,
        );
        api!(RedisModule_ReplyWithLongLong, fn(Handle, i64) -> c_int)(ctx, 1)
    }
}
