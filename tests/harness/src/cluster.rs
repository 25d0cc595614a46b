//! A cluster of primaries that share the slots evenly.

use crate::{Client, Options, Server, eventually};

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
        let cluster = Self { nodes };
        cluster.await_ready();
        cluster
    }

    /// Waits until every node is a primary of a whole cluster, and its module is in step with the rest.
    #[track_caller]
    pub fn await_ready(&self) {
        let mut clients: Vec<_> = self.nodes.iter().map(Server::client).collect();
        let is_ready = |client: &mut Client| {
            let stats = client.run("CACHE.STATS");
            let stats = (!stats.is_error()).then(|| stats.fields());
            let in_step = stats
                .filter(|it| it.0.contains_key("cluster_behind"))
                .is_none_or(|it| {
                    it.int("cluster_behind") == 0
                        && it.int("cluster_primaries") == self.nodes.len() as i64
                });
            in_step && client.run("CLUSTER INFO").fields().text("cluster_state") == "ok"
        };
        eventually("the cluster is up", || clients.iter_mut().all(is_ready));
    }

    /// The node that owns `key` now.
    pub fn owner(&self, key: impl AsRef<[u8]>) -> &Server {
        let serves = |node: &&Server| !node.client().run(("EXISTS", key.as_ref())).is_error();
        self.nodes.iter().find(serves).expect("a node owns the key")
    }
}
