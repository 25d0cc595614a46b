//! What happens when the timer fires.

use super::blocking::follow_up;
use super::site::KeySite;
use super::state::with_node;
use super::{cluster, persistence};
use crate::cache::calls;
use crate::cache::time::Millis;
use crate::redis::{Ctx, OwnedStr, server};
use crate::store::EntryKey;

/// Atomic slot migration takes keys away without telling their type, so in a cluster the keys that
/// someone waits for are looked at this often.
const PATROL_PERIOD: Millis = 200;

pub(super) fn tick(ctx: Ctx<'_>) {
    let (now, may_write) = (server::live_time(), !server::writes_are_paused());
    let keys = with_node(|node| {
        node.timer = None;
        let mut keys = node.engine.wake(may_write, now);
        if node.link.is_some() && node.next_patrol <= now {
            node.next_patrol = now + PATROL_PERIOD;
            if may_write {
                keys.extend(node.engine.awaited_keys());
            }
        }
        // A replica's keys are its primary's business.
        if node.is_replica { Vec::new() } else { keys }
    });
    for key in &keys {
        let name = OwnedStr::new(key.key().name);
        ctx.in_db(key.key().db, || {
            let mut site = KeySite::new(ctx, EntryKey::observe(ctx, &name));
            calls::revisit(&mut site, now);
            site.finish();
        });
    }
    follow_up();
    persistence::catch_up_aof_and_replicas(ctx);
    cluster::on_tick(ctx);
}
