//! Invalidating groups.

use super::arguments::{self, TagList, optional_duration};
use crate::cache::Group;
use crate::cache::guard::Pattern;
use crate::cache::time::{LONGEST, Millis};
use crate::cluster::{Change, Invalidation};
use crate::command::{Error, options};
use crate::node::{self, Success, cluster};
use crate::redis::{Caller, Ctx, OwnedStr, Str};
use crate::syntax::Quoted;

const TAGGED: &[u8] = b"TAGGED";

fn require_access(caller: &Caller, name: &[u8]) -> Result<(), Error> {
    let allowed = caller.may_write(&OwnedStr::new(name));
    allowed
        .then_some(())
        .ok_or_else(|| Error::Forbidden(Quoted::new(name)))
}

pub fn invalidate_tags(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let (caller, mut tags, mut stale) = (Caller::of(ctx), TagList::default(), 0);
    let mut add = |name| require_access(&caller, name).and_then(|()| tags.push(name));
    add(args[0].bytes())?;
    let mut options = options(&args[1..], &["TAG", "STALE"]);
    while let Some(name) = options.next_name()? {
        if name == "TAG" {
            options.allow_again();
            add(options.value()?.bytes)?;
        } else {
            stale = options.value()?.duration(0, LONGEST)?;
        }
    }
    invalidate(ctx, &Group::Tags(tags.distinct().to_vec()), stale)
}

pub fn invalidate_all(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let stale = optional_duration(&args[1..], &["STALE"])?;
    let (name, group) = match args[0].bytes() {
        word if word.eq_ignore_ascii_case(TAGGED) => (TAGGED, Group::Tagged),
        pattern => (pattern, Group::Pattern(Pattern::parse(pattern)?)),
    };
    // Without a guard it is more likely a typing mistake, which would leave old values in place.
    if group != Group::Tagged && !cluster::is_catching_up() {
        arguments::guard(&args[0])?;
    }
    require_access(&Caller::of(ctx), name)?;
    invalidate(ctx, &group, stale)
}

fn invalidate(ctx: Ctx<'_>, group: &Group, stale: Millis) -> Result<(), Error> {
    if cluster::acts_for_cluster(ctx) {
        let invalidation = Invalidation {
            db: ctx.db(),
            group: group.into(),
            stale,
        };
        return Ok(cluster::submit(
            ctx,
            Change::Invalidate(invalidation),
            Success::Ok,
        )?);
    }
    node::invalidate_group(ctx, group, stale);
    ctx.reply_ok();
    Ok(())
}
