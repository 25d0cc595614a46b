//! What a node keeps because it is in a cluster.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::cache::time::Millis;
use crate::cache::{ClientId, OwnedKey};
use crate::cluster::{ChangeId, Cluster, Failure, NodeId, PADDING};
use crate::redis::{Blocked, NodeName};

/// What a command replies once every primary has its change.
#[derive(Clone, Copy)]
pub enum Success {
    Ok,
    Count(i64),
}

pub type Outcome = (ClientId, Result<Success, Failure>);

pub struct Link {
    pub cluster: Cluster,
    started: Instant,
    /// The clients that wait for their changes.
    pub calls: BTreeMap<ChangeId, (ClientId, Blocked<Outcome>, Success)>,

    /// The nodes when `CLUSTER NODES` was last read, and when that was.
    pub roster: Vec<(NodeName, i32)>,
    pub read_at: Millis,
    /// When the nodes were last compared with those.
    pub checked_at: Option<Millis>,
    pub next_poll: Millis,

    /// Of the last message to each peer.
    sent_lengths: BTreeMap<NodeId, usize>,

    pub guards_changed: bool,
    /// The primaries and the seats that the engine was last told.
    pub share: (u64, Vec<u64>),
    /// Keys that were outdated when they arrived, and that the replicas are yet to drop.
    pub to_withdraw: Vec<OwnedKey>,
    /// Whether the eviction policy can take keys without an expiry, by how idle they are.
    pub evicts_idle_filters: bool,
}

impl Link {
    pub fn new(seed: u64) -> Self {
        Self {
            cluster: Cluster::new(seed),
            started: Instant::now(),
            calls: BTreeMap::new(),
            roster: Vec::new(),
            read_at: 0,
            checked_at: None,
            next_poll: 0,
            sent_lengths: BTreeMap::new(),
            guards_changed: true,
            share: (0, Vec::new()),
            to_withdraw: Vec::new(),
            evicts_idle_filters: false,
        }
    }

    /// The protocol's clock, which nobody can set back.
    pub fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    /// Redis leaves Nagle's algorithm on for the links that it opens, so a message waits until the
    /// one before is acknowledged. Linux takes segments of equal length for full ones, and then
    /// holds its acknowledgement back for 40 ms. So no two messages in a row have the same length.
    pub fn vary_length(&mut self, to: NodeId, message: &mut Vec<u8>) {
        let last = self.sent_lengths.entry(to).or_default();
        if *last == message.len() {
            message.insert(0, PADDING);
        }
        *last = message.len();
    }

    /// Whether this is a primary that may lack the cluster's guards, or its share of the seats.
    pub fn is_behind(&self) -> bool {
        self.cluster.is_primary()
            && !(self.cluster.is_caught_up() && self.cluster.has_divided_seats())
    }

    pub fn report(&self) -> [(&'static str, u64); 4] {
        let cluster = &self.cluster;
        [
            (
                "cluster_primaries",
                if cluster.is_primary() {
                    cluster.primaries()
                } else {
                    0
                },
            ),
            ("cluster_behind", self.is_behind().into()),
            (
                "cluster_silent",
                cluster.silent_peers(self.now()).count() as u64,
            ),
            ("cluster_ignored", cluster.ignored_messages()),
        ]
    }
}
