//! Promise 9, on seeded schedules of commands, loads and mishaps.

use cacheguard::cluster::{Change, Group, Invalidation, Millis};

use crate::ledger::{Ledger, OPTIONS, PATTERNS, Promise, check_rest};
use crate::node::{Sabotage, options};
use crate::topology::NODE_TIMEOUT;
use crate::world::{STEP, Weather, World, configured};

struct Schedule {
    world: World,
    ledger: Ledger,
}

type Outcome = Result<(), Promise>;

impl Schedule {
    fn any_primary(&mut self) -> usize {
        let serving: Vec<_> = self.world.topology.serving().collect();
        self.world.rng.choice(serving).unwrap()
    }

    fn any_change(&mut self) -> Change {
        let rng = &mut self.world.rng;
        let pattern = rng.choice(PATTERNS).unwrap().to_vec();
        let group = match rng.u8(..12) {
            0 => return Change::Unguard(PATTERNS[1].into()),
            1..=4 => {
                let reset = pattern != b"*" && rng.u8(..4) == 0;
                let options = options(rng.choice(OPTIONS).unwrap(), rng.u64(12..60));
                return Change::Guard {
                    pattern,
                    reset,
                    options,
                };
            }
            5 | 6 => Group::Pattern(pattern),
            7 => Group::Tagged,
            _ => Group::Tags(vec![[rng.u8(..4); 6]]),
        };
        Change::Invalidate(Invalidation {
            db: 0,
            group,
            stale: 0,
        })
    }

    /// Commands and loads, most of the loads on one node.
    fn carry_on(&mut self, span: Millis) -> Outcome {
        let hot = self.any_primary();
        let (calm, busy) = (self.world.rng.u8(1..20), self.world.rng.bool());
        for step in 0..span / STEP {
            self.world.step();
            if self.world.rng.u8(..60) == 0 {
                let (node, change) = (self.any_primary(), self.any_change());
                self.ledger.submit(&mut self.world, node, change);
            }
            self.ledger.follow(&mut self.world)?;
            for node in self.world.topology.serving() {
                let pattern = self.world.rng.choice(PATTERNS).unwrap();
                let wants = node == hot || (busy && self.world.rng.u8(..calm) == 0);
                if wants && self.world.try_load(node, pattern) {
                    self.ledger.check_loads(&self.world, pattern)?;
                }
            }
            if step % 8 == 0 {
                self.ledger.check_changes(&self.world)?;
            }
        }
        Ok(())
    }

    fn stop(&mut self, node: usize) {
        self.world.stop(node);
        self.ledger.stopped(node);
    }

    fn mishap(&mut self) -> Outcome {
        let node = self.any_primary();
        // Stands for a snapshot, or for a replica that lags.
        let earlier = self.world.nodes[node].engine.data.clone();
        self.carry_on(1000)?;
        let absence = self.world.rng.u64(100..3 * NODE_TIMEOUT);
        match self.world.rng.u8(..6) {
            0 => {
                self.world.part(node);
                self.carry_on(absence)?;
                self.world.reunite(node);
            }
            1 => {
                self.stop(node);
                self.carry_on(absence)?;
                let data = if self.world.rng.bool() {
                    earlier
                } else {
                    configured(30)
                };
                self.world.restart(node, data);
            }
            2 => {
                let data = self.world.nodes[node].engine.data.clone();
                self.world.fail_over(node, data);
            }
            3 | 4 => {
                match self.world.rng.bool() {
                    true => self.stop(node),
                    false => self.world.part(node),
                }
                self.carry_on(NODE_TIMEOUT + 500)?;
                let promoted = self.world.fail_over(node, earlier);
                self.carry_on(absence)?;
                let data = self.world.nodes[promoted].engine.data.clone();
                self.ledger.stopped(node);
                self.world.restart(node, data);
            }
            _ => self.new_shard()?,
        }
        // Records are safe while one node has them, so the next mishap waits for the recovery.
        while self
            .world
            .topology
            .serving()
            .any(|it| !self.world.nodes[it].cluster.is_caught_up())
        {
            self.carry_on(500)?;
            if self.world.now > 200_000 {
                return Err(Promise::OneSetOfGuards);
            }
        }
        Ok(())
    }

    fn new_shard(&mut self) -> Outcome {
        let node = self.world.join(configured(30));
        while !self.world.topology.is_known(node) {
            self.carry_on(100)?;
        }
        self.carry_on(300)?;
        self.world.topology.roles[node].imports = true;
        self.carry_on(500)?;
        self.world.topology.roles[node].has_slots = true;
        Ok(())
    }
}

fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Ledger, Promise> {
    let mut world = World::new(3 + seed as usize % 3, 30, seed, sabotage);
    let mut percent = || world.rng.choice([0, 0, 5, 25]).unwrap();
    world.weather = Weather {
        lost: percent(),
        repeated: percent(),
        late: percent(),
    };
    let mut schedule = Schedule {
        world,
        ledger: Ledger::default(),
    };
    for _ in 0..3 {
        schedule.mishap()?;
    }
    schedule.carry_on(1000)?;
    let Schedule { mut world, ledger } = schedule;
    world.weather = Weather::default();
    for _ in 0..12 {
        world.pass(5000);
        if check_rest(&world).is_ok() {
            break;
        }
    }
    check_rest(&world).map(|()| ledger)
}

#[test]
fn a_cluster_acts_as_one_server_on_every_schedule() {
    // `SIMULATION_SEEDS` asks for a longer search.
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(200, |count| count.parse().unwrap());
    let (mut confirmed, mut failed) = (0, 0);
    for seed in 0..seeds {
        let ledger = run(seed, None).unwrap_or_else(|broken| panic!("seed {seed}: {broken:?}"));
        confirmed += ledger.confirmed as u64;
        failed += ledger.failed as u64;
    }
    assert!(
        confirmed > 10 * seeds && failed > seeds,
        "{confirmed} and {failed}"
    );
}

#[test]
fn each_broken_rule_is_caught_as_its_promise() {
    let cases = [
        (Sabotage::LoadsAreHiddenFromLenders, Promise::OneLoadLimit),
        (Sabotage::AllowancesNeverFall, Promise::OneLoadLimit),
        (Sabotage::UnreachableOwnersAreLeftOut, Promise::OneLoadLimit),
        (
            Sabotage::UnreachableOwnersAreLeftOut,
            Promise::GroupsGoEverywhere,
        ),
        (Sabotage::TagsAreNotForgotten, Promise::GroupsGoEverywhere),
        (
            Sabotage::MissedStampsAreDropped,
            Promise::GroupsGoEverywhere,
        ),
        (Sabotage::ComparisonsChangeNoGuard, Promise::OneSetOfGuards),
        (Sabotage::TimerStops, Promise::EveryChangeEnds),
    ];
    for (sabotage, promise) in cases {
        let caught = (0..100).any(|seed| run(seed, Some(sabotage)).err() == Some(promise));
        assert!(caught, "{sabotage:?} went unnoticed");
    }
}
