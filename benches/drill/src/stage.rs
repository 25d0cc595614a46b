//! Runs one incident with one strategy on a fresh Redis, and judges every answer.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cacheguard_harness::Server;
use cacheguard_workload::{Reader, Strategy, crowd, load_filter, percentile};

use crate::database::{Application, Database, ROWS};
use crate::incident::Incident;

pub const CLIENTS: usize = 3000;
pub const FILTER_ERROR_RATE: f64 = 0.01;
const GUARD: &str = "CACHE.GUARD product:* FILTER products MAXLOADS 100 STALE 1m";
/// Clients that warm the cache: few enough for the database.
const WARMERS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Right,
    /// Older than an invalidation that was acknowledged before the request began, or wrongly missing.
    Stale,
    Failed,
}

#[derive(Clone)]
pub struct Request {
    answer: Answer,
    time: Range<Instant>,
}

pub struct Outcome {
    pub incident: Incident,
    pub strategy: Strategy,
    pub requests: u64,
    pub queries: u64,
    pub peak_connections: u64,
    pub failed: u64,
    pub failed_while_up: u64,
    pub stale: u64,
    pub redis_commands: u64,
    /// Of the requests that got an answer.
    pub p50: Duration,
    pub p99: Duration,
}

pub struct Stage {
    pub application: Application,
    redis: Server,
    strategy: Strategy,
    ttl: Duration,
    /// By id, the newest version whose invalidation has been acknowledged.
    acknowledged: Vec<AtomicU64>,
}

fn key(id: u64) -> String {
    format!("product:{id}")
}

impl Stage {
    fn new(incident: Incident, strategy: Strategy, database: &Database) -> Result<Self> {
        let redis = Server::with().without_debug().start();
        let ttl = incident.ttl();
        if strategy == Strategy::Cacheguard {
            let mut admin = redis.client();
            admin
                .run((GUARD, "TTL", format!("{}s", ttl.as_secs())))
                .ok();
            load_filter(&mut admin, "products", FILTER_ERROR_RATE, &database.ids()?);
        }
        let acknowledged = (0..=ROWS).map(|_| AtomicU64::new(1)).collect();
        Ok(Self {
            application: database.application(),
            redis,
            strategy,
            ttl,
            acknowledged,
        })
    }

    pub fn readers(&self, count: usize) -> Vec<Reader> {
        self.strategy.readers(&self.redis, count, self.ttl)
    }

    fn warm(&self, readers: &mut [Reader], ids: u64) -> Result<()> {
        let warmers = readers.iter_mut().take(WARMERS).collect();
        let warmed = crowd(warmers, |index, reader| {
            let mut share = (1..=ids).skip(index).step_by(WARMERS);
            share.all(|id| self.read(reader, id).answer == Answer::Right)
        });
        ensure!(!warmed.contains(&false), "the cache could not be warmed");
        Ok(())
    }

    pub fn read(&self, reader: &mut Reader, id: u64) -> Request {
        let at_least = self
            .acknowledged
            .get(id as usize)
            .map(|version| version.load(SeqCst));
        let start = Instant::now();
        let row = reader.get_or_load(&key(id), || {
            let version = self.application.select(id)?;
            Ok(version.map(|version| version.to_be_bytes().into()))
        });
        let version = |row: Vec<u8>| u64::from_be_bytes(row.try_into().expect("what was stored"));
        let answer = match row.map(|row| row.map(version)) {
            Ok(version) if version.is_some() == at_least.is_some() && version >= at_least => {
                Answer::Right
            }
            Ok(_) => Answer::Stale,
            Err(_) => Answer::Failed,
        };
        Request {
            answer,
            time: start..Instant::now(),
        }
    }

    pub fn invalidate(&self, cache: &mut Reader, id: u64, version: u64) -> Result<()> {
        cache.invalidate(&key(id))?;
        self.acknowledged[id as usize].fetch_max(version, SeqCst);
        Ok(())
    }

    pub fn delete(&self, id: u64) {
        self.redis.client().run(("UNLINK", key(id))).int();
    }

    fn redis_commands(&self) -> u64 {
        let stats = self.redis.client().info("commandstats");
        let calls = |name: &String| {
            let command = name.strip_prefix("cmdstat_")?.to_lowercase();
            let calls = stats.get(name)?.strip_prefix("calls=")?.split(',').next()?;
            calls
                .parse::<u64>()
                .ok()
                .filter(|_| self.strategy.sends(&command))
        };
        stats.0.keys().filter_map(calls).sum()
    }
}

pub fn run(incident: Incident, strategy: Strategy, database: &mut Database) -> Result<Outcome> {
    let stage = Stage::new(incident, strategy, database)?;
    let mut readers = stage.readers(CLIENTS);
    stage.warm(&mut readers, incident.warm_ids())?;
    database.reset_peak()?;
    let (queries_before, commands_before) = (stage.application.queries(), stage.redis_commands());

    let record = incident.play(&stage, readers, database)?;

    let with = |answer| {
        record
            .requests
            .iter()
            .filter(move |request| request.answer == answer)
    };
    let met_downtime = |time: &Range<Instant>| {
        let overlaps = |down: &Range<Instant>| time.start < down.end && down.start < time.end;
        record.downtime.as_ref().is_some_and(overlaps)
    };
    let answered = with(Answer::Right).chain(with(Answer::Stale));
    let mut latencies: Vec<_> = answered
        .map(|request| request.time.end - request.time.start)
        .collect();
    Ok(Outcome {
        incident,
        strategy,
        requests: record.requests.len() as u64,
        queries: stage.application.queries() - queries_before,
        peak_connections: database.peak_connections()?,
        failed: with(Answer::Failed).count() as u64,
        failed_while_up: with(Answer::Failed)
            .filter(|request| !met_downtime(&request.time))
            .count() as u64,
        stale: with(Answer::Stale).count() as u64,
        redis_commands: stage.redis_commands() - commands_before,
        p50: percentile(&mut latencies, 0.5),
        p99: percentile(&mut latencies, 0.99),
    })
}
