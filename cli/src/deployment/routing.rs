//! Finds the nodes, and takes each command to the one that has its key.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cacheguard_ids::cluster::SLOTS;
use redis::{Cmd, Value, cmd};

use super::access::Access;
use super::node::{Endpoint, Fields, Node, parse};

/// A command that is redirected this often is going round in circles.
const MAX_REDIRECTS: u32 = 20;

pub struct Deployment {
    /// Outside a cluster, the first is the primary.
    pub nodes: Vec<Node>,
    /// For each slot an index into `nodes`; empty outside a cluster.
    owners: Vec<usize>,
}

/// A command, and the slot of its key.
type Routed = (u16, Cmd);

impl Deployment {
    pub fn connect(access: &Access) -> Result<Self> {
        let mut node = Node::new(access.entry_point()?);
        let greeting = node.greet()?;
        match greeting.mode.as_str() {
            "cluster" => return Self::discover_cluster(node),
            "sentinel" => bail!(
                "{node} is a Sentinel: give its URL to --sentinel, and the primary's name to --redis, as in redis://mymaster"
            ),
            _ if greeting.is_replica => {
                let info = node.info("replication")?;
                let (host, port) = (info.get("master_host").zip(info.get("master_port")))
                    .with_context(|| format!("{node} is changing its role; try again"))?;
                node = Node::new(node.endpoint.sibling(host, port.parse()?));
            }
            _ => {}
        }
        Ok(Self {
            nodes: vec![node],
            owners: Vec::new(),
        })
    }

    fn discover_cluster(mut entry: Node) -> Result<Self> {
        let shards: Vec<Fields> = entry.ask(cmd("CLUSTER").arg("SHARDS"))?;
        let entry = entry.endpoint;
        let mut cluster = Self {
            nodes: Vec::new(),
            owners: vec![0; SLOTS.into()],
        };
        for mut shard in shards {
            let mut primary = None;
            for mut node in shard.take::<Vec<Fields>>("nodes")? {
                let host: Option<String> = node.take("endpoint")?;
                let port = node.take(if entry.uses_tls() { "tls-port" } else { "port" })?;
                let index = cluster.index_of(entry.sibling(&host.unwrap_or_default(), port));
                // A primary that failed stays in its shard beside its successor.
                let has_failed = node.take::<String>("health")?.starts_with("fail");
                if node.take::<String>("role")? == "master" && (primary.is_none() || !has_failed) {
                    primary = Some(index);
                }
            }
            for (first, last) in shard.take::<Vec<(usize, usize)>>("slots")? {
                let slots = cluster.owners.get_mut(first..=last);
                slots
                    .context("the cluster has unknown slots")?
                    .fill(primary.unwrap_or(0));
            }
        }
        ensure!(!cluster.nodes.is_empty(), "the cluster has no nodes");
        Ok(cluster)
    }

    fn index_of(&mut self, endpoint: Endpoint) -> usize {
        let known = self.nodes.iter().position(|node| node.is_at(&endpoint));
        known.unwrap_or_else(|| {
            self.nodes.push(Node::new(endpoint));
            self.nodes.len() - 1
        })
    }

    pub fn is_cluster(&self) -> bool {
        !self.owners.is_empty()
    }

    /// An index into `nodes`.
    pub fn owner(&self, slot: u16) -> usize {
        self.owners.get(usize::from(slot)).copied().unwrap_or(0)
    }

    pub fn serves_keys(&self, node: usize) -> bool {
        self.owner(0) == node || self.owners.contains(&node)
    }

    /// Adds a lone primary's replicas to `nodes`. A cluster's are there from the start.
    pub fn discover_replicas(&mut self) -> Result<()> {
        if self.is_cluster() {
            return Ok(());
        }
        let info = self.nodes[0].info("replication")?;
        for replica in (0..).map_while(|number| info.get(&format!("slave{number}"))) {
            let field = |name| replica.split(',').find_map(|it| it.strip_prefix(name));
            if let (Some(host), Some(port)) = (field("ip="), field("port=")) {
                self.index_of(self.nodes[0].endpoint.sibling(host, port.parse()?));
            }
        }
        Ok(())
    }

    /// Runs each command where its key is, in one pipeline for each node, and follows redirects.
    pub(super) fn run(&mut self, commands: &[Routed]) -> Result<Vec<Value>> {
        let mut replies = vec![Value::Nil; commands.len()];
        let first_try = |(command, (slot, _)): (usize, &Routed)| Attempt {
            command,
            node: self.owner(*slot),
            asking: false,
        };
        let mut attempts: Vec<_> = commands.iter().enumerate().map(first_try).collect();
        for redirects in 0..MAX_REDIRECTS {
            if attempts.is_empty() {
                return Ok(replies);
            }
            // While a slot changes hands, two nodes may point at each other for a moment.
            std::thread::sleep(Duration::from_millis(10) * redirects.saturating_sub(2));
            self.send(commands, &attempts)?;
            for attempt in std::mem::take(&mut attempts) {
                let node = &mut self.nodes[attempt.node];
                if attempt.asking {
                    parse::<()>(node.receive()?)?;
                }
                let reply = node.receive()?;
                match self.redirected(attempt, &reply, commands[attempt.command].0) {
                    Some(next) => attempts.push(next),
                    None => replies[attempt.command] = reply,
                }
            }
        }
        bail!("the cluster's nodes do not agree on who owns a slot")
    }

    fn send(&mut self, commands: &[Routed], attempts: &[Attempt]) -> Result<()> {
        let mut pipelines = vec![Vec::new(); self.nodes.len()];
        for attempt in attempts {
            let pipeline = &mut pipelines[attempt.node];
            if attempt.asking {
                cmd("ASKING").write_packed_command(pipeline);
            }
            commands[attempt.command].1.write_packed_command(pipeline);
        }
        let mut busy = (self.nodes.iter_mut().zip(pipelines)).filter(|(_, it)| !it.is_empty());
        busy.try_for_each(|(node, pipeline)| node.send(&pipeline))
    }

    fn redirected(&mut self, attempt: Attempt, reply: &Value, slot: u16) -> Option<Attempt> {
        let Value::ServerError(error) = reply else {
            return None;
        };
        let asking = match error.code() {
            "ASK" => true,
            "MOVED" => false,
            _ => return None,
        };
        let (host, port) = error.details()?.split_once(' ')?.1.rsplit_once(':')?;
        let node = self.index_of(
            self.nodes[attempt.node]
                .endpoint
                .sibling(host, port.parse().ok()?),
        );
        if !asking {
            *self.owners.get_mut(usize::from(slot))? = node;
        }
        Some(Attempt {
            node,
            asking,
            ..attempt
        })
    }
}

#[derive(Clone, Copy)]
struct Attempt {
    command: usize,
    node: usize,
    /// The slot is moving to that node, and the key is there already.
    asking: bool,
}
