//! Seeded random sequences of every command that can change an entry, a filter or a guard.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::payload::{redisbloom, signed};
use crate::support::*;

/// `$name` is drawn anew each time; see [`History::word`]. A repeated line is that much likelier.
const MOVES: &[&str] = &[
    "CACHE.GETORLOCK $key",
    "CACHE.GETORLOCK $key LEASE $span",
    "CACHE.GETORLOCK $key FORCE",
    "CACHE.GETORLOCK $key FORCE NESTED LEASE $span",
    "CACHE.MGETORLOCK $key $key $key",
    "CACHE.SET $lease $value",
    "CACHE.SET $lease $value PX $millis",
    "CACHE.SETNULL $lease",
    "CACHE.SETNULL $lease PX $millis",
    "CACHE.UNLOCK $lease",
    "CACHE.UNLOCK $lease BACKOFF $span",
    "CACHE.EXTEND $lease $span",
    "CACHE.INVALIDATE $key",
    "CACHE.INVALIDATE $key STALE $span",
    "CACHE.PUT $key $value",
    "CACHE.PUT $key $value PX $millis",
    "CACHE.GET $key",
    "CACHE.NULLS $pattern",
    "CACHE.GUARD $pattern TTL $span STALE $span JITTER $percent EARLY $percent",
    "CACHE.GUARD $pattern FILTER $filter VERIFY 1000 GRACE $span",
    "CACHE.GUARD $pattern RESET LEASE 1h GRACE 1h TTL 1h NULLTTL 1h",
    "CACHE.GUARD $pattern MAXLOADS 90 RATE 9000 COOLDOWN 2ms ID uint PLAINGET yes",
    "CACHE.UNGUARD $pattern",
    "BF.RESERVE $filter 0.01 20",
    "BF.RESERVE $filter 0.000001 8 NONSCALING",
    "BF.ADD $filter $id",
    "BF.MADD $filter $ids",
    "BF.MADD $filter $ids",
    "BF.INSERT $filter CAPACITY 5 ERROR 0.001 EXPANSION 4 ITEMS $ids",
    "BF.ADDLINES $filter $lines",
    "BF.REBUILD $filter",
    "BF.REBUILD $filter CAPACITY 10 ERROR 0.05",
    "BF.SEAL $filter",
    "BF.SEAL $build EXPECT 1",
    "BF.UNSEAL $filter",
    "import by chunks",
    "import by RESTORE",
    "copy by chunks",
    "copy by RESTORE",
    "a transaction",
    "a script",
    "with full memory",
    "with a low limit on filters",
    "with a waiter",
    "with a waiter",
    "SET $key $value",
    "SET $key $value PX $millis",
    "DEL $any",
    "UNLINK $any",
    "PEXPIRE $any $millis",
    "PERSIST $any",
    "RENAME $key $key",
    "RENAME $filter $filter",
    "COPY $key $key REPLACE",
    "COPY $filter $filter REPLACE",
    "MOVE $any $db",
    "rarely SELECT $db",
    "rarely SWAPDB 0 1",
    "rarely FLUSHDB",
];
/// The moves up to here are single commands of the module.
const SIMPLE: usize = 35;
/// Every duration is an hour or more, or so short that all of them together end within this.
const BRIEF: Duration = Duration::from_millis(60);

pub struct History {
    seed: u64,
    rng: fastrand::Rng,
    client: Client,
    waiter: Client,
    leases: Vec<(String, i64)>,
    build: (String, i64),
    succeeded: BTreeSet<&'static str>,
}

impl History {
    /// `server` is [`patient`], so that no default duration ends during a test.
    pub fn new(server: &Server, seed: u64) -> Self {
        let mut client = server.client();
        client.all(&["CACHE.GUARD * GRACE 1h"]);
        Self {
            seed,
            rng: fastrand::Rng::with_seed(seed),
            client,
            waiter: server.client(),
            leases: Vec::new(),
            build: ("f0".into(), 1),
            succeeded: BTreeSet::new(),
        }
    }

    /// When this returns, the server changes nothing more by itself.
    pub fn play(&mut self, steps: usize) {
        for _ in 0..steps {
            let chosen = MOVES[self.rng.usize(..MOVES.len())];
            if self.make(chosen) {
                self.succeeded.insert(chosen);
            }
        }
        std::thread::sleep(BRIEF);
        // Timers that are due run between two commands.
        self.client.all(&["PING", "PING", "PING"]);
    }

    /// A sequence of nothing but errors would prove nothing.
    pub fn assert_varied(&self) {
        let unused = MOVES.iter().filter(|it| !self.succeeded.contains(*it));
        let unused: Vec<_> = unused.collect();
        assert!(
            unused.len() <= 4,
            "seed {} never managed {unused:?}",
            self.seed
        );
    }

