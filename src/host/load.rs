//! The module's entry point.

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::barrier::{contain, log_panics};
use super::ctx::{Ctx, Level, is_ok, log, status};
use super::string::Str;
use super::{
    config, entry_type, events, filter_names, guard_store, info, node, options, phrase, registry,
};
use crate::command;
use crate::load_args::LoadArgs;

#[unsafe(export_name = "RedisModule_OnLoad")]
unsafe extern "C" fn on_load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the server's arguments. Nothing may allocate before the API is loaded.
    let (ctx, args) = unsafe {
        if !is_ok(raw::Export_RedisModule_Init(
            ctx,
            c"cacheguard".as_ptr(),
            version(),
            api_version,
        )) {
            return status(false);
        }
        if { raw::RedisModule_TryAlloc }.is_none() {
            let complaint = c"cacheguard needs Redis 7.0 or later, or Valkey";
            api!(RedisModule_Log(
                ctx,
                c"warning".as_ptr(),
                complaint.as_ptr()
            ));
            return status(false);
        }
        (Ctx::new(ctx), Str::slice(argv, argc))
    };
    let loaded = contain(|| {
        ctx.keep_detached();
        log_panics();
        load(ctx, args).map_err(|cause| log(Level::Warning, cause))
    });
    status(loaded == Some(Ok(())))
}

/// 1.2.3 is 10203, as `MODULE LIST` shows versions.
fn version() -> c_int {
    let parts = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ];
    let parts = parts.iter().map(|part| part.parse().unwrap_or(0));
    parts.fold(0, |version, part: c_int| version * 100 + part)
}

fn load(ctx: Ctx<'_>, args: &[Str]) -> Result<(), String> {
    let args: Vec<&[u8]> = args.iter().map(Str::bytes).collect();
    let args = LoadArgs::parse(&args).map_err(|cause| format!("bad load argument: {cause}"))?;
    let require =
        |done: bool, what: &str| done.then_some(()).ok_or(format!("cannot register {what}"));
    options::declare(ctx);
    node::start(ctx);
    node::fit_memory(ctx);
    require(entry_type::register(ctx), "the entry type")?;
    let in_category = registry::add_category(ctx);
    for command in command::cache::COMMANDS {
        let registered = command.register(ctx, command.name, in_category);
        require(registered, &command.name.to_string_lossy())?;
    }
    filter_names::register(ctx, args.bf_aliases, in_category)?;
    require(
        config::register(ctx) && config::load(ctx),
        "the configuration",
    )?;
    require(
        events::subscribe(ctx) && info::register(ctx),
        "the callbacks",
    )?;
    if !phrase::record_all(ctx) {
        log(
            Level::Notice,
            "this server cannot reuse encoded replies, so replies will take longer",
        );
    }
    // Last, since a module that has set a timer must not fail to load.
    guard_store::declare(args.guards);
    Ok(())
}
