//! A cluster of primaries that share the slots evenly.

use crate::{Options, Server, eventually};

const SLOTS: usize = 16_384;

pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    pub fn start(primaries: usize) -> Self {
        Self::start_with(primaries, Server::with())
    }

    /// Returns once every node serves its slots and knows the owners of the rest.
    pub fn start_with(primaries: usize, options: Options) -> Self {
        let options = options.cluster_node();
        let nodes: Vec<_> = (0..primaries).map(|_| options.clone().start()).collect();
        for (index, node) in nodes.iter().enumerate() {
            let (first, end) = (index * SLOTS / primaries, (index + 1) * SLOTS / primaries);
            let mut client = node.client();
            client.run(("CLUSTER SET-CONFIG-EPOCH", index + 1)).ok();
            client.run(("CLUSTER ADDSLOTSRANGE", first, end - 1)).ok();
            for other in &nodes[..index] {
                let meet = ("CLUSTER MEET 127.0.0.1", other.port(), other.bus_port());
                client.run(meet).ok();
            }
        }
        for node in &nodes {
            let mut client = node.client();
            eventually("the cluster is up", || {
                client.run("CLUSTER INFO").fields().text("cluster_state") == "ok"
            });
        }
        Self { nodes }
    }

    /// The node that owns `key` now.
    pub fn owner(&self, key: impl AsRef<[u8]>) -> &Server {
        let serves = |node: &&Server| !node.client().run(("EXISTS", key.as_ref())).is_error();
        self.nodes.iter().find(serves).expect("a node owns the key")
    }
}
