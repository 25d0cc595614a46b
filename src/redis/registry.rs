//! Tells the server about a command: its handler, flags, keys, ACL categories and docs.

use std::ffi::{CStr, CString, c_int};
use std::fmt::Display;
use std::io::ErrorKind;
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCtx, RedisModuleString};

pub use super::arg_docs::Arg;

use super::arg_docs::ArgDocs;
use super::barrier::{contain, registered};
use super::ctx::{Ctx, is_ok, status};
use super::replication::IS_RELAYED;
use super::string::{OwnedStr, Str, c_text};

pub type Handler =
    unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int;

/// `command` gets the arguments after the command's name, at least as many as its arity says.
pub const fn handler<F, E: Display>(_command: F) -> Handler
where
    F: Fn(Ctx<'_>, &[Str]) -> Result<(), E> + Copy + 'static,
{
    run::<F, E>
}

unsafe extern "C" fn run<F, E: Display>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int
where
    F: Fn(Ctx<'_>, &[Str]) -> Result<(), E> + Copy + 'static,
{
    // SAFETY: the server's arguments, and the function that `handler` was given.
    let (ctx, args, command) =
        unsafe { (Ctx::new(ctx), Str::slice(argv, argc), registered::<F>()) };
    if IS_RELAYED.get() {
        IS_RELAYED.set(false);
        ctx.replicate_verbatim();
        ctx.reply_ok();
        return status(true);
    }
    let finished = contain(|| command(ctx, &args[1..]).unwrap_or_else(|e| ctx.reply_error(e)));
    if finished.is_none() {
        ctx.reply_error("ERR internal error in cacheguard; see the server's log");
    }
    status(true)
}

/// Asking for a command's keys is the one way to learn of another module's command without
/// trying to take its name.
pub fn command_exists(ctx: Ctx<'_>, name: &CStr) -> bool {
    let name = OwnedStr::new(name.to_bytes());
    let (mut argv, mut count) = ([name.raw()], 0);
    // SAFETY: a live context and one live string; the list of keys, if any, is ours to free.
    unsafe {
        let keys = api!(RedisModule_GetCommandKeys(
            ctx.raw(),
            argv.as_mut_ptr(),
            1,
            &mut count
        ));
        let unknown =
            keys.is_null() && std::io::Error::last_os_error().kind() == ErrorKind::NotFound;
        api!(RedisModule_Free(keys.cast()));
        !unknown
    }
}

pub struct Command {
    pub name: &'static CStr,
    pub handler: Handler,
    /// As Redis counts: with the name, and negative for "at least".
    pub arity: c_int,
    pub access: Access,
    /// Takes constant time.
    pub fast: bool,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub args: &'static [Arg],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Mostly reads, so it runs when the server refuses writes, and checks for itself before one.
    MayWrite,
    /// Runs when memory is full, and checks for itself where it needs some.
    Write,
    /// Refused when memory is full.
    Grow,
    /// The same, but sent so often by the module itself that `MONITOR` leaves it out.
    Probe,
    /// Describes this node: works on replicas and while loading.
    Inspect,
    /// Affects all clients, on every primary.
    Admin,
    /// Only replication, the AOF, slot migration or the module itself may send it.
    Internal,
}

const CATEGORY: &CStr = c"cacheguard";

/// Adds the ACL category `@cacheguard`, on servers that allow one.
pub fn add_category(ctx: Ctx<'_>) -> bool {
    // SAFETY: the context of the module's load.
    optional_api!(RedisModule_AddACLCategory)
        .is_some_and(|add| is_ok(unsafe { add(ctx.raw(), CATEGORY.as_ptr()) }))
}

impl Command {
    /// False if another module has the name.
    pub fn register(&self, ctx: Ctx<'_>, name: &CStr, in_category: bool) -> bool {
        let (first, last) = match self.args.first() {
            Some(Arg::Key | Arg::WrittenKey) => (1, 1),
            Some(Arg::Keys) => (1, -1),
            _ => (0, 0),
        };
        let (ctx, name, flags) = (ctx.raw(), name.as_ptr(), self.flags());
        let categories = self.categories(in_category);
        // SAFETY: the context of the module's load; the server copies every string.
        unsafe {
            let handler = Some(self.handler);
            if !is_ok(api!(RedisModule_CreateCommand(
                ctx,
                name,
                handler,
                flags.as_ptr(),
                first,
                last,
                first
            ))) {
                return false;
            }
            let command = api!(RedisModule_GetCommand(ctx, name));
            let set_categories = raw::RedisModule_SetCommandACLCategories;
            set_categories.is_none_or(|set| is_ok(set(command, categories.as_ptr())))
                && self.describe(command, (first > 0).then_some(last.min(0)))
        }
    }

    fn flags(&self) -> CString {
        let flags = match self.access {
            Access::Read => "readonly",
            Access::Write | Access::Internal => "write",
            Access::MayWrite => "may-replicate",
            Access::Grow => "write deny-oom",
            Access::Probe => "write deny-oom no-monitor",
            Access::Inspect => "allow-loading allow-stale",
            Access::Admin => "write admin",
        };
        c_text(format_args!(
            "{flags}{}",
            if self.fast { " fast" } else { "" }
        ))
    }

    /// Admin commands stay out of `@write` and `@cacheguard`, which applications are given.
    fn categories(&self, in_category: bool) -> CString {
        let (kind, for_applications) = match self.access {
            Access::Read | Access::Inspect => ("read", true),
            Access::MayWrite | Access::Write | Access::Grow | Access::Probe => ("write", true),
            Access::Admin | Access::Internal => ("admin dangerous", false),
        };
        let speed = if self.fast { "fast" } else { "slow" };
        match in_category && for_applications {
            true => c_text(format_args!(
                "{kind} {speed} {}",
                CATEGORY.to_string_lossy()
            )),
            false => c_text(format_args!("{kind} {speed}")),
        }
    }

    /// # Safety
    /// `command` was just created.
    unsafe fn describe(
        &self,
        command: *mut raw::RedisModuleCommand,
        last_key: Option<c_int>,
    ) -> bool {
        let version = raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<RedisModuleCommandArg>(),
        };
        // SAFETY: all zeroes is the spec that ends a list.
        let mut key_specs: [raw::RedisModuleCommandKeySpec; 2] = unsafe { mem::zeroed() };
        if let Some(last_key) = last_key {
            let spec = &mut key_specs[0];
            let mode = match self.access {
                Access::Read | Access::Inspect => raw::REDISMODULE_CMD_KEY_RO,
                _ => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
            };
            spec.flags = u64::from(match self.args {
                [Arg::WrittenKey, ..] => mode,
                _ => mode | raw::REDISMODULE_CMD_KEY_ACCESS,
            });
            spec.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            spec.bs.index.pos = 1;
            spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            spec.fk.range.lastkey = last_key;
            spec.fk.range.keystep = 1;
        }
        let tips = match self.access {
            Access::Admin => c"request_policy:all_shards response_policy:all_succeeded".as_ptr(),
            Access::Inspect => c"nondeterministic_output".as_ptr(),
            _ => ptr::null(),
        };
        let mut docs = ArgDocs::default();
        let info = raw::RedisModuleCommandInfo {
            version: &version,
            summary: self.summary.as_ptr(),
            complexity: self.complexity.as_ptr(),
            since: c"0.1.0".as_ptr(),
            history: ptr::null_mut(),
            tips,
            arity: self.arity,
            key_specs: key_specs.as_mut_ptr(),
            args: docs.list(self.args),
        };
        // SAFETY: everything that `info` points to is alive, and the server copies it.
        is_ok(unsafe { api!(RedisModule_SetCommandInfo(command, &info)) })
    }
}
