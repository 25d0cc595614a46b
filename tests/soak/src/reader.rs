//! A read-through client that is sometimes slow, fails its query, or dies.

use std::thread::sleep;
use std::time::{Duration, Instant};

use cacheguard_harness::{Command, Status, Triple};

use crate::Router;
use crate::database::Floor;
use crate::loads::{Grant, LEASE, MAX_LOADS};
use crate::traffic::{Plan, World};

pub struct Reader<'a> {
    pub number: usize,
    pub world: &'a World,
    pub router: Router,
    pub rng: fastrand::Rng,
}

/// Rows as a transaction sees them that began before the cache was asked.
struct Snapshot {
    began_at: Instant,
    rows: Vec<Option<String>>,
}

impl Reader<'_> {
    pub fn step(&mut self) {
        let plan = self.world.plan;
        let id = plan.popular_id(&mut self.rng);
        let call = |options: &str| format!("CACHE.GETORLOCK {} {options}", plan.key(id));
        match self.rng.u32(..200) {
            0 => {
                self.router.walk_away_from(call("WAIT 2s"));
                self.world.count("disconnects");
            }
            1..20 => {
                let ids: Vec<_> = (id..plan.ids).step_by(plan.tags).take(5).collect();
                let keys: Vec<_> = ids.iter().map(|&id| plan.key(id)).collect();
                self.read(&ids, ("CACHE.MGETORLOCK", keys));
            }
            20..24 => self.read(&[id], call("FORCE")),
            24..60 => self.read(&[id], call("")),
            60..100 => self.read(&[id], call("WAIT 5ms")),
            _ => self.read(&[id], call("WAIT 2s")),
        }
    }

    fn read(&mut self, ids: &[usize], call: impl Command) {
        let snapshot = self.maybe_begin_transaction(ids);
        let floor = |&id: &usize| self.world.database.row(id).floor;
        let floors: Vec<_> = ids.iter().map(floor).collect();
        let asked_at = Instant::now();
        let reply = self.router.run(call);
        let received_at = Instant::now();
        let server = self.router.run_id().to_owned();
        let replies = match reply.array()[0].0.as_sequence() {
            Some(_) => reply.triples(),
            None => vec![reply.triple()],
        };
        assert_eq!(replies.len(), ids.len());
        let mut leases = Vec::new();
        for ((&id, floor), reply) in ids.iter().zip(floors).zip(&replies) {
            self.check(id, floor, reply);
            leases.extend(reply.token().map(|token| (id, token)));
        }
        if !leases.is_empty() {
            self.load(
                &server,
                &leases,
                Grant {
                    asked_at,
                    received_at,
                },
                snapshot,
            );
        }
    }

    fn maybe_begin_transaction(&mut self, ids: &[usize]) -> Option<Snapshot> {
        let &[id] = ids else { return None };
        (self.world.plan.has_snapshots(id) && self.rng.u32(..4) == 0).then(|| {
            let (began_at, rows) = (Instant::now(), vec![self.world.database.select(id)]);
            sleep(Duration::from_micros(self.rng.u64(..10_000)));
            Snapshot { began_at, rows }
        })
    }

    fn check(&mut self, id: usize, floor: Floor, reply: &Triple) {
        let World { plan, database, .. } = self.world;
        self.world
            .count(&format!("{:?}", reply.status).to_lowercase());
        if database.allows(id, floor, reply) {
            return;
        }
        let why = self.router.run(("CACHE.EXPLAIN", plan.key(id))).fields();
        let from_suspect = reply.status == Status::Absent && why.text("filter_state") != "sealed";
        let row = *database.row(id);
        assert!(
            from_suspect && plan.filters_may_miss_adds,
            "a wrong answer about id {id}, asked at {floor:?}, now {row:?}: {:?} {:?}; {why:?}",
            reply.status,
            reply.value.as_deref().map(String::from_utf8_lossy),
        );
    }

    fn load(
        &mut self,
        server: &str,
        leases: &[(usize, i64)],
        grant: Grant,
        snapshot: Option<Snapshot>,
    ) {
        let world = self.world;
        let ids: Vec<_> = leases.iter().map(|&(id, _)| id).collect();
        let running = world.loads().begin(self.number, server, &ids, grant);
        assert!(running <= MAX_LOADS, "{running} loads run at once");
        let (rows, age) = match snapshot {
            Some(Snapshot { began_at, rows }) => (rows, Some(grant.received_at - began_at)),
            None => (
                ids.iter().map(|&id| world.database.select(id)).collect(),
                None,
            ),
        };
        let fills = age.map_or("fills", |_| "snapshot_fills");
        let fate = self.rng.u32(..400);
        sleep(match fate {
            0 => LEASE + LEASE / 4,
            _ => Duration::from_micros(self.rng.u64(..3000)),
        });
        world.loads().end(self.number);
        if fate == 1 {
            self.router.hang_up();
            return world.count("disconnects");
        }
        for (&(id, token), row) in leases.iter().zip(rows) {
            let key = world.plan.key(id);
            let overtaken = world.loads().was_overtaken(id, grant);
            let tag = world.plan.groups.then(|| ("TAG", Plan::shelf(id)));
            let age = age.map(|age| ("SNAPSHOT", format!("{}ms", age.as_millis() + 1)));
            let (outcome, hand_back) = match (fate, row) {
                (2..12, _) => (
                    "unlocks",
                    ("CACHE.UNLOCK", key, token, "BACKOFF", "10ms").into_cmd(),
                ),
                (_, Some(value)) => (fills, ("CACHE.SET", key, token, value, tag, age).into_cmd()),
                (_, None) => (fills, ("CACHE.SETNULL", key, token, tag, age).into_cmd()),
            };
            let was_valid = self.router.run(hand_back).int() == 1;
            assert!(!(was_valid && overtaken), "id {id} had two leases at once");
            world.count(if was_valid { outcome } else { "voided" });
        }
    }
}
