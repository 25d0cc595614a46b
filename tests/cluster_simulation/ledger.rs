//! What was asked and answered, and the checks that follow from it.

use std::collections::{BTreeMap, VecDeque};

use cacheguard::cluster::{Change, ChangeId, Group, Millis, TIMEOUT};

use crate::node::{LONGEST_LOAD, name_of};
use crate::world::{STEP, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    OneSetOfGuards,
    GroupsGoEverywhere,
    OneLoadLimit,
    EveryChangeEnds,
    NoSeatIsLost,
}

struct Call {
    change: Change,
    node: usize,
    began: Millis,
    /// When it replied `OK`. A call that failed may take effect at any time.
    confirmed: Option<Millis>,
}

/// Loads that were granted under an earlier state can run for this long.
const MEMORY: Millis = 2 * LONGEST_LOAD;

#[derive(Default)]
pub struct Ledger {
    calls: Vec<Call>,
    open: BTreeMap<ChangeId, usize>,
    /// For each pattern, the highest limit that any node had at each recent step.
    limits: BTreeMap<&'static [u8], VecDeque<u64>>,
    /// Until when each node may have one seat beyond the limit.
    newcomers: BTreeMap<usize, Millis>,
    arriving: Vec<usize>,
    pub confirmed: usize,
    pub failed: usize,
}

pub const PATTERNS: [&[u8]; 2] = [b"*", b"p:*"];
pub const OPTIONS: [&str; 2] = ["maxloads", "ttl"];

/// What `change` makes of one option, if it touches it.
fn outcome(change: &Change, of: &[u8], name: &str) -> Option<Option<u64>> {
    match change {
        Change::Unguard(pattern) if pattern == of => Some(None),
        Change::Guard {
            pattern,
            reset,
            options,
        } if pattern == of => {
            let value = options.iter().find(|it| it.0 == name);
            let value = value.map(|it| String::from_utf8_lossy(&it.1).parse().unwrap());
            (*reset || value.is_some()).then_some(value)
        }
        _ => None,
    }
}

impl Ledger {
    pub fn submit(&mut self, world: &mut World, node: usize, change: Change) {
        let id = world.submit(node, change.clone());
        self.open.insert(id, self.calls.len());
        self.calls.push(Call {
            change,
            node,
            began: world.now,
            confirmed: None,
        });
    }

    /// Calls end with their node.
    pub fn stopped(&mut self, node: usize) {
        self.open
            .retain(|_, &mut call| self.calls[call].node != node);
    }

    /// After each step.
    pub fn follow(&mut self, world: &mut World) -> Result<(), Promise> {
        for (id, reply) in std::mem::take(&mut world.replies) {
            if let Some(call) = self.open.remove(&id) {
                self.calls[call].confirmed = reply.is_ok().then_some(world.now);
                *if reply.is_ok() {
                    &mut self.confirmed
                } else {
                    &mut self.failed
                } += 1;
            }
        }
        if self
            .open
            .values()
            .any(|&call| self.calls[call].began + TIMEOUT + STEP < world.now)
        {
            return Err(Promise::EveryChangeEnds);
        }
        for (index, node) in world.nodes.iter().enumerate() {
            if !node.cluster.is_caught_up() && !self.arriving.contains(&index) {
                self.arriving.push(index);
            }
        }
        self.arriving.retain(|&index| {
            self.newcomers.insert(index, world.now + MEMORY);
            let cluster = &world.nodes[index].cluster;
            !(cluster.is_caught_up() && cluster.has_divided_seats())
        });
        for pattern in PATTERNS {
            let limit = |index: usize| world.nodes[index].engine.option(pattern, "maxloads");
            let highest = world
                .topology
                .serving()
                .map(|it| limit(it).unwrap_or(u64::MAX))
                .max();
            let recent = self.limits.entry(pattern).or_default();
            recent.push_front(highest.unwrap_or(0));
            recent.truncate((MEMORY / STEP) as usize);
        }
        Ok(())
    }

    /// After a load was granted.
    pub fn check_loads(&self, world: &World, pattern: &[u8]) -> Result<(), Promise> {
        let is_new = |index: &usize| self.newcomers.get(index) > Some(&world.now);
        let extra = world.topology.serving().filter(is_new).count() as u64;
        for scope in [pattern, b"*"] {
            let running = |index: usize| world.nodes[index].engine.running(scope);
            let limit = self.limits[scope].iter().max().unwrap();
            if world.topology.serving().map(running).sum::<u64>() > limit.saturating_add(extra) {
                return Err(Promise::OneLoadLimit);
            }
        }
        Ok(())
    }

    /// Whatever replied `OK` holds on each primary that serves keys and has caught up.
    pub fn check_changes(&self, world: &World) -> Result<(), Promise> {
        for index in world.topology.serving() {
            let (node, role) = (&world.nodes[index], world.topology.roles[index]);
            // A server that is parted from the rest stops serving before they go on without it.
            let is_left_out = !role.has_slots && role.away_since.is_some();
            if !node.cluster.is_caught_up() || is_left_out {
                continue;
            }
            let data = &node.engine.data;
            for call in self.calls.iter().filter(|call| call.confirmed.is_some()) {
                if let Change::Invalidate(it) = &call.change {
                    let own = data.invalidated.get(&name_of(&it.group)).copied();
                    let all = matches!(it.group, Group::Tags(_)).then_some(data.tags_forgotten);
                    if own.max(all) < Some(call.began) {
                        return Err(Promise::GroupsGoEverywhere);
                    }
                }
            }
            for (pattern, name) in PATTERNS
                .into_iter()
                .flat_map(|it| OPTIONS.map(|name| (it, name)))
            {
                if !self.may_be(pattern, name, node.engine.option(pattern, name)) {
                    return Err(Promise::OneSetOfGuards);
                }
            }
        }
        Ok(())
    }

    /// Whether some call set this value that had not ended when the last confirmed one began.
    fn may_be(&self, pattern: &[u8], name: &str, value: Option<u64>) -> bool {
        let calls = self.calls.iter();
        let mut writes =
            calls.filter_map(|call| Some((call, outcome(&call.change, pattern, name)?)));
        let confirmed = writes.clone().filter(|(call, _)| call.confirmed.is_some());
        let Some(last) = confirmed.map(|(call, _)| call.began).max() else {
            return true;
        };
        writes.any(|(call, set)| set == value && call.confirmed.is_none_or(|ended| ended >= last))
    }
}

/// Once the bus has been calm and the nodes idle for a while.
pub fn check_rest(world: &World) -> Result<(), Promise> {
    let nodes: Vec<_> = world
        .topology
        .serving()
        .map(|it| &world.nodes[it])
        .collect();
    let first = &nodes[0].engine;
    if nodes
        .iter()
        .any(|it| !it.cluster.is_caught_up() || it.engine.data.guards != first.data.guards)
    {
        return Err(Promise::OneSetOfGuards);
    }
    for pattern in PATTERNS {
        if let Some(limit) = first.option(pattern, "maxloads") {
            let seats = nodes.iter().map(|node| node.engine.allowance(pattern));
            if seats.clone().sum::<u64>() != limit || seats.min() < Some(limit / nodes.len() as u64)
            {
                return Err(Promise::NoSeatIsLost);
            }
        }
    }
    Ok(())
}
