//! Commands that reply once every primary has their change.

use super::drive::{advance, look_at_nodes};
use crate::cache::ClientId;
use crate::cluster::{Change, Failure};
use crate::node::link::{Outcome, Success};
use crate::node::state::{is_clustered, is_replica, with_link};
use crate::redis::{Blocked, Blocking, Ctx, server};

/// The caller is in `MULTI` or a script.
pub struct CannotWait;

/// Whether a command is for the whole cluster, and not one that this node is replaying.
pub fn acts_for_cluster(ctx: Ctx<'_>) -> bool {
    is_clustered() && !is_replica() && !ctx.is_replayed()
}

pub fn is_catching_up() -> bool {
    with_link(|link, _| !link.cluster.is_caught_up()) == Some(true)
}

/// Replies, or blocks the caller.
pub fn submit(ctx: Ctx<'_>, change: Change, success: Success) -> Result<(), CannotWait> {
    look_at_nodes(ctx);
    let is_alone = with_link(|link, _| link.cluster.is_primary() && link.cluster.primaries() == 1);
    if is_alone != Some(true) && !ctx.can_block() {
        return Err(CannotWait);
    }
    let id = with_link(|link, _| link.cluster.submit(change, server::live_time(), link.now()));
    match advance(ctx, false)
        .into_iter()
        .find(|(ended, _)| Some(*ended) == id)
    {
        Some((_, result)) => reply(ctx, result.map(|()| success)),
        None => {
            let call = (ctx.client(), Blocked::new::<Calls>(ctx), success);
            with_link(|link, _| link.calls.extend(id.zip(Some(call))));
        }
    }
    Ok(())
}

fn reply(ctx: Ctx<'_>, result: Result<Success, Failure>) {
    match result {
        Ok(Success::Ok) => ctx.reply_ok(),
        Ok(Success::Count(count)) => ctx.reply_integer(count),
        Err(cause) => ctx.reply_error(format!(
            "UNCONFIRMED {cause}; the command is safe to repeat"
        )),
    }
}

/// The change goes on without its caller.
fn let_go(client: ClientId) {
    let call = with_link(|link, _| {
        let (&id, _) = link.calls.iter().find(|(_, call)| call.0 == client)?;
        link.calls.remove(&id)
    });
    if let Some((_, blocked, _)) = call.flatten() {
        blocked.unblock(None);
    }
}

struct Calls;

impl Blocking for Calls {
    type Answer = Outcome;

    fn reply(ctx: Ctx<'_>, &(_, result): &Outcome) {
        reply(ctx, result);
    }

    fn reply_early(ctx: Ctx<'_>) {
        reply(ctx, Err(Failure::Interrupted));
        let_go(ctx.client());
    }

    fn disconnected(ctx: Ctx<'_>) {
        let_go(ctx.client());
    }

    /// When `CLIENT UNBLOCK` meets an answer on its way, Redis 7.0 sends no reply at all.
    fn undelivered(ctx: Ctx<'_>, (client, _): Outcome) {
        ctx.disconnect(client);
    }
}
