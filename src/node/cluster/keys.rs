//! What the timer does to keys in a cluster.

use crate::cache::Key;
use crate::node::state::{with_link, with_node};
use crate::redis::{Ctx, OwnedStr, Str, server};
use crate::store::FilterKey;

pub(super) fn keep_parts_warm(ctx: Ctx<'_>) {
    let parts = with_link(|link, engine| {
        let now = server::live_time();
        link.evicts_idle_filters.then(|| engine.parts_to_touch(now))
    });
    for (db, part) in parts.flatten().unwrap_or_default() {
        ctx.in_db(db, || FilterKey::touch(ctx, &OwnedStr::new(&part)));
    }
}

/// For an imported entry that is outdated here. Redis hands an import on to the replicas as it came,
/// and drops whatever the command replicates, so they would take the entry for a new fill.
pub fn withdraw_from_replicas(ctx: Ctx<'_>, name: &Str) {
    let (db, name) = (ctx.db(), name.bytes());
    with_link(|link, _| link.to_withdraw.push(Key { db, name }.into()));
    with_node(|node| node.wake_by(0));
}

pub(super) fn send_withdrawals(ctx: Ctx<'_>) {
    for key in with_link(|link, _| std::mem::take(&mut link.to_withdraw)).unwrap_or_default() {
        let Key { db, name } = key.key();
        ctx.in_db(db, || ctx.replicate(c"DEL", &[&OwnedStr::new(name)]));
    }
}
