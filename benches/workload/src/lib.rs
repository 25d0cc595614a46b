//! What the demo, the drill and the benchmark share: the alternatives to cacheguard, a crowd of
//! clients, and the printing of figures.

mod figures;
pub mod lua;
mod strategy;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;
use std::thread;

use cacheguard_harness::Client;

pub use figures::{Table, duration, grouped, percentile};
pub use strategy::{Reader, Strategy};

/// Runs `work` on one thread for each client, all starting together, and gathers the results.
pub fn crowd<C: Send, T: Send>(
    clients: Vec<C>,
    work: impl Fn(usize, &mut C) -> T + Sync,
) -> Vec<T> {
    // Waited for at the end too: threads that exit early would take CPU from those being timed.
    let everyone = &Barrier::new(clients.len());
    let work = &work;
    thread::scope(|scope| {
        let spawn = |(index, mut client)| {
            let run = move || {
                everyone.wait();
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(index, &mut client)));
                everyone.wait();
                outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
            };
            let builder = thread::Builder::new().stack_size(256 << 10);
            builder.spawn_scoped(scope, run).unwrap_or_else(|error| {
                // A panic would wait forever for the threads at the barrier.
                eprintln!("cannot start client {index}: {error}; raise `ulimit -u`");
                std::process::exit(1)
            })
        };
        let threads: Vec<_> = clients.into_iter().enumerate().map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no client panics"))
            .collect()
    })
}

/// Builds and seals the filter `name`, with room for a quarter more ids.
pub fn load_filter(client: &mut Client, name: &str, error_rate: f64, ids: &[String]) {
    client
        .run(("BF.RESERVE", name, error_rate, ids.len() + ids.len() / 4))
        .ok();
    for batch in ids.chunks(10_000) {
        client.run(("BF.MADD", name, batch)).array();
    }
    client.run(("BF.SEAL", name, "EXPECT", ids.len())).ok();
}

/// The server's product and version, such as "Redis 7.0.15".
pub fn server_name(client: &mut Client) -> String {
    let info = client.info("server");
    match info.get("valkey_version") {
        Some(version) => format!("Valkey {version}"),
        None => format!("Redis {}", info.text("redis_version")),
    }
}
