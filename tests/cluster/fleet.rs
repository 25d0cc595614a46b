//! A cluster that gains replicas and shards, and loses primaries.

use crate::slots::{cluster, gossip_quickly, id_of};
use crate::support::*;

/// A hash tag on each of the first three primaries.
pub const HOMES: [&str; 3] = ["{b}", "{c}", "{a}"];

pub struct Fleet {
    /// Its nodes are the primaries.
    pub cluster: Cluster,
    /// One for each of the first primaries.
    pub replicas: Vec<Server>,
    options: Options,
}

impl Fleet {
    pub fn start(options: Options) -> Self {
        Self {
            cluster: cluster(options.clone()),
            replicas: Vec::new(),
            options,
        }
    }

    pub fn with_replicas(options: Options) -> Self {
        let mut fleet = Self::start(options);
        let replicas = [(); 3].map(|()| fleet.meet(fleet.options.clone()));
        for (replica, primary) in replicas.iter().zip(&fleet.cluster.nodes) {
            let follow = ("CLUSTER REPLICATE", id_of(primary));
            eventually("the replica has joined", || {
                !replica.client().run(follow.clone()).is_error()
            });
        }
        fleet.replicas.extend(replicas);
        (0..3).for_each(|shard| fleet.await_known_replica(shard));
        fleet.await_calm();
        fleet
    }

    /// A failover needs that.
    fn await_known_replica(&self, shard: usize) {
        let ask = ("CLUSTER REPLICAS", id_of(&self.cluster.nodes[shard]));
        for mut client in self.clients() {
            eventually("every primary knows the replica", || {
                let replicas = client.run(ask.clone());
                !replicas.is_error() && replicas.array().len() == 1
            });
        }
    }

    fn meet(&self, options: Options) -> Server {
        let node = options.cluster_node().start();
        gossip_quickly(&node);
        for other in self.cluster.nodes.iter().chain(&self.replicas) {
            let meet = ("CLUSTER MEET 127.0.0.1", other.port(), other.bus_port());
            node.client().run(meet).ok();
        }
        node
    }

    /// A primary without slots.
    pub fn add_shard(&mut self, options: Options) {
        self.cluster.nodes.push(self.meet(options));
        self.await_calm();
    }

    pub fn await_calm(&self) {
        self.cluster.await_ready();
        self.await_replicas();
    }

    pub fn await_replicas(&self) {
        for (replica, primary) in self.replicas.iter().zip(&self.cluster.nodes) {
            replica.sync_with(primary);
        }
    }

    /// The primary and its replica change places.
    pub fn fail_over(&mut self, shard: usize) {
        self.await_replicas();
        let mut replica = self.replicas[shard].client();
        replica.all(&["CLUSTER FAILOVER"]);
        eventually("it is promoted", || {
            replica.info("replication").text("role") == "master"
        });
        std::mem::swap(&mut self.cluster.nodes[shard], &mut self.replicas[shard]);
        self.await_calm();
    }

    /// The last primary is killed, and its replica takes over with whatever it has.
    pub fn crash_last_primary(&mut self) {
        let replica = self.replicas.pop().unwrap();
        self.cluster.nodes[2].kill();
        replica.client().all(&["CLUSTER FAILOVER FORCE"]);
        self.cluster.nodes[2] = replica;
        self.await_calm();
    }

    pub fn client(&self, shard: usize) -> Client {
        self.cluster.nodes[shard].client()
    }

    pub fn clients(&self) -> Vec<Client> {
        self.cluster.nodes.iter().map(Server::client).collect()
    }

    /// Of the primaries and the replicas. Each may read.
    pub fn readers(&self, shard: usize) -> Vec<Client> {
        self.await_replicas();
        let nodes = [self.cluster.nodes.get(shard), self.replicas.get(shard)];
        let mut clients: Vec<_> = nodes.into_iter().flatten().map(Server::client).collect();
        clients.iter_mut().for_each(|it| it.all(&["READONLY"]));
        clients
    }
}

/// Runs a change until every primary has confirmed it, which a busy machine may not manage at once.
#[track_caller]
pub fn confirmed(client: &mut Client, command: &str) -> Reply {
    eventually_some("the change is confirmed", || {
        let reply = client.run(command);
        assert!(
            !reply.is_error() || code(&reply) == "UNCONFIRMED",
            "{reply:?}"
        );
        Some(reply).filter(|reply| !reply.is_error())
    })
}

/// One of a guard's options, as `CACHE.GUARDS` shows it.
pub fn option(client: &mut Client, pattern: &str, name: &str) -> Option<String> {
    let guards = client.run("CACHE.GUARDS").fields();
    Some(guards.0.get(pattern)?.fields().get(name)?.into())
}
