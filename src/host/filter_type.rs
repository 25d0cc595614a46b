//! The data types and commands of filters.

use super::ctx::Ctx;

pub(super) fn register(ctx: Ctx<'_>, _bf_aliases: bool, in_category: bool) -> Result<(), String> {
    for command in crate::command::filter::COMMANDS {
        if !command.register(ctx, command.name, in_category) {
            return Err(format!("cannot register {:?}", command.name));
        }
    }
    Ok(())
}
