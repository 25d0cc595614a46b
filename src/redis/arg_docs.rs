//! A command's arguments, as `COMMAND DOCS` shows them.

use std::ffi::{CStr, CString, c_char, c_int};
use std::{mem, ptr};

use redis_module::raw::{self, RedisModuleCommandArg};

use super::string::c_text;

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
    /// Any of these words, each with a value that goes by the second name.
    Options(&'static [(&'static str, &'static str)]),
}

/// Owns the arrays and names that the server's form of [`Arg`] points to.
#[derive(Default)]
pub(super) struct ArgDocs {
    lists: Vec<Vec<RedisModuleCommandArg>>,
    names: Vec<CString>,
}

impl ArgDocs {
    pub fn list(&mut self, args: &[Arg]) -> *mut RedisModuleCommandArg {
        if args.is_empty() {
            return ptr::null_mut();
        }
        let mut list = Vec::new();
        for arg in args {
            match arg {
                Arg::Options(options) => {
                    list.extend(options.iter().map(|&option| self.option(option)))
                }
                _ => list.push(self.one(arg)),
            }
        }
        list.push(Self::leaf(ptr::null(), 0));
        let start = list.as_mut_ptr();
        self.lists.push(list);
        start
    }

    fn keep(&mut self, name: &str) -> *const c_char {
        let name = c_text(name);
        let start = name.as_ptr();
        self.names.push(name);
        start
    }

    fn option(&mut self, (word, value): (&str, &str)) -> RedisModuleCommandArg {
        RedisModuleCommandArg {
            token: self.keep(word),
            flags: raw::REDISMODULE_CMD_ARG_OPTIONAL as c_int,
            ..Self::leaf(
                self.keep(value),
                raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            )
        }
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
            Arg::Flag(word) => RedisModuleCommandArg {
                token: word.as_ptr(),
                ..Self::leaf(self.keep(&word.to_string_lossy().to_lowercase()), TOKEN)
            },
            Arg::Options(_) => unreachable!("options stand directly in a list"),
            Arg::Named(word, inner) => RedisModuleCommandArg {
                token: word.as_ptr(),
                ..self.one(inner)
            },
            Arg::Optional(inner) => flagged(self.one(inner), raw::REDISMODULE_CMD_ARG_OPTIONAL),
            Arg::Many(inner @ Arg::Named(..)) => flagged(
                self.one(inner),
                raw::REDISMODULE_CMD_ARG_MULTIPLE | raw::REDISMODULE_CMD_ARG_MULTIPLE_TOKEN,
            ),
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
