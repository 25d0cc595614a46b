//! Starting, watching and stopping the clients.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cacheguard_harness::{Status, eventually};

use crate::Router;
use crate::database::Database;
use crate::loads::{GRACE, LEASE, Loads, MAX_LOADS};
use crate::reader::Reader;
use crate::writer::Writer;

pub(crate) const PATTERN: &str = "row:{}:*";
const READERS: usize = 12;
const HOT_IDS: usize = 8;
const SHELVES: usize = 50;

#[derive(Clone, Copy)]
pub struct Plan {
    pub seed: u64,
    pub ids: usize,
    /// The ids are spread over this many hash tags, each with its own filter.
    pub tags: usize,
    pub value_bytes: usize,
    /// Each client's pause between two requests.
    pub pause: Duration,
    /// Redis may lose its last writes, so an invalidation counts only once a replica has it.
    pub primary_may_crash: bool,
    /// Slots move key by key, so a filter that is no longer `sealed` may reject a new row.
    pub filters_may_miss_adds: bool,
    /// Fills carry tags, groups are invalidated, and some rows are read before their lease.
    pub groups: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            seed: 1,
            ids: 1200,
            tags: 1,
            value_bytes: 32,
            pause: Duration::from_millis(2),
            primary_may_crash: false,
            filters_may_miss_adds: false,
            groups: false,
        }
    }
}

impl Plan {
    /// The load arguments of every server that takes the traffic.
    pub fn guard() -> String {
        let (lease, grace) = (LEASE.as_millis(), GRACE.as_millis());
        format!(
            "guard {PATTERN} FILTER ids:{{}} ID uint TTL 20s NULLTTL 2s STALE 5s \
             LEASE {lease}ms GRACE {grace}ms MAXLOADS {MAX_LOADS}"
        )
    }

    pub fn key(&self, id: usize) -> String {
        format!("row:{{{}}}:{id}", id % self.tags)
    }

    pub fn filter(tag: usize) -> String {
        format!("ids:{{{tag}}}")
    }

    /// The tag that this row shares with some others.
    pub(crate) fn shelf(id: usize) -> String {
        format!("shelf:{}", id % SHELVES)
    }

    /// Whether readers may take this row from a snapshot, which rules out invalidating it by `DEL`.
    pub(crate) fn has_snapshots(&self, id: usize) -> bool {
        self.groups && id.is_multiple_of(2)
    }

    pub(crate) fn popular_id(&self, rng: &mut fastrand::Rng) -> usize {
        let among = if rng.bool() { HOT_IDS } else { self.ids };
        rng.usize(..among)
    }
}

pub(crate) struct World {
    pub plan: Plan,
    pub database: Database,
    loads: Mutex<Loads>,
    tally: Mutex<BTreeMap<String, u64>>,
    stopping: AtomicBool,
}

impl World {
    pub fn loads(&self) -> MutexGuard<'_, Loads> {
        self.loads.lock().expect("no thread has failed")
    }

    fn tally(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.tally.lock().expect("no thread has failed")
    }

    pub fn count(&self, event: &str) {
        *self.tally().entry(event.into()).or_default() += 1;
    }

    fn repeat(&self, mut step: impl FnMut()) {
        while !self.stopping.load(Ordering::Relaxed) {
            step();
            thread::sleep(self.plan.pause);
        }
    }
}

/// Stops on drop.
pub struct Traffic {
    world: Arc<World>,
    router: Router,
    threads: Vec<JoinHandle<()>>,
}

impl Traffic {
    /// Builds the filters on whichever of these servers take writes, and starts the clients.
    pub fn start(plan: Plan, ports: &[u16]) -> Self {
        let world = Arc::new(World {
            plan,
            database: Database::new(plan.ids, plan.value_bytes),
            loads: Mutex::default(),
            tally: Mutex::default(),
            stopping: AtomicBool::new(false),
        });
        let (router, threads) = (Router::new(ports), Vec::new());
        let mut traffic = Self {
            world,
            router,
            threads,
        };
        traffic.rebuild_filters();
        let mut seeds = fastrand::Rng::with_seed(plan.seed);
        for number in 0..=READERS {
            let (world, router, rng) = (traffic.world.clone(), Router::new(ports), seeds.fork());
            traffic.threads.push(thread::spawn(move || {
                let world = &*world;
                if number == READERS {
                    let mut writer = Writer { world, router, rng };
                    world.repeat(|| writer.step());
                } else {
                    let mut reader = Reader {
                        number,
                        world,
                        router,
                        rng,
                    };
                    world.repeat(|| reader.step());
                }
            }));
        }
        traffic
    }

    /// In the order that is safe beside a live database.
    pub fn rebuild_filters(&mut self) {
        let World { plan, database, .. } = &*self.world;
        for tag in 0..plan.tags {
            let filter = Plan::filter(tag);
            let build = self.router.run(("BF.REBUILD", &filter)).int();
            let ids = (tag..plan.ids).step_by(plan.tags);
            let ids: Vec<_> = ids.filter(|&id| database.select(id).is_some()).collect();
            for ids in ids.chunks(500) {
                self.router.run(("BF.MADD", &filter, ids));
            }
            let seal = self.router.run_here(("BF.SEAL", &filter, "BUILD", build));
            // A filter that was evicted half-way is right to refuse.
            let sealed = seal.is_some_and(|reply| !reply.is_error());
            self.world
                .count(if sealed { "rebuilds" } else { "refused_seals" });
        }
    }

    /// How often each status was seen, and each kind of act done.
    pub fn tally(&self) -> BTreeMap<String, u64> {
        self.world.tally().clone()
    }

    /// Panics if a client has.
    #[track_caller]
    pub fn check(&self) {
        let failed = self.threads.iter().any(JoinHandle::is_finished);
        assert!(!failed, "a client saw a fault: see its message above");
    }

    /// Waits until the clients have done this much more of `event`, which is a name in the tally.
    #[track_caller]
    pub fn await_more(&self, more: u64, event: &str) {
        let count = || self.world.tally().get(event).copied().unwrap_or(0);
        let goal = count() + more;
        eventually(&format!("there are {more} more {event}"), || {
            self.check();
            count() >= goal
        });
    }

    fn halt(&mut self) -> bool {
        self.world.stopping.store(true, Ordering::Relaxed);
        let failures = self.threads.drain(..).filter_map(|it| it.join().err());
        failures.count() == 0
    }

    /// Ends the clients, then checks that no filter still hides a row.
    #[track_caller]
    pub fn finish(mut self) -> BTreeMap<String, u64> {
        assert!(self.halt(), "a client saw a fault: see its message above");
        let World { plan, database, .. } = &*self.world;
        for id in 0..plan.ids {
            let Some(value) = database.select(id) else {
                continue;
            };
            let key = plan.key(id);
            eventually(&format!("{key} is no longer absent"), || {
                let reply = self.router.run(("CACHE.GETORLOCK", &key)).triple();
                if let Some(token) = reply.token() {
                    self.router.run(("CACHE.SET", &key, token, &value));
                }
                reply.status != Status::Absent
            });
        }
        self.tally()
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.halt();
    }
}
