//! Seeded traffic that mixes everything, to find the interleavings that nobody thought of.

use std::collections::HashSet;

use crate::support::*;

const KEYS: [&str; 5] = ["a:1", "a:2", "b:1", "b:2", "c"];
const READS: [&str; 6] = [
    "",
    "FORCE",
    "NESTED",
    "WAIT 20ms",
    "WAIT 300ms",
    "WAIT 300ms NESTED",
];
const SETTINGS: [&str; 10] = [
    "MAXLOADS 1",
    "MAXLOADS 3",
    "MAXLOADS 0",
    "RATE 500",
    "RATE 0",
    "COOLDOWN 2ms",
    "COOLDOWN 0",
    "STALE 20ms",
    "EARLY 50",
    "PLAINGET yes",
];
/// Each voids the tokens of `KEY`, if it holds an entry.
const WRITES: [&str; 9] = [
    "CACHE.INVALIDATE KEY",
    "CACHE.INVALIDATE KEY STALE 5ms",
    "CACHE.PUT KEY v",
    "DEL KEY",
    "SET KEY v PX 5",
    "RENAME KEY away",
    "FLUSHALL",
    "SWAPDB 0 1",
    "PEXPIREAT KEY 1",
];

struct Traffic {
    server: Server,
    rng: fastrand::Rng,
    writer: Client,
    /// Each with the key that it has asked for, until the reply is read.
    readers: Vec<(Client, Option<&'static str>)>,
    /// A key, its token, and whether a write has followed it.
    tokens: Vec<(&'static str, i64, bool)>,
    issued: HashSet<i64>,
}

impl Traffic {
    fn pick<const N: usize>(&mut self, choices: [&'static str; N]) -> &'static str {
        choices[self.rng.usize(..N)]
    }

    fn note(&mut self, key: &'static str, reply: &Triple) {
        if let Some(token) = reply.token() {
            assert!(self.issued.insert(token), "{token} was issued twice");
            self.tokens.push((key, token, false));
        }
    }

    fn read(&mut self, key: &'static str) {
        let (index, options) = (self.rng.usize(..self.readers.len()), self.pick(READS));
        let (reader, asked) = &mut self.readers[index];
        match *asked {
            None => {
                reader.send(format!("CACHE.GETORLOCK {key} {options}"));
                *asked = Some(key);
            }
            Some(key) => {
                if let Some(reply) = reader.poll() {
                    *asked = None;
                    self.note(key, &reply.triple());
                }
            }
        }
    }

    fn finish_a_load(&mut self) {
        if self.tokens.is_empty() {
            return;
        }
        let (key, token, voided) = self.tokens.swap_remove(self.rng.usize(..self.tokens.len()));
        let finish = self.pick([
            "SET KEY v",
            "SETNULL KEY",
            "UNLOCK KEY",
            "UNLOCK KEY BACKOFF 3ms",
            "EXTEND KEY 9ms",
        ]);
        let finish = finish.replace("KEY", &format!("{key} {token}"));
        let accepted = self.writer.yes_or_no(format!("CACHE.{finish}"));
        assert!(!(accepted && voided), "{finish} came after a write");
    }

    fn step(&mut self) {
        let key = self.pick(KEYS);
        match self.rng.u32(..100) {
            0..65 => self.read(key),
            65..83 => self.finish_a_load(),
            83..92 => {
                let write = self.pick(WRITES).replace("KEY", key);
                self.writer.run(write);
                for (leased, _, voided) in &mut self.tokens {
                    *voided |= *leased == key;
                }
            }
            92..95 => {
                let keys = [key, self.pick(KEYS), self.pick(KEYS)];
                for (key, reply) in keys.into_iter().zip(self.writer.ask_many(&keys.join(" "))) {
                    self.note(key, &reply);
                }
            }
            95..97 => {
                let guard = [self.pick(["*", "a:*", "b:*"]), self.pick(SETTINGS)];
                self.writer.guard(&guard.join(" "));
            }
            97 => drop(self.writer.run("CACHE.UNGUARD a:*")),
            _ => {
                let index = self.rng.usize(..self.readers.len());
                self.readers[index] = (self.server.client(), None);
            }
        }
    }
}

#[test]
fn mixed_traffic_lands_no_voided_token_and_leaves_nothing_behind() {
    for seed in 0..3 {
        let (server, writer) = start(&["* LEASE 8ms GRACE 40ms TTL 15ms NULLTTL 10ms"]);
        let mut traffic = Traffic {
            readers: (0..16).map(|_| (server.client(), None)).collect(),
            server,
            rng: fastrand::Rng::with_seed(seed),
            writer,
            tokens: Vec::new(),
            issued: HashSet::new(),
        };
        (0..10_000).for_each(|_| traffic.step());
        for (reader, _) in traffic.readers.iter_mut().filter(|it| it.1.is_some()) {
            reader.recv().triple();
        }
        let client = &mut traffic.writer;
        assert!(client.stat("fills") > 0 && client.stat("refused_fills") > 0);
        client.await_drained();
        eventually("no key is tracked", || client.stat("tracked_keys") == 0);
        eventually("every key has expired", || {
            client.info("keyspace").0.is_empty()
        });
        for pattern in client.guards().into_keys() {
            let stats = client.run(("CACHE.STATS", pattern)).fields();
            assert_eq!((stats.int("loads_running"), stats.int("waiters")), (0, 0));
        }
    }
}
