//! Changing a guard or invalidating a group on this node and its replicas.

use super::blocking::with_engine;
use super::plain_get::change_guards;
use crate::cache::Group;
use crate::cache::guard::{GuardChange, GuardError, Pattern};
use crate::cache::time::Millis;
use crate::redis::{Ctx, server};
use crate::store::{groups, guards};

/// False if the guard was so already.
pub fn change_guard(ctx: Ctx<'_>, change: &GuardChange) -> Result<bool, GuardError> {
    let changed = change_guards(|engine, now| engine.change_guard(change, now))?;
    Ok(changed
        .inspect(|definition| guards::replicate(ctx, definition))
        .is_some())
}

/// False if there was no such guard.
pub fn remove_guard(ctx: Ctx<'_>, pattern: &Pattern) -> Result<bool, GuardError> {
    let removed = change_guards(|engine, now| engine.remove_guard(pattern, now))?;
    if removed {
        guards::replicate_removal(ctx, pattern);
    }
    Ok(removed)
}

/// In the context's database. Old values may be served for `stale`.
pub fn invalidate_group(ctx: Ctx<'_>, group: &Group, stale: Millis) {
    let (db, now) = (ctx.db(), server::command_time());
    let stale_until = if stale == 0 { 0 } else { now + stale };
    with_engine(|engine| engine.invalidate_group(db, group, stale_until, now));
    groups::replicate(ctx, group, stale_until);
}
