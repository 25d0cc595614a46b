//! Events that void tokens, end waits or cast doubt on filters.

use super::blocking::with_engine;
use super::persistence;
use super::state::with_node;
use crate::cache::entry::ARRIVED;
use crate::cache::{Eviction, Held, Key, Memory};
use crate::redis::{Ctx, ServerEvent, Str, server};
use crate::store::EntryKey;

pub(super) fn on_server_event(ctx: Ctx<'_>, event: ServerEvent) {
    let now = server::live_time();
    match event {
        ServerEvent::ClientGone(client) => with_engine(|engine| engine.client_gone(client, now)),
        ServerEvent::FlushStarts(only) => {
            with_engine(|engine| engine.forget_keys(|db| only.is_none_or(|only| db == only), now));
        }
        ServerEvent::Swapped(dbs) => with_engine(|engine| engine.swap_databases(dbs, now)),
        ServerEvent::RoleChanged { is_primary } => {
            with_node(|node| {
                node.is_replica = !is_primary;
                if let Some(link) = &mut node.link {
                    link.next_poll = 0;
                    node.wake_by(0);
                }
            });
            with_engine(|engine| match is_primary {
                true => engine.take_charge(now),
                false => engine.forget_keys(|_| true, now),
            });
        }
        ServerEvent::LoadingStarts { from_aof } => persistence::loading_starts(from_aof),
        ServerEvent::LoadingEnded => {
            with_engine(|engine| engine.take_charge(now));
            persistence::loading_ended(ctx, true);
        }
        ServerEvent::LoadingFailed => persistence::loading_ended(ctx, false),
        ServerEvent::Forked => persistence::forked(ctx),
        ServerEvent::Cron => {
            // Not while the module loads: the server crashes if it gives up a load that has set a timer.
            if !with_node(|node| std::mem::replace(&mut node.has_started, true)) {
                persistence::catch_up_aof_and_replicas(ctx);
                super::cluster::start(ctx);
            }
        }
        ServerEvent::ConfigChanged => read_config(),
    }
}

/// Through `INFO`, so only at the start and when the configuration changes.
pub(super) fn read_config() {
    let policy: String = server::info(c"memory", c"maxmemory_policy").unwrap_or_default();
    let memory = Memory {
        limit: server::info(c"memory", c"maxmemory").filter(|&bytes| bytes > 0),
        eviction: match policy.rsplit('-').next() {
            Some("lru" | "lfu" | "lrm") => Eviction::LeastUsed,
            Some("ttl") => Eviction::SoonestToExpire,
            Some("random") => Eviction::Random,
            _ => Eviction::Never,
        },
    };
    with_node(|node| {
        node.took_writes_at = 0;
        if let Some(link) = &mut node.link {
            link.evicts_idle_filters = policy.starts_with("allkeys-l");
        }
    });
    with_engine(|engine| engine.set_memory(memory, server::live_time()));
}

#[inline]
pub(super) fn on_key_event(ctx: Ctx<'_>, event: &[u8], name: &Str) {
    if !matches!(event, b"restore" | b"persist") {
        return;
    }
    let mut entry = EntryKey::observe(ctx, name);
    if !matches!(entry.held(), Held::Entry(_)) {
        return;
    }
    // In an AOF, a dump is read while the server is loading, as if it were part of a snapshot.
    if event == b"restore" {
        entry.set_stamp(ARRIVED);
    }
    // Without an expiry, the entry would stay for ever after its life. An AOF has that visit's result.
    if entry.expiry().is_none() && !ctx.takes_data_as_given() {
        let (db, name) = (ctx.db(), name.bytes());
        with_engine(|engine| engine.revisit_soon(Key { db, name }));
    }
}
