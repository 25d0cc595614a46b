//! What each node says about itself.

use std::collections::HashMap;

use anyhow::{Context, Result};
use cacheguard_ids::cluster::{SLOTS, slot_of};
use redis::{Value, cmd};

use crate::deployment::{Access, Deployment, Fields, FilterState, Guard, Node, Placement, parse};

pub const OLDEST_LOADS: usize = 5;

pub struct Survey {
    pub is_cluster: bool,
    pub nodes: Vec<NodeView>,
}

#[derive(Default)]
pub struct NodeView {
    pub address: String,
    /// Why the fields below are incomplete.
    pub failure: Option<String>,
    /// `None` if it did not answer.
    pub is_replica: Option<bool>,
    pub module_version: Option<u32>,
    /// `None` without a `maxmemory`.
    pub eviction_policy: Option<String>,
    pub totals: Stats,
    /// Only of a primary that serves keys.
    pub guards: Vec<GuardView>,
    pub loads: Vec<RunningLoad>,
}

pub struct GuardView {
    pub guard: Guard,
    pub stats: Stats,
    /// The worst of what this node should hold of the guard's filter.
    pub filter: Option<FilterState>,
}

impl GuardView {
    fn filter_on(&self, redis: &mut Deployment, node: usize) -> Option<FilterState> {
        let is_reported =
            |state: &FilterState| self.stats.sum(&[&format!("filter_{}", state.name())]) > 0;
        let reported = FilterState::ALL.into_iter().rfind(is_reported);
        match self.guard.placement(redis.is_cluster()) {
            Ok(Placement::Whole(key)) => reported.filter(|_| redis.owner(slot_of(&key)) == node),
            // The module reports only on parts that were used lately, so each one is asked.
            Ok(Placement::BySlot) => {
                let slots = (0..SLOTS).filter(|&slot| redis.owner(slot) == node);
                let parts: Vec<_> = slots.map(|slot| self.guard.slot_part(slot)).collect();
                let filters = redis.filters(parts.iter().map(Vec::as_slice));
                filters.map_or(reported, |filters| filters.iter().map(|it| it.state).max())
            }
            Ok(Placement::ByBucket) | Err(_) => reported,
        }
    }
}

/// The reply to `CACHE.STATS`.
#[derive(Default)]
pub struct Stats(HashMap<String, u64>);

impl Stats {
    /// An older module lacks some fields.
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    pub fn sum(&self, names: &[&str]) -> u64 {
        names.iter().filter_map(|name| self.get(name)).sum()
    }
}

pub struct RunningLoad {
    pub key: Vec<u8>,
    pub age_ms: u64,
    pub client: Vec<u8>,
    pub waiters: u64,
}

impl Survey {
    pub fn take(access: &Access) -> Result<Self> {
        let mut redis = Deployment::connect(access)?;
        redis.discover_replicas()?;
        // Side by side, so that dead nodes cost one timeout and not one each.
        let mut nodes: Vec<_> = std::thread::scope(|scope| {
            let looks = redis
                .nodes
                .iter_mut()
                .map(|node| scope.spawn(|| NodeView::of(node)));
            let looks: Vec<_> = looks.collect();
            looks
                .into_iter()
                .map(|look| look.join().expect("a look does not panic"))
                .collect()
        });
        for (index, node) in nodes.iter_mut().enumerate() {
            if !redis.serves_keys(index) {
                node.guards.clear();
            }
            for view in &mut node.guards {
                view.filter = view.filter_on(&mut redis, index);
            }
        }
        Ok(Self {
            is_cluster: redis.is_cluster(),
            nodes,
        })
    }

    pub fn primaries(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes.iter().filter(|node| node.serves_keys())
    }
}

impl NodeView {
    /// Is it a primary with keys to serve, and has it answered?
    pub fn serves_keys(&self) -> bool {
        !self.guards.is_empty()
    }

    pub fn guard(&self, pattern: &[u8]) -> Option<&GuardView> {
        self.guards
            .iter()
            .find(|view| view.guard.pattern == pattern)
    }

    fn of(node: &mut Node) -> Self {
        let mut view = Self {
            address: node.to_string(),
            ..Self::default()
        };
        view.failure = view.fill(node).err().map(|error| format!("{error:#}"));
        view
    }

    fn fill(&mut self, node: &mut Node) -> Result<()> {
        let greeting = node.greet()?;
        self.is_replica = Some(greeting.is_replica);
        self.module_version = greeting.module_version;
        let mut memory = node.info("memory")?;
        if memory.get("maxmemory").is_some_and(|bytes| bytes != "0") {
            self.eviction_policy = memory.remove("maxmemory_policy");
        }
        if greeting.module_version.is_none() {
            return Ok(());
        }
        self.totals = Stats(node.ask(&cmd("CACHE.STATS"))?);
        if !greeting.is_replica {
            self.guards = guard_views(node)?;
            self.loads = oldest_loads(node)?;
        }
        Ok(())
    }
}

fn guard_views(node: &mut Node) -> Result<Vec<GuardView>> {
    let guards = Guard::all_on(node)?;
    let mut pipeline = Vec::new();
    for guard in &guards {
        cmd("CACHE.STATS")
            .arg(&guard.pattern)
            .write_packed_command(&mut pipeline);
    }
    node.send(&pipeline)?;
    let view = |guard| {
        Ok(GuardView {
            guard,
            stats: Stats(parse(node.receive()?).with_context(|| node.to_string())?),
            filter: None,
        })
    };
    guards.into_iter().map(view).collect()
}

fn oldest_loads(node: &mut Node) -> Result<Vec<RunningLoad>> {
    node.send(
        &cmd("CACHE.LOADS")
            .arg("COUNT")
            .arg(OLDEST_LOADS)
            .get_packed_command(),
    )?;
    let loads: Vec<Fields> = match node.receive()? {
        // An older module, which is reported as that.
        Value::ServerError(error)
            if error
                .details()
                .is_some_and(|it| it.starts_with("unknown command")) =>
        {
            Vec::new()
        }
        reply => parse(reply).with_context(|| node.to_string())?,
    };
    let load = |mut fields: Fields| {
        Ok(RunningLoad {
            key: fields.take("key")?,
            age_ms: fields.take("age_ms")?,
            client: fields.take::<Option<_>>("client")?.unwrap_or_default(),
            waiters: fields.take("waiters")?,
        })
    };
    loads.into_iter().map(load).collect()
}
