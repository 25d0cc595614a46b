//! The vocabulary that the tests share.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub use cacheguard_harness::Status::*;
pub use cacheguard_harness::{
    Client, Command, Fields, Options, Reply, Server, Status, Triple, eventually, eventually_some,
};

pub const HOUR: i64 = 3_600_000;

/// Bytes that break C strings, UTF-8, printf, RESP and `INFO`.
pub const HOSTILE: &[u8] = b"a\0b\xff%s%n\r\nforged:1,x=\"' \xc4\x80\xc4\x8a";

/// A server with these guards, on which no lease lapses unless the test asks for that.
pub fn start(guards: &[&str]) -> (Server, Client) {
    start_with(Server::with(), guards)
}

pub fn start_with(options: Options, guards: &[&str]) -> (Server, Client) {
    let server = options.start();
    let mut client = server.client();
    client.guard("* LEASE 1h");
    for guard in guards {
        client.guard(guard);
    }
    (server, client)
}

/// Lets a deadline that lies this far ahead pass.
pub fn outlast(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis + 2));
}

/// The server's clock counts whole milliseconds, so it may run that much ahead of ours.
#[track_caller]
pub fn assert_lasted(since: Instant, millis: u64) {
    let lasted = since.elapsed() + Duration::from_millis(2);
    assert!(lasted >= Duration::from_millis(millis), "only {lasted:?}");
}

/// Asserts that a countdown began at `millis`, at some time in this test.
#[track_caller]
pub fn assert_counts_down_from(left: i64, millis: i64) {
    let possible = millis - 50_000..=millis;
    assert!(possible.contains(&left), "{left} ms left of {millis}");
}

pub fn statuses(triples: &[Triple]) -> Vec<Status> {
    triples.iter().map(|triple| triple.status).collect()
}

pub fn count(triples: &[Triple], status: Status) -> usize {
    triples.iter().filter(|it| it.status == status).count()
}

/// One new client for each `CACHE.GETORLOCK` call, blocked for an hour, in this order.
#[track_caller]
pub fn block<const N: usize>(server: &Server, calls: [&str; N]) -> [Client; N] {
    let mut observer = server.client();
    let mut blocked = observer.info("clients").int("blocked_clients") as usize;
    calls.map(|call| {
        let mut client = server.client();
        client.send(format!("CACHE.GETORLOCK {call} WAIT 1h"));
        blocked += 1;
        observer.await_blocked(blocked);
        client
    })
}

/// One new client for each command, which it has sent.
pub fn crowd(server: &Server, commands: impl IntoIterator<Item: Command>) -> Vec<Client> {
    let clients: Vec<_> = commands
        .into_iter()
        .map(|it| (server.client(), it))
        .collect();
    let send = |(mut client, command): (Client, _)| {
        client.send(command);
        client
    };
    clients.into_iter().map(send).collect()
}

/// Waits for replies, and takes the clients that have one out of `pending`.
#[track_caller]
pub fn answered(pending: &mut Vec<Client>) -> Vec<(Client, Triple)> {
    let mut answered = Vec::new();
    eventually("a blocked client is answered", || {
        for mut client in std::mem::take(pending) {
            match client.poll() {
                Some(reply) => answered.push((client, reply.triple())),
                None => pending.push(client),
            }
        }
        !answered.is_empty()
    });
    answered
}

pub type GuardOptions = BTreeMap<String, String>;

pub trait Cache {
    fn call(&mut self, command: impl Command) -> Reply;

    /// `CACHE.GETORLOCK` with these arguments.
    #[track_caller]
    fn ask(&mut self, args: &str) -> Triple {
        self.call(format!("CACHE.GETORLOCK {args}")).triple()
    }

    #[track_caller]
    fn ask_many(&mut self, keys: &str) -> Vec<Triple> {
        self.call(format!("CACHE.MGETORLOCK {keys}")).triples()
    }

