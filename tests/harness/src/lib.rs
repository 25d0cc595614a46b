//! Throw-away servers with the module loaded, and a small client to talk to them.
//!
//! ```text
//! let server = Server::start();
//! let mut client = server.client();
//! let token = client.run("CACHE.GETORLOCK k").triple().lock();
//! assert_eq!(client.run(("CACHE.SET k", token, b"any \xff bytes")).int(), 1);
//! ```
//!
//! | variable | meaning |
//! |---|---|
//! | `REDIS_SERVER` | the server binary; by default `redis-server` on the `PATH` |
//! | `CACHEGUARD_MODULE` | the module; by default the release build, brought up to date first |
//! | `REDISBLOOM` | a build of RedisBloom, for those who compare against it |
//!
//! Whatever goes wrong is a panic that says what, since every caller would unwrap.

mod client;
mod cluster;
mod options;
mod process;
mod programs;
mod reply;
mod server;

use std::time::{Duration, Instant};

pub use client::{Client, Command};
pub use cluster::Cluster;
pub use options::Options;
pub use process::{Port, Process};
pub use programs::{cli_path, module_path, neighbour_path, redisbloom_path, server_path};
pub use reply::{Fields, Reply, Status, Triple};
pub use server::Server;

/// How long anything may take before it counts as hung. Generous, for loaded machines.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Polls until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}