    fn make(&mut self, chosen: &str) -> bool {
        match chosen {
            "import by chunks" => self.load_chunks(redisbloom::chunks()),
            "import by RESTORE" => self.restore("$filter", &signed(redisbloom::payload().body())),
            "copy by chunks" => {
                let source = self.word("$filter");
                let chunks = scan_dump(&mut self.client, &source);
                self.load_chunks(chunks)
            }
            "copy by RESTORE" => {
                let kind = if self.rng.bool() { "$key" } else { "$filter" };
                let source = self.word(kind);
                let dump = self.client.run(("DUMP", source));
                !dump.is_nil() && self.restore(kind, dump.bytes())
            }
            "a transaction" => {
                let body = [self.simple(), self.simple()];
                self.client.all(&["MULTI"]);
                self.client.pipeline(body.map(|args| ("", args)));
                !self.client.run("EXEC").is_error()
            }
            "a script" => {
                let script = "return redis.pcall(unpack(ARGV))";
                let body = self.simple();
                !self.client.run(("EVAL", script, 0, body)).is_error()
            }
            "with full memory" => self.limited("maxmemory", "1", "0"),
            "with a low limit on filters" => {
                self.limited("cacheguard.max-filter-bytes", "1024", "4294967296")
            }
            "with a waiter" => {
                let key = self.word("$key");
                self.send(&format!("CACHE.GETORLOCK {key} LEASE 1ms"));
                self.waiter.send(("CACHE.GETORLOCK", &key, "WAIT", "3ms"));
                self.make_simple();
                let reply = self.waiter.recv();
                !reply.is_error() && self.note(&key, &reply.triple())
            }
            _ => match chosen.strip_prefix("rarely ") {
                Some(rare) => self.rng.u8(..4) == 0 && self.send(rare),
                None => self.send(chosen),
            },
        }
    }

    fn make_simple(&mut self) -> bool {
        let chosen = MOVES[self.rng.usize(..SIMPLE)];
        self.send(chosen)
    }

    fn simple(&mut self) -> Vec<String> {
        let chosen = MOVES[self.rng.usize(..SIMPLE)];
        self.expand(chosen)
    }

    fn limited(&mut self, setting: &str, low: &str, usual: &str) -> bool {
        self.client.run(("CONFIG SET", setting, low)).ok();
        let succeeded = (0..4).filter(|_| self.make_simple()).count();
        self.client.run(("CONFIG SET", setting, usual)).ok();
        succeeded > 0
    }

    /// Sometimes stops half-way.
    fn load_chunks(&mut self, mut chunks: Vec<(i64, Vec<u8>)>) -> bool {
        let target = self.word("$filter");
        chunks.truncate(self.rng.usize(1..6));
        self.client.run(("DEL", &target));
        for (iterator, chunk) in &chunks {
            self.client
                .run(("BF.LOADCHUNK", &target, iterator, chunk))
                .ok();
        }
        !chunks.is_empty()
    }

    fn restore(&mut self, kind: &str, dump: &[u8]) -> bool {
        let target = self.word(kind);
        self.client
            .run(("RESTORE", target, 7_200_000, dump, "REPLACE"))
            .ok();
        true
    }

    fn send(&mut self, template: &str) -> bool {
        let args = self.expand(template);
        let reply = self.client.run(("", &args));
        if reply.is_error() {
            let unknown = reply.error().contains("unknown");
            assert!(!unknown, "{args:?}: {reply:?}");
            return false;
        }
        match &*args[0] {
            "CACHE.GETORLOCK" => _ = self.note(&args[1], &reply.triple()),
            "CACHE.MGETORLOCK" => {
                for (key, triple) in args[1..].iter().zip(reply.triples()) {
                    self.note(key, &triple);
                }
            }
            "CACHE.SET" | "CACHE.SETNULL" | "CACHE.UNLOCK" | "CACHE.EXTEND" => {
                return reply.int() == 1;
            }
            "BF.REBUILD" => self.build = (args[1].clone(), reply.int()),
            _ => {}
        }
        true
    }

    fn note(&mut self, key: &str, reply: &Triple) -> bool {
        self.leases
            .extend(reply.token().map(|token| (key.into(), token)));
        reply.token().is_some()
    }

    fn expand(&mut self, template: &str) -> Vec<String> {
        let words: Vec<_> = template.split(' ').map(|word| self.word(word)).collect();
        words.join(" ").split(' ').map(String::from).collect()
    }

    fn word(&mut self, word: &str) -> String {
        let rng = &mut self.rng;
        let mut one_of = |choices: &[&str]| choices[rng.usize(..choices.len())].to_owned();
        match word {
            "$key" => format!("{}:{}", one_of(&["a", "b", "c"]), rng.u8(..20)),
            "$filter" => format!("f{}", rng.u8(..8)),
            "$any" => {
                let kind = one_of(&["$key", "$filter"]);
                self.word(&kind)
            }
            "$pattern" => one_of(&["a:*", "b:*", "c:1*", "*7", "\0%n\r\n*"]),
            "$span" => one_of(&["3ms", "1h", "2h", "3d"]),
            "$millis" => one_of(&["1", "5", "3600000", "7200000"]),
            "$percent" => one_of(&["0", "10", "50"]),
            "$db" => one_of(&["0", "1"]),
            "$value" => one_of(&["", "null", "12", "\0\r\n%s", &"long".repeat(80)]),
            "$id" => rng.u32(..5000).to_string(),
            "$ids" | "$lines" => {
                let ids: Vec<_> = (0..rng.u8(1..120)).map(|_| self.word("$id")).collect();
                ids.join(if word == "$ids" { " " } else { "\r\n" })
            }
            "$lease" => {
                let (key, token) = self.leases.pop().unwrap_or(("a:0".into(), 1));
                format!("{key} {token}")
            }
            "$build" => format!("{} BUILD {}", self.build.0, self.build.1),
            _ => word.into(),
        }
    }
}
