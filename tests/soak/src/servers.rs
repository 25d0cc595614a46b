//! What an operator does to servers, and checks on them afterwards.

use std::collections::BTreeMap;

use cacheguard_harness::{Client, PATIENCE, Reply, Server, eventually};

/// Everything that a replica or a restart must reproduce.
#[derive(Debug, PartialEq)]
pub struct Contents {
    pub guards: BTreeMap<Vec<u8>, Reply>,
    /// By database and key: the digest of the value, and the expiry, which no digest covers.
    pub keys: BTreeMap<(u8, String), (String, i64)>,
    pub digest: String,
}

impl Contents {
    pub fn of(server: &Server) -> Self {
        let mut client = server.client();
        // For a cluster's replica. Other servers refuse it, and have no need of it.
        client.run("READONLY");
        let guards = client.run("CACHE.GUARDS").pairs().into_iter();
        let guards = guards.map(|(pattern, options)| (pattern.bytes().into(), options));
        let digest = client.run("DEBUG DIGEST").text();
        let mut keys = BTreeMap::new();
        for name in client.info("keyspace").0.keys() {
            let db = name.trim_start_matches("db").parse().expect("a number");
            client.run(("SELECT", db)).ok();
            for key in client.run("KEYS *").array() {
                let [digest, expiry] = ["DEBUG DIGEST-VALUE", "PEXPIRETIME"]
                    .map(|command| client.run((command, key.bytes())));
                let name = key.bytes().escape_ascii().to_string();
                keys.insert((db, name), (digest.array()[0].text(), expiry.int()));
            }
        }
        let guards = guards.collect();
        Self {
            guards,
            keys,
            digest,
        }
    }

    fn first_difference(&self, other: &Self) -> Option<String> {
        let mut names = self.keys.keys().chain(other.keys.keys());
        if let Some(name) = names.find(|name| self.keys.get(name) != other.keys.get(name)) {
            let (ours, theirs) = (self.keys.get(name), other.keys.get(name));
            Some(format!("the key {name:?}: {ours:?} and {theirs:?}"))
        } else if self.guards != other.guards {
            Some(format!(
                "the guards: {:?} and {:?}",
                self.guards, other.guards
            ))
        } else {
            (self.digest != other.digest).then(|| "the digest".into())
        }
    }
}

/// Keys may be expiring and effects on their way, so this looks again until the two agree.
#[track_caller]
pub fn await_same_contents(one: &Server, other: &Server) {
    let start = std::time::Instant::now();
    while let Some(difference) = Contents::of(one).first_difference(&Contents::of(other)) {
        assert!(
            start.elapsed() < PATIENCE,
            "the servers differ in {difference}"
        );
        std::thread::sleep(start.elapsed() / 8);
    }
}

/// Waits until the module holds no slot, token or waiter.
#[track_caller]
pub fn await_drained(client: &mut Client) {
    for table in ["waiters", "loads_running", "tokens", "tracked_keys"] {
        eventually(&format!("{table} is 0"), || client.stats().int(table) == 0);
    }
    client.await_blocked(0);
}

/// Swaps the roles by `FAILOVER`, which loses no write.
#[track_caller]
pub fn hand_over(primary: &Server, replica: &Server) {
    let mut client = primary.client();
    eventually("the replica is online", || {
        let replication = client.info("replication");
        replication
            .get("slave0")
            .is_some_and(|it| it.contains("state=online"))
    });
    client.run("FAILOVER").ok();
    eventually("the failover is over", || {
        client.info("replication").text("master_failover_state") == "no-failover"
    });
    primary.sync_with(replica);
}

#[track_caller]
pub fn promote(replica: &Server) {
    replica.client().run("REPLICAOF NO ONE").ok();
}