    #[track_caller]
    fn peek(&mut self, key: &str) -> Triple {
        self.call(("CACHE.GET", key)).triple()
    }

    #[track_caller]
    fn lock(&mut self, args: &str) -> i64 {
        self.ask(args).lock()
    }

    /// Whether `CACHE.SET` took the value.
    #[track_caller]
    fn fill(&mut self, key: &str, token: i64, value: &str) -> bool {
        self.yes_or_no(("CACHE.SET", key, token, value))
    }

    #[track_caller]
    fn fill_null(&mut self, key: &str, token: i64) -> bool {
        self.yes_or_no(("CACHE.SETNULL", key, token))
    }

    #[track_caller]
    fn unlock(&mut self, key: &str, token: i64) -> bool {
        self.yes_or_no(("CACHE.UNLOCK", key, token))
    }

    #[track_caller]
    fn back_off(&mut self, key: &str, token: i64, duration: &str) {
        assert!(self.yes_or_no(("CACHE.UNLOCK", key, token, "BACKOFF", duration)));
    }

    #[track_caller]
    fn invalidate(&mut self, args: &str) -> bool {
        self.yes_or_no(format!("CACHE.INVALIDATE {args}"))
    }

    #[track_caller]
    fn yes_or_no(&mut self, command: impl Command) -> bool {
        let number = self.call(command).int();
        assert!(matches!(number, 0 | 1), "{number} is neither 0 nor 1");
        number == 1
    }

    #[track_caller]
    fn put(&mut self, args: &str) {
        self.call(format!("CACHE.PUT {args}")).ok();
    }

    #[track_caller]
    fn put_null(&mut self, key: &str) {
        let token = self.lock(key);
        assert!(self.fill_null(key, token));
    }

    /// Leaves the value `old` at the key, stale for an hour.
    #[track_caller]
    fn put_stale(&mut self, key: &str) {
        self.put(&format!("{key} old EX 7200"));
        assert!(self.invalidate(&format!("{key} STALE 1h")));
    }

    #[track_caller]
    fn guard(&mut self, args: &str) {
        self.call(format!("CACHE.GUARD {args}")).ok();
    }

    #[track_caller]
    fn guards(&mut self) -> BTreeMap<Vec<u8>, GuardOptions> {
        let guard = |(pattern, options): (Reply, Reply)| (pattern.bytes().into(), options.parse());
        self.call("CACHE.GUARDS")
            .pairs()
            .into_iter()
            .map(guard)
            .collect()
    }

    #[track_caller]
    fn explain(&mut self, key: impl AsRef<[u8]>) -> Fields {
        self.call(("CACHE.EXPLAIN", key.as_ref())).fields()
    }

    #[track_caller]
    fn stat(&mut self, name: &str) -> i64 {
        self.call("CACHE.STATS").fields().int(name)
    }

    #[track_caller]
    fn pttl(&mut self, key: &str) -> i64 {
        self.call(("PTTL", key)).int()
    }

    #[track_caller]
    fn exists(&mut self, key: &str) -> bool {
        self.yes_or_no(("EXISTS", key))
    }

    /// The replies to these commands, run between `MULTI` and `EXEC`.
    #[track_caller]
    fn atomically(&mut self, commands: impl IntoIterator<Item: Command>) -> Vec<Reply> {
        self.call("MULTI").ok();
        for command in commands {
            assert_eq!(self.call(command).text(), "QUEUED");
        }
        self.call("EXEC").array()
    }

    /// Waits until the module holds no load, token or waiter.
    #[track_caller]
    fn await_drained(&mut self) {
        for table in ["waiters", "loads_running", "tokens"] {
            eventually(&format!("{table} is 0"), || self.stat(table) == 0);
        }
    }
}

impl Cache for Client {
    #[track_caller]
    fn call(&mut self, command: impl Command) -> Reply {
        self.run(command)
    }
}
