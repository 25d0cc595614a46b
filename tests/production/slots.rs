//! Moving a cluster's slots.

use crate::support::*;

pub fn id_of(node: &Server) -> String {
    node.client().run("CLUSTER MYID").text()
}

/// One slot on its way from its owner to the next node.
pub struct Move<'a> {
    cluster: &'a Cluster,
    slot: i64,
    pub source: &'a Server,
    pub target: &'a Server,
}

impl<'a> Move<'a> {
    pub fn of(cluster: &'a Cluster, key: &str) -> Self {
        let source = cluster.owner(key);
        let nodes = cluster.nodes.iter().cycle();
        let target = nodes
            .skip_while(|node| node.port() != source.port())
            .nth(1)
            .unwrap();
        let slot = source.client().run(("CLUSTER KEYSLOT", key)).int();
        Self {
            cluster,
            slot,
            source,
            target,
        }
    }

    pub fn back(&self) -> Self {
        Self {
            source: self.target,
            target: self.source,
            ..*self
        }
    }

    fn set_slot(&self, node: &Server, state: &str, other: &Server) {
        node.client()
            .run(("CLUSTER SETSLOT", self.slot, state, id_of(other)))
            .ok();
    }

    pub fn begin(&self) {
        self.set_slot(self.target, "IMPORTING", self.source);
        self.set_slot(self.source, "MIGRATING", self.target);
    }

    pub fn migrate(&self, keys: &[String]) {
        let call = (
            "MIGRATE 127.0.0.1",
            self.target.port(),
            "",
            0,
            30_000,
            "KEYS",
            keys,
        );
        let reply = self.source.client().run(call);
        assert!(!reply.is_error(), "{reply:?}");
    }

    /// Moves the keys that are left, a few at a time, and hands the slot over.
    pub fn complete(&self) {
        let mut source = self.source.client();
        loop {
            let keys: Vec<String> = source.run(("CLUSTER GETKEYSINSLOT", self.slot, 4)).parse();
            if keys.is_empty() {
                break;
            }
            self.migrate(&keys);
        }
        self.set_slot(self.target, "NODE", self.target);
        self.set_slot(self.source, "NODE", self.target);
        self.await_agreement();
    }

    pub fn key_by_key(&self) {
        self.begin();
        self.complete();
    }

    pub fn atomically(&self) {
        let (slot, mut source) = (self.slot, self.source.client());
        let reply = if source.knows("cluster|migrateslots") {
            source.run((
                "CLUSTER MIGRATESLOTS SLOTSRANGE",
                slot,
                slot,
                "NODE",
                id_of(self.target),
            ))
        } else {
            self.target
                .client()
                .run(("CLUSTER MIGRATION IMPORT", slot, slot))
        };
        assert!(!reply.is_error(), "{reply:?}");
        self.await_agreement();
    }

    /// Every node names the new owner, and the old one has no key left.
    fn await_agreement(&self) {
        for node in &self.cluster.nodes {
            let mut client = node.client();
            eventually("the slot has moved", || {
                client.run("CLUSTER SLOTS").array().iter().any(|range| {
                    let range = range.array();
                    (range[0].int()..=range[1].int()).contains(&self.slot)
                        && range[2].array()[1].int() == i64::from(self.target.port())
                })
            });
        }
        let mut source = self.source.client();
        eventually("the old owner has no stray key", || {
            source.run(("CLUSTER COUNTKEYSINSLOT", self.slot)).int() == 0
        });
    }
}

/// Three primaries.
pub fn cluster(options: Options) -> Cluster {
    let cluster = Cluster::start_with(3, options);
    cluster.nodes.iter().for_each(gossip_quickly);
    cluster
}

/// Only saves time, so it may be refused, as it is by 7.0.
pub fn gossip_quickly(node: &Server) {
    node.client().run("CONFIG SET cluster-ping-interval 100");
}
