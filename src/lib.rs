//! cacheguard, a Redis module that shields a database from its cache's failures.
//!
//! Each folder uses only those below it:
//!
//! - `command` parses arguments, asks for a decision and replies.
//! - `node` owns all run-time state, and hears from the server: timers, events, blocked clients.
//! - `store` is entries, filters and guards as the server keeps, saves and replicates them.
//! - `redis` is safe bindings to the module API.
//! - [`cache`] and [`filter`] decide. They are pure: time and seeds come in as arguments.

#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

pub mod cache;
pub mod cluster;
mod command;
pub mod filter;
mod node;
#[allow(unsafe_code)]
mod redis;
mod store;
pub mod syntax;

pub use command::LoadArgs;
use command::load_config;
use redis::{Ctx, Str, registry};

redis::module::entry_point!(c"cacheguard", load);

fn load(ctx: Ctx<'_>, args: &[Str]) -> Result<(), String> {
    let require =
        |done: bool, what: &str| done.then_some(()).ok_or(format!("cannot register {what}"));
    require(
        node::config::register(ctx)
            && store::filter_config::register(ctx)
            && load_config::register(ctx)
            && redis::config::load(ctx),
        "the configuration",
    )?;
    let args = load_config::read(args).map_err(|cause| format!("bad load argument: {cause}"))?;
    require(node::start(ctx), "the entry type and the callbacks")?;
    let in_category = registry::add_category(ctx);
    for command in command::cache::COMMANDS {
        let registered = command.register(ctx, command.name, in_category);
        require(registered, &command.name.to_string_lossy())?;
    }
    let took_bf_names = command::filter::register(ctx, args.bf_aliases, in_category)?;
    load_config::BF_ALIASES.set(took_bf_names);
    node::declare_guards(args.guards);
    Ok(())
}
