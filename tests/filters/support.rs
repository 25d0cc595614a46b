use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use cacheguard_harness::{Client, Fields, Options, Reply, Server};
use serde_json::Value;

/// Each chunk with its iterator.
pub type Dump = Vec<(i64, Vec<u8>)>;

pub const SAMPLE_SNAPSHOT: &[u8] = include_bytes!("../fixtures/redisbloom/dump.rdb");

pub fn start() -> (Server, Client) {
    start_with(Server::with())
}

pub fn start_with(options: Options) -> (Server, Client) {
    let server = options.start();
    let client = server.client();
    (server, client)
}

pub fn named(prefix: &str, ids: Range<u64>) -> Vec<String> {
    ids.map(|id| format!("{prefix}{id}")).collect()
}

pub fn ids(ids: Range<u64>) -> Vec<String> {
    named("", ids)
}

#[track_caller]
pub fn assert_error(reply: Reply, part: &str) {
    let error = reply.error();
    assert!(error.contains(part), "{error:?} lacks {part:?}");
}

/// Under our own names, which work beside RedisBloom too.
pub trait Filters {
    fn call(&mut self, command: impl cacheguard_harness::Command) -> Reply;

    /// Returns how many were new.
    #[track_caller]
    fn add(&mut self, key: &str, items: &[String]) -> i64 {
        self.call(("CACHE.BFMADD", key, items))
            .array()
            .iter()
            .map(Reply::int)
            .sum()
    }

    /// The positions of the items that are present.
    #[track_caller]
    fn present(&mut self, key: &str, items: &[String]) -> Vec<usize> {
        let answers = self.call(("CACHE.BFMEXISTS", key, items)).array();
        (0..items.len())
            .filter(|&at| answers[at].int() == 1)
            .collect()
    }

    #[track_caller]
    fn assert_holds(&mut self, key: &str, items: &[String]) {
        assert_eq!(self.present(key, items).len(), items.len(), "in {key}");
    }

    /// A sealed filter that gives no false positive in a test's lifetime.
    #[track_caller]
    fn sealed(&mut self, key: &str, items: &[String]) {
        self.call(("CACHE.BFRESERVE", key, "1e-15", items.len()))
            .ok();
        self.add(key, items);
        self.call(("CACHE.BFSEAL", key)).ok();
    }

    #[track_caller]
    fn describe(&mut self, key: &str) -> Fields {
        self.call(("CACHE.BFSTATE", key)).fields()
    }

    #[track_caller]
    fn state(&mut self, key: &str) -> String {
        self.describe(key).text("state")
    }

    /// `command` is `BF.SCANDUMP` or `CACHE.BFSCANDUMP`.
    #[track_caller]
    fn scan(&mut self, command: &str, key: &str) -> Dump {
        let (mut dump, mut iterator) = (Dump::new(), 0);
        loop {
            let reply = self.call((command, key, iterator)).array();
            iterator = reply[0].int();
            if iterator == 0 {
                return dump;
            }
            dump.push((iterator, reply[1].bytes().to_vec()));
        }
    }

    #[track_caller]
    fn load(&mut self, key: &str, chunks: &[(i64, Vec<u8>)]) {
        for (iterator, chunk) in chunks {
            self.call(("CACHE.BFLOADCHUNK", key, iterator, chunk)).ok();
        }
    }

    #[track_caller]
    fn digest(&mut self) -> String {
        self.call("DEBUG DIGEST").text()
    }

    /// Counts the writes that would be replicated.
    #[track_caller]
    fn changes(&mut self) -> i64 {
        self.call("INFO persistence")
            .fields()
            .int("rdb_changes_since_last_save")
    }

    #[track_caller]
    fn rewrite_aof(&mut self) {
        assert!(!self.call("BGREWRITEAOF").is_error());
        cacheguard_harness::eventually("the AOF is rewritten", || {
            let info = self.call("INFO persistence").fields();
            assert_eq!(info.text("aof_last_bgrewrite_status"), "ok");
            info.int("aof_rewrite_in_progress") + info.int("aof_rewrite_scheduled") == 0
        });
    }
}

impl Filters for Client {
    #[track_caller]
    fn call(&mut self, command: impl cacheguard_harness::Command) -> Reply {
        self.run(command)
    }
}

pub fn json_lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

/// A filter that RedisBloom made, and what it said of it.
pub struct Sample {
    pub key: String,
    pub members: Vec<String>,
    pub chunks: Dump,
    pub payload: Vec<u8>,
    recording: Value,
}

pub fn samples() -> Vec<Sample> {
    let decode = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
    let sample = |recording: Value| Sample {
        key: recording["key"].as_str().unwrap().into(),
        members: named(
            recording["member_prefix"].as_str().unwrap(),
            0..recording["members"].as_u64().unwrap(),
        ),
        chunks: (recording["chunks"].as_array().unwrap().iter())
            .map(|chunk| (chunk[0].as_i64().unwrap(), decode(&chunk[1])))
            .collect(),
        payload: decode(&recording["dump"]),
        recording,
    };
    json_lines(include_str!("../fixtures/redisbloom/filters.jsonl"))
        .map(sample)
        .collect()
}

impl Sample {
    #[track_caller]
    pub fn assert_answers(&self, client: &mut Client) {
        client.assert_holds(&self.key, &self.members);
        let false_positives = client.present(&self.key, &named("probe:", 0..20_000));
        assert_eq!(
            Value::from(false_positives),
            self.recording["false_positives"]
        );
        let info = client.run(("CACHE.BFINFO", &self.key)).fields();
        for (ours, recorded) in [
            ("Number of items inserted", "card"),
            ("Capacity", "capacity"),
            ("Number of filters", "layers"),
        ] {
            assert_eq!(self.recording[recorded], info.int(ours), "{ours}");
        }
    }
}
