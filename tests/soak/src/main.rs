//! `cacheguard-soak [DURATION [SEED]]`: a primary that is short of memory and its replica, under
//! checked traffic. A third of the way in they swap roles by `FAILOVER`. At two thirds the new
//! primary is killed, so the first server lives through the whole run and shows any leak.

use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cacheguard_harness::{Client, Options, PATIENCE, Server};
use cacheguard_soak::{Plan, Traffic, await_drained, await_same_contents, hand_over, promote};

const USAGE: &str = "usage: cacheguard-soak [DURATION [SEED]]
DURATION is at least 15s, in seconds or minutes, such as 90s. The default is 10m.";
const ROUND: Duration = Duration::from_secs(1);
const ROUNDS_PER_REBUILD: u64 = 5;
const ROUNDS_PER_REPORT: u64 = 60;
/// Room for values: less than the traffic's working set.
const CACHE_BYTES: i64 = 2 << 20;
/// The server itself keeps a little after its first fork and its first use of each feature.
const SLACK_BYTES: i64 = 64 << 10;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let Some((duration, seed)) = parse(&args) else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    soak(duration, seed);
    println!("passed");
    ExitCode::SUCCESS
}

fn parse(args: &[String]) -> Option<(Duration, u64)> {
    let duration = args.first().map_or("10m", String::as_str);
    let seconds = match duration.strip_suffix('m') {
        Some(minutes) => minutes.parse::<u32>().ok()?.checked_mul(60)?,
        None => duration.strip_suffix('s')?.parse().ok()?,
    };
    let seed = args.get(1).map_or(Ok(fastrand::u64(..)), |it| it.parse());
    (seconds >= 15 && args.len() <= 2).then_some((Duration::from_secs(seconds.into()), seed.ok()?))
}

fn options() -> Options {
    Server::with()
        .module_args(Plan::guard())
        .config("maxmemory-policy allkeys-lru")
        .config("repl-backlog-size 256kb")
        // These two grow with use, and would pass for a leak.
        .config("latency-tracking no\nslowlog-max-len 0")
}

fn soak(duration: Duration, seed: u64) {
    let first = options().start();
    let mut second = options().replica_of(&first).start();
    second.sync_with(&first);
    let version = first.client().info("server");
    let version = version
        .get("valkey_version")
        .or(version.get("redis_version"));
    println!(
        "{duration:?} on {}, seed {seed}",
        version.unwrap_or_default()
    );
    fill_pool_of_clients(&first);
    // The first tag allocates a table of fixed size, which outlives `FLUSHALL` as all stamps do.
    first.client().run("CACHE.INVALIDATETAG first").ok();
    let base = own_memory(&mut first.client());
    let limit = first.client().info("memory").int("used_memory") + CACHE_BYTES;
    let options = || options().config(format!("maxmemory {limit}"));
    for server in [&first, &second] {
        server.client().run(("CONFIG SET maxmemory", limit)).ok();
    }
    let plan = Plan {
        seed,
        ids: 40_000,
        tags: 3,
        value_bytes: 1000,
        pause: Duration::from_millis(5),
        primary_may_crash: true,
        groups: true,
        ..Plan::default()
    };
    let mut traffic = Traffic::start(plan, &[first.port(), second.port()]);
    let mut clock = Clock {
        start: Instant::now(),
        rounds: 0,
    };

    clock.run_until(duration / 3, &mut traffic, &first);
    println!("{:>4}s FAILOVER", clock.seconds());
    hand_over(&first, &second);

    clock.run_until(duration * 2 / 3, &mut traffic, &second);
    println!("{:>4}s kill -9", clock.seconds());
    second.kill();
    promote(&first);
    second.reconfigure(options().replica_of(&first));
    second.start_again();

    clock.run_until(duration, &mut traffic, &first);
    let tally = traffic.finish();
    println!("{:>4}s {tally:?}", clock.seconds());
    let evicted = first.client().info("stats").int("evicted_keys");
    assert!(evicted > 0, "the run evicted nothing");
    for event in [
        "hit",
        "absent",
        "fills",
        "voided",
        "writes",
        "tag_writes",
        "snapshot_fills",
        "disconnects",
        "rebuilds",
    ] {
        assert!(tally.contains_key(event), "the run had no {event}");
    }
    await_drained(&mut first.client());
    await_drained(&mut second.client());
    await_same_contents(&first, &second);
    println!("{evicted} keys evicted; no slot, token or waiter is left; the replica is equal");
    check_memory_returns_to(base, &mut first.client());
}

struct Clock {
    start: Instant,
    rounds: u64,
}

impl Clock {
    fn seconds(&self) -> u64 {
        self.start.elapsed().as_secs()
    }

    fn run_until(&mut self, end: Duration, traffic: &mut Traffic, primary: &Server) {
        while self.start.elapsed() < end {
            self.rounds += 1;
            check_that_a_slow_load_lands(&mut primary.client(), self.rounds);
            traffic.await_more(1, "fills");
            if self.rounds.is_multiple_of(ROUNDS_PER_REBUILD) {
                traffic.rebuild_filters();
            }
            if self.rounds.is_multiple_of(ROUNDS_PER_REPORT) {
                println!("{:>4}s {:?}", self.seconds(), traffic.tally());
            }
        }
    }
}

/// On a key of its own, where only an eviction can void the token.
fn check_that_a_slow_load_lands(client: &mut Client, round: u64) {
    let key = format!("slow:{round}");
    let lease = format!("CACHE.GETORLOCK {key} LEASE 10ms");
    let token = client.run(lease).triple().lock();
    sleep(ROUND);
    let fill = format!("CACHE.SET {key} {token} late EX 1");
    let replies = client.pipeline(["MULTI", &format!("EXISTS {key}"), &fill, "EXEC"]);
    let [kept, landed]: [bool; 2] = replies[3].parse();
    assert_eq!(landed, kept, "a slow load lands unless its key was evicted");
}

/// The server lends a module two clients for each blocked call, and keeps eight of them for good.
fn fill_pool_of_clients(server: &Server) {
    let mut loader = server.client();
    loader.run("CACHE.GETORLOCK warm LEASE 1s").triple().lock();
    let mut waiters: Vec<_> = (0..4).map(|_| server.client()).collect();
    waiters
        .iter_mut()
        .for_each(|it| it.send("CACHE.GETORLOCK warm WAIT 200ms"));
    waiters.iter_mut().for_each(|it| drop(it.recv()));
    loader.run("FLUSHALL SYNC").ok();
    drop((loader, waiters));
    sleep(ROUND);
}

/// Leaves out the buffers of clients and of replication.
fn own_memory(client: &mut Client) -> i64 {
    let memory = client.info("memory");
    let buffers = ["mem_clients_normal", "mem_total_replication_buffers"];
    memory.int("used_memory") - buffers.iter().map(|name| memory.int(name)).sum::<i64>()
}

fn check_memory_returns_to(base: i64, client: &mut Client) {
    client.run("FLUSHALL SYNC").ok();
    let start = Instant::now();
    while own_memory(client) > base + SLACK_BYTES && start.elapsed() < PATIENCE {
        sleep(ROUND);
    }
    let left = own_memory(client);
    println!("memory: {base} bytes at the start, {left} after FLUSHALL");
    assert!(left <= base + SLACK_BYTES, "{} bytes leaked", left - base);
}
