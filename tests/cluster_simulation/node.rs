//! One server: the protocol, and a stand-in for the engine that it steers.

use std::collections::BTreeMap;

use cacheguard::cluster::{
    Cluster, Group, GuardOptions, Limit, Local, Millis, NodeId, Output, Records, Usage,
};

/// No load runs longer.
pub const LONGEST_LOAD: Millis = 1000;

/// A rule that the host or the bus breaks on purpose, to show that the checks would notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    LoadsAreHiddenFromLenders,
    AllowancesNeverFall,
    TagsAreNotForgotten,
    MissedStampsAreDropped,
    ComparisonsChangeNoGuard,
    UnreachableOwnersAreLeftOut,
    TimerStops,
}

/// What reaches snapshots and replicas.
#[derive(Clone, Default)]
pub struct Data {
    pub guards: BTreeMap<Vec<u8>, GuardOptions>,
    pub records: Records,
    /// When a tag or a pattern was last invalidated, and when all tags were.
    pub invalidated: BTreeMap<Vec<u8>, Millis>,
    pub tags_forgotten: Millis,
}

pub struct Node {
    pub cluster: Cluster,
    pub engine: Engine,
}

#[derive(Default)]
pub struct Engine {
    pub data: Data,
    /// When each running load ends, and its guard's pattern.
    pub loads: Vec<(Millis, &'static [u8])>,
    allowances: BTreeMap<Vec<u8>, u64>,
    shortages: BTreeMap<&'static [u8], u64>,
    sabotage: Option<Sabotage>,
}

pub fn id_of(index: usize) -> NodeId {
    NodeId(format!("{index:040}").into_bytes().try_into().unwrap())
}

pub fn index_of(id: NodeId) -> usize {
    id.to_string().parse().unwrap()
}

pub fn options(name: &str, value: u64) -> GuardOptions {
    vec![(name.into(), value.to_string().into())]
}

impl Engine {
    pub fn option(&self, pattern: &[u8], name: &str) -> Option<u64> {
        let (_, value) = self
            .data
            .guards
            .get(pattern)?
            .iter()
            .find(|it| it.0 == name)?;
        String::from_utf8_lossy(value).parse().ok()
    }

    pub fn running(&self, pattern: &[u8]) -> u64 {
        let counts = |load: &&(_, &[u8])| pattern == b"*" || load.1 == pattern;
        self.loads.iter().filter(counts).count() as u64
    }

    pub fn allowance(&self, pattern: &[u8]) -> u64 {
        self.allowances.get(pattern).copied().unwrap_or(u64::MAX)
    }

    pub fn try_load(&mut self, pattern: &'static [u8], until: Millis) -> bool {
        let mut scopes = [pattern, b"*"].into_iter();
        match scopes.find(|scope| self.running(scope) >= self.allowance(scope)) {
            Some(full) => *self.shortages.entry(full).or_default() += 1,
            None => {
                self.loads.push((until, pattern));
                return true;
            }
        }
        false
    }
}

impl Local for Engine {
    fn guards(&self) -> Vec<(Vec<u8>, GuardOptions)> {
        self.data.guards.clone().into_iter().collect()
    }

    fn usage(&self, pattern: &[u8]) -> Usage {
        let hidden = self.sabotage == Some(Sabotage::LoadsAreHiddenFromLenders);
        Usage {
            running: if hidden { 0 } else { self.running(pattern) },
            shortages: self.shortages.get(pattern).copied().unwrap_or(0),
            awaited: false,
        }
    }
}

impl Node {
    pub fn start(data: Data, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut node = Self {
            cluster: Cluster::new(seed),
            engine: Engine {
                sabotage,
                ..Engine::default()
            },
        };
        node.load(data);
        node
    }

    pub fn load(&mut self, data: Data) {
        self.cluster.replace_records(data.records.clone());
        self.engine.data = data;
        self.tell_limits();
    }

    fn tell_limits(&mut self) {
        let limit = |pattern: &Vec<u8>| {
            let seats = self.engine.option(pattern, "maxloads")?;
            Some(Limit {
                pattern: pattern.clone(),
                seats,
            })
        };
        let limits = self.engine.data.guards.keys().filter_map(limit).collect();
        self.cluster.set_limits(limits, LONGEST_LOAD);
    }

    /// Carries out what concerns this node, and returns the messages and the replies.
    pub fn advance(&mut self, now: Millis) -> Vec<Output> {
        let mut outward = Vec::new();
        loop {
            let outputs = self.cluster.advance(&self.engine, now);
            if outputs.is_empty() {
                break;
            }
            outward.extend(outputs.into_iter().filter_map(|it| self.carry_out(it, now)));
        }
        let sticky = self.engine.sabotage == Some(Sabotage::AllowancesNeverFall);
        let before = std::mem::take(&mut self.engine.allowances);
        for (pattern, seats) in self.cluster.allowances() {
            let kept = before.get(pattern).filter(|_| sticky).copied();
            self.engine
                .allowances
                .insert(pattern.into(), seats.max(kept.unwrap_or(0)));
        }
        outward
    }

    fn carry_out(&mut self, output: Output, now: Millis) -> Option<Output> {
        let breaks = |rule| self.engine.sabotage == Some(rule);
        let data = &mut self.engine.data;
        match output {
            Output::SetGuard {
                by_command: false, ..
            } if breaks(Sabotage::ComparisonsChangeNoGuard) => {}
            Output::SetGuard {
                pattern, options, ..
            } => {
                match options {
                    Some(options) => data.guards.insert(pattern, options),
                    None => data.guards.remove(&pattern),
                };
                self.tell_limits();
            }
            Output::Invalidate(_)
                if breaks(Sabotage::MissedStampsAreDropped) && !self.cluster.is_caught_up() => {}
            Output::Invalidate(invalidation) => {
                data.invalidated.insert(name_of(&invalidation.group), now);
            }
            Output::ForgetTags if breaks(Sabotage::TagsAreNotForgotten) => {}
            Output::ForgetTags => data.tags_forgotten = now,
            Output::Keep(news) => {
                // By way of a replica, so that what is saved is only what was put out.
                let mut replica = Cluster::new(0);
                replica.replace_records(std::mem::take(&mut data.records));
                replica.keep(Records::from_bytes(&news.to_bytes()).unwrap());
                data.records = replica.records().clone();
            }
            Output::Send(..) | Output::Done(..) => return Some(output),
        }
        None
    }
}

pub fn name_of(group: &Group) -> Vec<u8> {
    match group {
        Group::Tags(tags) => tags.concat(),
        Group::Pattern(pattern) => pattern.clone(),
        Group::Tagged => b"TAGGED".into(),
    }
}
