//! Feeding the protocol what happens, and passing on what it puts out.

use super::{effects, keys};
use crate::cache::Engine;
use crate::cache::time::Millis;
use crate::cluster::{
    ChangeId, Failure, GuardOptions, Limit, Local, NodeId, Output, Records, Usage, parse_nodes,
};
use crate::node::blocking::follow_up;
use crate::node::link::Link;
use crate::node::state::{with_link, with_node};
use crate::redis::{Ctx, NodeName, OwnedStr, server};
use crate::store::records;

/// The server has no event for a change among its nodes, so they are looked at this often.
const POLL_PERIOD: Millis = 100;
/// Slots and late pings show only in `CLUSTER NODES`, which takes longer.
const READ_PERIOD: Millis = 1000;

impl Local for Engine {
    fn guards(&self) -> Vec<(Vec<u8>, GuardOptions)> {
        let definitions = Engine::guards(self).definitions();
        definitions
            .map(|it| {
                (
                    it.pattern.text().into(),
                    it.options.named_values().collect(),
                )
            })
            .collect()
    }

    fn usage(&self, pattern: &[u8]) -> Usage {
        let (running, shortages, awaited) = self.demand(pattern).unwrap_or_default();
        Usage {
            running,
            shortages,
            awaited,
        }
    }
}

/// A module that has called this must not fail to load: the server keeps its receiver.
pub fn start(ctx: Ctx<'_>) {
    if ctx.is_clustered() {
        ctx.listen_on_bus(on_message);
        with_node(|node| node.wake_by(0));
    }
}

fn on_message(ctx: Ctx<'_>, from: NodeName, message: &[u8]) {
    // The server also reads the bus while it loads its data, and in the middle of a long script.
    let is_free = !ctx.is_interrupting();
    let is_due = with_link(|link, _| link.checked_at != Some(link.now()));
    if is_free && is_due == Some(true) {
        look_at_nodes(ctx);
    }
    let paused = !is_free || !may_replicate();
    with_link(|link, _| {
        link.cluster.set_paused(paused);
        link.cluster.receive(NodeId(from), message);
    });
    advance(ctx, paused);
}

pub fn on_tick(ctx: Ctx<'_>) {
    let take_poll = |link: &mut Link, _: &mut Engine| {
        let is_due = link.next_poll <= link.now();
        if is_due {
            link.next_poll = link.now() + POLL_PERIOD;
        }
        is_due
    };
    let Some(polls) = with_link(take_poll) else {
        return;
    };
    if polls {
        look_at_nodes(ctx);
    }
    let paused = !may_replicate();
    if !paused {
        keys::send_withdrawals(ctx);
    }
    if polls && !paused {
        keys::keep_parts_warm(ctx);
    }
    advance(ctx, paused);
}

fn may_replicate() -> bool {
    !server::writes_are_paused() && with_node(|node| !node.is_replica && !node.is_loading)
}

pub(super) fn look_at_nodes(ctx: Ctx<'_>) {
    let roster = ctx.cluster_roster();
    let is_outdated = with_link(|link, _| {
        let now = link.now();
        link.checked_at = Some(now);
        let expects_slots = link
            .cluster
            .view()
            .is_none_or(|view| view.is_primary && !view.has_slots);
        let period = if expects_slots || link.is_behind() {
            POLL_PERIOD
        } else {
            READ_PERIOD
        };
        roster != link.roster || link.read_at + period <= now
    });
    if is_outdated != Some(true) {
        return;
    }
    let time_of_day = server::live_time();
    let parse = |text: &[u8]| parse_nodes(&String::from_utf8_lossy(text), time_of_day);
    if let Some(Some((view, slots))) = ctx.call_on_key(c"cluster", &OwnedStr::new(b"nodes"), parse)
    {
        with_link(|link, engine| {
            (link.roster, link.read_at) = (roster, link.now());
            link.cluster.observe(view, link.read_at);
            engine.set_slots(slots, time_of_day);
        });
    }
}

/// Returns the changes that have ended with no client blocked on them.
pub(super) fn advance(ctx: Ctx<'_>, paused: bool) -> Vec<(ChangeId, Result<(), Failure>)> {
    let mut unclaimed = Vec::new();
    while let Some(outputs) =
        with_link(|link, engine| step(link, engine, paused)).filter(|it| !it.is_empty())
    {
        for output in outputs {
            match output {
                Output::Send(to, mut message) => {
                    with_link(|link, _| link.vary_length(to, &mut message));
                    ctx.send_on_bus(&to.0, &message);
                }
                Output::SetGuard {
                    pattern,
                    options,
                    by_command,
                } => effects::set_guard(ctx, &pattern, options, by_command),
                Output::Invalidate(invalidation) => effects::invalidate(ctx, invalidation),
                Output::ForgetTags => effects::forget_tags(ctx),
                Output::Keep(news) => records::replicate(ctx, &news),
                Output::Done(id, result) => {
                    match with_link(|link, _| link.calls.remove(&id)).flatten() {
                        Some((client, blocked, success)) => {
                            blocked.unblock(Some((client, result.map(|()| success))))
                        }
                        None => unclaimed.push((id, result)),
                    }
                }
            }
        }
    }
    follow_up();
    let delay = with_link(|link, _| {
        let due = link
            .cluster
            .next_due()
            .unwrap_or(Millis::MAX)
            .min(link.next_poll);
        due.saturating_sub(link.now())
    });
    with_node(|node| node.wake_by(server::live_time() + delay.unwrap_or(0)));
    unclaimed
}

/// The engine gives up seats here, before the message that hands them on is sent.
fn step(link: &mut Link, engine: &mut Engine, paused: bool) -> Vec<Output> {
    let guards_changed = std::mem::take(&mut link.guards_changed);
    if guards_changed {
        let guards = || Engine::guards(engine).iter();
        let limits = guards()
            .filter(|guard| guard.settings.max_loads > 0)
            .map(|guard| Limit {
                pattern: guard.definition.pattern.text().into(),
                seats: guard.settings.max_loads,
            });
        let longest_load = guards()
            .map(|it| it.settings.lease + it.settings.grace)
            .max();
        link.cluster
            .set_limits(limits.collect(), longest_load.unwrap_or(0));
    }
    link.cluster.set_paused(paused);
    let outputs = link.cluster.advance(engine, link.now());
    let seats = link.cluster.allowances().map(|(_, seats)| seats);
    let share = (link.cluster.primaries(), seats.collect());
    if guards_changed || share != link.share {
        engine.set_share(link.cluster.allowances(), share.0, server::live_time());
        link.share = share;
    }
    engine.set_behind(!link.cluster.is_caught_up());
    outputs
}

/// For records that come from this node's primary or its AOF.
pub fn keep_records(records: Records) {
    with_link(|link, _| link.cluster.keep(records));
}
