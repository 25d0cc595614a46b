//! Tells the server about a command: its handler, flags, keys, ACL categories and docs.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCtx, RedisModuleString};

use super::barrier::contain;
use super::ctx::{Ctx, c_text, is_ok, status};
use super::string::Str;

pub type Handler =
    unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int;

/// Makes a [`Handler`] of a `fn(Ctx, &[Str]) -> Result<(), Error>`, which gets the arguments after
/// the command's name, at least as many as its arity says.
macro_rules! handler {
    ($function:path) => {
        handler!(@for |_argv, _argc| $function)
    };
    ($function:path, Echo) => {
        handler!(@for |argv, argc| |ctx, args| $function(ctx, args, $crate::host::Echo::new(ctx, argv, argc)))
    };
    (@for |$argv:ident, $argc:ident| $function:expr) => {{
        #[allow(unsafe_code)]
        unsafe extern "C" fn handler(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            $argv: *mut *mut redis_module::raw::RedisModuleString,
            $argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: only the server calls this.
            unsafe { $crate::host::registry::run(ctx, $argv, $argc, $function) }
        }
        handler
    }};
}
pub(crate) use handler;

/// # Safety
/// The first three arguments are the ones that the server passed to a command.
#[inline]
pub unsafe fn run<E: Display>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    command: impl FnOnce(Ctx<'_>, &[Str]) -> Result<(), E>,
) -> c_int {
    // SAFETY: the caller's contract.
    let (ctx, args) = unsafe { (Ctx::new(ctx), Str::slice(argv, argc)) };
    let finished = contain(|| command(ctx, &args[1..]).unwrap_or_else(|e| ctx.reply_error(e)));
    if finished.is_none() {
        ctx.reply_error("ERR internal error in cacheguard; see the server's log");
    }
    status(true)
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
    /// Runs when memory is full, and checks for itself where it needs some.
    Write,
    /// Refused when memory is full.
    Grow,
    /// Describes this node: works on replicas and while loading.
    Inspect,
    /// Changes guards, on every primary.
    Admin,
    /// Only replication, the AOF, slot migration or the module itself may send it.
    Internal,
}

/// An argument, for `COMMAND DOCS`. A key comes first, and gives the command its key spec.
pub enum Arg {
    Key,
    /// A key whose content the reply does not show, so that write permission is enough.
    WrittenKey,
    Keys,
    Text(&'static CStr),
    Integer(&'static CStr),
    Flag(&'static CStr),
    /// A word, and then the argument.
    Named(&'static CStr, &'static Arg),
    Optional(&'static Arg),
    Many(&'static Arg),
    OneOf(&'static CStr, &'static [Arg]),
}

const CATEGORY: &CStr = c"cacheguard";

/// Adds the ACL category `@cacheguard`, on servers that allow one.
pub(super) fn add_category(ctx: Ctx<'_>) -> bool {
    // SAFETY: the context of the module's load.
    optional_api!(RedisModule_AddACLCategory)
        .is_some_and(|add| is_ok(unsafe { add(ctx.raw(), CATEGORY.as_ptr()) }))
}

impl Command {
    /// False if another module has the name.
    pub(super) fn register(&self, ctx: Ctx<'_>, name: &CStr, in_category: bool) -> bool {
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
            Access::Grow => "write deny-oom",
            Access::Inspect => "allow-loading allow-stale",
            Access::Admin => "write admin",
        };
        c_text(format_args!(
            "{flags}{}",
            if self.fast { " fast" } else { "" }
        ))
    }

    /// Guard commands stay out of `@write` and `@cacheguard`, which applications are given.
    fn categories(&self, in_category: bool) -> CString {
        let (kind, for_applications) = match self.access {
            Access::Read | Access::Inspect => ("read", true),
            Access::Write | Access::Grow => ("write", true),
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

/// Owns the arrays and names that the server's form of [`Arg`] points to.
#[derive(Default)]
struct ArgDocs {
    lists: Vec<Vec<RedisModuleCommandArg>>,
    names: Vec<CString>,
}

impl ArgDocs {
    fn list(&mut self, args: &[Arg]) -> *mut RedisModuleCommandArg {
        if args.is_empty() {
            return ptr::null_mut();
        }
        let mut list: Vec<_> = args.iter().map(|arg| self.one(arg)).collect();
        list.push(Self::leaf(ptr::null(), 0));
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }

    fn one(&mut self, arg: &Arg) -> RedisModuleCommandArg {
        use raw::{
            RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER as INTEGER,
            RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY as KEY,
            RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF as ONE_OF,
            RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN as TOKEN,
            RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING as STRING,
        };
        let flagged = |mut inner: RedisModuleCommandArg, flag: u32| {
            inner.flags |= flag as c_int;
            inner
        };
        match arg {
            Arg::Key | Arg::WrittenKey => RedisModuleCommandArg {
                key_spec_index: 0,
                ..Self::leaf(c"key".as_ptr(), KEY)
            },
            Arg::Keys => self.one(&Arg::Many(&Arg::Key)),
            Arg::Text(name) => Self::leaf(name.as_ptr(), STRING),
            Arg::Integer(name) => Self::leaf(name.as_ptr(), INTEGER),
            Arg::Flag(word) => {
                let name = c_text(word.to_string_lossy().to_lowercase());
                let leaf = Self::leaf(name.as_ptr(), TOKEN);
                self.names.push(name);
                let token = word.as_ptr();
                RedisModuleCommandArg { token, ..leaf }
            }
            Arg::Named(word, inner) => RedisModuleCommandArg {
                token: word.as_ptr(),
                ..self.one(inner)
            },
            Arg::Optional(inner) => flagged(self.one(inner), raw::REDISMODULE_CMD_ARG_OPTIONAL),
            Arg::Many(inner) => flagged(self.one(inner), raw::REDISMODULE_CMD_ARG_MULTIPLE),
            Arg::OneOf(name, choices) => RedisModuleCommandArg {
                subargs: self.list(choices),
                ..Self::leaf(name.as_ptr(), ONE_OF)
            },
        }
    }

    fn leaf(name: *const c_char, type_: raw::RedisModuleCommandArgType) -> RedisModuleCommandArg {
        RedisModuleCommandArg {
            name,
            type_,
            key_spec_index: -1,
            // SAFETY: the other fields are integers and pointers that may be null.
            ..unsafe { mem::zeroed() }
        }
    }
}
