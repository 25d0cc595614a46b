//! Times contenders in turn, round after round, and takes medians.

use std::rc::Rc;
use std::time::{Duration, Instant};

use cacheguard_harness::{Client, Server};
use cacheguard_workload::percentile;

use crate::generator::{Traffic, drive};
use crate::rig::{cpu_time, median};
use crate::traffic::groups::Invalidator;

/// Commands in flight on a connection. Large batches go fewer at a time, but never under four.
pub const DEPTH: u64 = 64;
const ITEMS_IN_FLIGHT: u64 = 4096;
/// Keeps a round without pipelining about as long as one with it.
const MOST_UNPIPELINED: u64 = 16_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Pipelined,
    Unpipelined,
}

pub struct Contender {
    pub name: &'static str,
    server: Rc<Server>,
    traffic: Box<dyn Traffic>,
    items_per_round: u64,
    before_round: Box<dyn Fn(&mut Client)>,
    invalidation: Option<&'static str>,
    /// Operations never repeat, so a miss or an add is always of something new.
    next_operation: u64,
}

#[derive(Clone, Copy)]
pub struct Round {
    /// Server CPU for one item, in nanoseconds.
    pub cpu: f64,
    pub items_per_second: f64,
    pub p50: Duration,
    pub p99: Duration,
}

impl Contender {
    pub fn new(
        name: &'static str,
        server: &Rc<Server>,
        items_per_round: u64,
        traffic: impl Traffic + 'static,
    ) -> Self {
        Self {
            name,
            server: server.clone(),
            traffic: Box::new(traffic),
            items_per_round,
            before_round: Box::new(|_| ()),
            invalidation: None,
            next_operation: 0,
        }
    }

    /// Untimed work that puts the server in the same state for each round.
    pub fn before_round(mut self, prepare: impl Fn(&mut Client) + 'static) -> Self {
        self.before_round = Box::new(prepare);
        self
    }

    /// An [`Invalidator`] sends this command during each round, and its cost counts too.
    pub fn amid(mut self, invalidation: &'static str) -> Self {
        self.invalidation = Some(invalidation);
        self
    }

    fn round(&mut self, mode: Mode) -> Round {
        let items = self.traffic.items();
        let count = self.items_per_round / items;
        let (count, depth) = match mode {
            Mode::Pipelined => (count, (ITEMS_IN_FLIGHT / items).clamp(4, DEPTH)),
            Mode::Unpipelined => (count.min(MOST_UNPIPELINED), 1),
        };
        let operations = self.next_operation..self.next_operation + count;
        self.next_operation = operations.end;

        let mut admin = self.server.client();
        (self.before_round)(&mut admin);
        let invalidator = self
            .invalidation
            .map(|command| Invalidator::start(&self.server, command));
        let (cpu_before, start) = (cpu_time(&mut admin), Instant::now());
        let mut latencies = drive(&self.server, &*self.traffic, operations, depth);
        let (elapsed, cpu) = (start.elapsed(), cpu_time(&mut admin) - cpu_before);
        invalidator.map(Invalidator::stop);
        let items = (count * items) as f64;
        Round {
            cpu: cpu.as_nanos() as f64 / items,
            items_per_second: items / elapsed.as_secs_f64(),
            p50: percentile(&mut latencies, 0.5),
            p99: percentile(&mut latencies, 0.99),
        }
    }
}

/// One contender's rounds.
pub struct Rounds(Vec<Round>);

impl Rounds {
    pub fn median<T: Copy + Default + PartialOrd>(&self, figure: fn(&Round) -> T) -> T {
        median(self.0.iter().map(figure))
    }

    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.median(|round| round.cpu).round() as u64)
    }

    /// How many times less CPU this takes than `other`, round by round, so that drift cancels out.
    pub fn speedups<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = f64> + 'a {
        self.0
            .iter()
            .zip(&other.0)
            .map(|(ours, theirs)| theirs.cpu / ours.cpu)
    }
}

/// The results are in the order of the contenders, who take turns at going first.
pub fn race(contenders: &mut [Contender], mode: Mode, rounds: usize) -> Vec<Rounds> {
    let mut results: Vec<_> = contenders.iter().map(|_| Rounds(Vec::new())).collect();
    for round in 0..rounds {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            results[index].0.push(contenders[index].round(mode));
        }
    }
    results
}
