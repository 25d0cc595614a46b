//! Where the guards come from when a node starts or resyncs, and how they get back to disk.

use super::plain_get::change_guards;
use super::state::{inspect, with_node};
use crate::cache::guard::{GuardChange, GuardError};
use crate::redis::{Ctx, Level, log, server};
use crate::store::{Saved, guards};

const RETRY_WHILE_PAUSED: u64 = 20;

fn complain(result: Result<(), GuardError>) {
    if let Err(cause) = result {
        log(Level::Warning, format_args!("a guard is left out: {cause}"));
    }
}

pub(super) fn state_to_save() -> Saved {
    with_node(|node| Saved {
        guards: node.engine.guards().definitions().cloned().collect(),
        groups: node.engine.invalidated_groups(),
        records: (node
            .link
            .as_ref()
            .map(|link| link.cluster.records().clone()))
        .unwrap_or_default(),
    })
}

fn take_over(saved: Saved) {
    with_node(|node| {
        node.link
            .as_mut()
            .map(|link| link.cluster.replace_records(saved.records))
    });
    complain(change_guards(|engine, now| {
        engine.replace_groups(&saved.groups);
        engine.replace_guards(saved.guards, now)
    }));
}

/// For the guards among the load arguments.
pub fn declare_guards(changes: Vec<GuardChange>) {
    with_node(|node| node.declared = changes);
    apply_declared();
}

/// A cluster's replica looks like a primary until it has loaded its data and found its own.
fn follows_nobody(ctx: Ctx<'_>) -> bool {
    ctx.is_primary() && !ctx.is_replica_in_cluster()
}

fn apply_declared() {
    for change in with_node(|node| node.declared.clone()) {
        complain(change_guards(|engine, now| {
            engine.change_guard(&change, now).map(drop)
        }));
    }
}

pub(super) fn loading_starts(from_aof: bool) {
    // An AOF goes on to change its guards by commands, so there they cannot wait for the end.
    with_node(|node| (node.is_loading, node.incoming) = (true, (!from_aof).then(Saved::default)));
    if from_aof {
        take_over(Saved::default());
    }
}

pub(super) fn state_loaded(saved: Saved) {
    let unstaged = with_node(|node| match &mut node.incoming {
        Some(incoming) => {
            *incoming = saved;
            None
        }
        None => Some(saved),
    });
    unstaged.into_iter().for_each(take_over);
}

pub(super) fn loading_ended(ctx: Ctx<'_>, succeeded: bool) {
    let incoming = with_node(|node| {
        node.is_loading = false;
        node.incoming.take()
    });
    if succeeded {
        incoming.into_iter().for_each(take_over);
        if follows_nobody(ctx) {
            apply_declared();
        }
    }
}

/// A rewrite without the RDB preamble drops all but the keys, so the rest goes into the AOF's new tail.
pub(super) fn forked(ctx: Ctx<'_>) {
    if ctx.has_aof() && server::info(c"persistence", c"aof_rewrite_in_progress") == Some(1) {
        with_node(|node| {
            node.aof_lacks_state = true;
            node.wake_by(0);
        });
    }
}

/// Called later, since nothing may be replicated while a module loads or the server forks.
pub(super) fn catch_up_aof_and_replicas(ctx: Ctx<'_>) {
    if with_node(|node| !node.aof_lacks_state && node.declared.is_empty()) {
        return;
    }
    if server::writes_are_paused() {
        return with_node(|node| node.wake_by(server::live_time() + RETRY_WHILE_PAUSED));
    }
    // The AOF and a replica that resumes its stream have not seen the load arguments.
    let declared = with_node(|node| std::mem::take(&mut node.declared));
    for change in declared.iter().filter(|_| follows_nobody(ctx)) {
        let guard = inspect(|engine| {
            Some(
                engine
                    .guards()
                    .named(change.pattern.text())
                    .ok()?
                    .definition
                    .clone(),
            )
        });
        guard.iter().for_each(|guard| guards::replicate(ctx, guard));
    }
    if with_node(|node| std::mem::take(&mut node.aof_lacks_state)) {
        state_to_save().append_to_aof(ctx);
    }
}
