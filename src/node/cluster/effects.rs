//! Making the cluster's changes on this node, and on its replicas.

use crate::cache::Group;
use crate::cache::guard::{GuardChange, GuardError, Pattern};
use crate::cluster::{self, GuardOptions, Invalidation};
use crate::node::changes::{change_guard, invalidate_group, remove_guard};
use crate::node::state::inspect;
use crate::redis::{Ctx, Level, log};
use crate::syntax::Quoted;

pub fn set_guard(ctx: Ctx<'_>, pattern: &[u8], options: Option<GuardOptions>, by_command: bool) {
    let was_known = inspect(|engine| {
        engine
            .guards()
            .definitions()
            .any(|it| it.pattern.text() == pattern)
    });
    let news = match options {
        Some(_) => "is now as the cluster has it",
        None => "is removed, as the cluster lacks it",
    };
    let message = match make_guard(ctx, pattern, options) {
        Ok(true) if was_known && !by_command => {
            format!("{news}: that wins over redis.conf and what this node had")
        }
        Ok(_) => return,
        Err(cause) => format!("of the cluster is left out: {cause}"),
    };
    log(
        Level::Warning,
        format_args!("guard {} {message}", Quoted::new(pattern)),
    );
}

/// False if it was so already.
fn make_guard(
    ctx: Ctx<'_>,
    pattern: &[u8],
    options: Option<GuardOptions>,
) -> Result<bool, GuardError> {
    let parsed = Pattern::parse(pattern)?;
    if options.is_none() && !parsed.is_fallback() {
        return remove_guard(ctx, &parsed);
    }
    let words = options
        .iter()
        .flatten()
        .flat_map(|(name, value)| [name.as_bytes(), value]);
    change_guard(
        ctx,
        &GuardChange::parse([pattern, b"RESET"].into_iter().chain(words))?,
    )
}

pub fn invalidate(ctx: Ctx<'_>, Invalidation { db, group, stale }: Invalidation) {
    let group = match group {
        cluster::Group::Tags(tags) => Group::Tags(tags),
        cluster::Group::Tagged => Group::Tagged,
        cluster::Group::Pattern(text) => {
            Pattern::parse(&text).map_or(Group::Everything, Group::Pattern)
        }
    };
    ctx.in_db(db, || invalidate_group(ctx, &group, stale));
}

pub fn forget_tags(ctx: Ctx<'_>) {
    let forget = |db| ctx.in_db(db, || invalidate_group(ctx, &Group::Tagged, 0));
    (0..).map_while(forget).for_each(drop);
}
