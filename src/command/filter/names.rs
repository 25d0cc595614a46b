//! Which names the filters take: always ours, and RedisBloom's where they are free and wanted.

use std::ffi::{CStr, CString};

use super::table::COMMANDS;
use crate::filter::Format;
use crate::redis::registry::{Access, Command, command_exists};
use crate::redis::{Ctx, Level, c_text, log};
use crate::store::filter_type;

/// The server stops when a module that loads after us finds one of its names taken.
const ORDER_HINT: &str = "if RedisBloom is to load after cacheguard, pass `bf-aliases no`";

/// Returns whether it took `BF.*`.
pub fn register(ctx: Ctx<'_>, bf_aliases: bool, in_category: bool) -> Result<bool, String> {
    let add = |command: &Command, name: &CStr| {
        let registered = command.register(ctx, name, in_category);
        registered
            .then_some(())
            .ok_or(format!("cannot register {name:?}"))
    };
    if !filter_type::register(ctx, Format::Ours) {
        return Err("cannot register the filter type".into());
    }
    COMMANDS
        .iter()
        .try_for_each(|command| add(command, command.name))?;

    let public = COMMANDS
        .iter()
        .filter(|command| command.access != Access::Internal);
    let aliases: Vec<_> = public
        .map(|command| (command, alias(command.name)))
        .collect();
    let are_owned = aliases.iter().any(|(_, name)| command_exists(ctx, name));
    let taken = if are_owned {
        "CACHE.BF* only, because another module owns BF.*".into()
    } else if !bf_aliases {
        "CACHE.BF* only, because of `bf-aliases no` or `cacheguard.bf-aliases no`".into()
    } else {
        aliases
            .iter()
            .try_for_each(|(command, name)| add(command, name))?;
        match filter_type::register(ctx, Format::RedisBloom) {
            true => format!("CACHE.BF* and BF.*, with RedisBloom's data type; {ORDER_HINT}"),
            false => "CACHE.BF* and BF.*; another module owns RedisBloom's data type".to_owned(),
        }
    };
    log(Level::Notice, format_args!("filter commands: {taken}"));
    Ok(bf_aliases && !are_owned)
}

fn alias(name: &CStr) -> CString {
    c_text(name.to_string_lossy().replace("cache.bf", "bf."))
}
