//! The servers, the bus between them, and the clock.

use std::collections::BTreeMap;

use cacheguard::cluster::{Change, ChangeId, Failure, Health, Millis, Output};

use crate::node::{Data, LONGEST_LOAD, Node, Sabotage, id_of, index_of, options};
use crate::topology::{Role, Topology};

pub const STEP: Millis = 5;
/// How often a host looks at the cluster's nodes.
const POLL: Millis = 100;
/// What Redis puts before each message.
const HEADER: usize = 2256;

/// In percent of the messages.
#[derive(Clone, Copy, Default)]
pub struct Weather {
    pub lost: u8,
    pub repeated: u8,
    /// By up to three seconds.
    pub late: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub messages: usize,
    pub bytes: usize,
}

pub struct World {
    pub now: Millis,
    pub rng: fastrand::Rng,
    pub topology: Topology,
    pub nodes: Vec<Node>,
    pub weather: Weather,
    pub traffic: Traffic,
    pub replies: BTreeMap<ChangeId, Result<(), Failure>>,
    sabotage: Option<Sabotage>,
    /// By time of arrival and order of sending: sender, receiver and bytes.
    bus: BTreeMap<(Millis, usize), (usize, usize, Vec<u8>)>,
}

/// As if `redis.conf` said `guard * MAXLOADS seats`.
pub fn configured(seats: u64) -> Data {
    Data {
        guards: [(b"*".to_vec(), options("maxloads", seats))].into(),
        ..Data::default()
    }
}

pub const OWNER: Role = Role {
    is_primary: true,
    has_slots: true,
    imports: false,
    away_since: None,
    stopped: false,
    is_old: false,
};

impl World {
    /// Primaries that have had time to meet.
    pub fn new(primaries: usize, seats: u64, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut world = Self {
            now: 0,
            rng: fastrand::Rng::with_seed(seed),
            topology: Topology::default(),
            nodes: Vec::new(),
            weather: Weather::default(),
            traffic: Traffic::default(),
            replies: BTreeMap::new(),
            sabotage,
            bus: BTreeMap::new(),
        };
        for _ in 0..primaries {
            world.add(OWNER, configured(seats));
        }
        (0..primaries).for_each(|index| world.topology.gossip(index, || true));
        world.pass(500);
        world
    }

    pub fn add(&mut self, role: Role, data: Data) -> usize {
        self.nodes
            .push(Node::start(data, self.rng.u64(..), self.sabotage));
        let index = self.topology.add(role);
        self.observe(index);
        index
    }

    pub fn join(&mut self, data: Data) -> usize {
        self.add(
            Role {
                has_slots: false,
                ..OWNER
            },
            data,
        )
    }

    pub fn part(&mut self, index: usize) {
        self.topology.roles[index].away_since = Some(self.now);
    }

    pub fn stop(&mut self, index: usize) {
        self.part(index);
        self.topology.roles[index].stopped = true;
        self.nodes[index].engine.loads.clear();
    }

    pub fn reunite(&mut self, index: usize) {
        self.topology.roles[index].away_since = None;
    }

    pub fn restart(&mut self, index: usize, data: Data) {
        self.nodes[index] = Node::start(data, self.rng.u64(..), self.sabotage);
        self.topology.roles[index].stopped = false;
        self.reunite(index);
        self.observe(index);
    }

    /// A replica that holds `data` takes the primary's slots.
    pub fn fail_over(&mut self, old: usize, data: Data) -> usize {
        let new = self.add(Role::default(), data);
        self.topology.gossip(new, || true);
        self.observe(new);
        let demoted = &mut self.topology.roles[old];
        (demoted.is_primary, demoted.has_slots) = (false, false);
        self.topology.roles[new] = OWNER;
        self.topology.gossip(new, || true);
        self.observe(new);
        if !self.topology.roles[old].stopped {
            self.observe(old);
        }
        new
    }

    pub fn submit(&mut self, index: usize, change: Change) -> ChangeId {
        // Each node's clock is off by another amount.
        let time_of_day = self.now + index as u64 % 3 * 40_000;
        self.observe(index);
        let id = self.nodes[index]
            .cluster
            .submit(change, time_of_day, self.now);
        self.advance(index);
        id
    }

    pub fn run(&mut self, index: usize, change: Change) -> Result<(), Failure> {
        let id = self.submit(index, change);
        while !self.replies.contains_key(&id) {
            self.step();
        }
        self.replies[&id]
    }

    pub fn try_load(&mut self, index: usize, pattern: &'static [u8]) -> bool {
        let until = self.now + self.rng.u64(LONGEST_LOAD / 4..LONGEST_LOAD);
        self.nodes[index].engine.try_load(pattern, until)
    }

    fn observe(&mut self, index: usize) {
        let mut view = self.topology.view(index, self.now);
        if self.sabotage == Some(Sabotage::UnreachableOwnersAreLeftOut) {
            view.others.retain(|other| other.health == Health::Up);
        }
        self.nodes[index].cluster.observe(view, self.now);
        self.advance(index);
    }

    fn advance(&mut self, index: usize) {
        if self.topology.roles[index].is_old {
            return;
        }
        for output in self.nodes[index].advance(self.now) {
            match output {
                Output::Send(to, bytes) => self.post(index, index_of(to), bytes),
                Output::Done(id, outcome) => drop(self.replies.insert(id, outcome)),
                _ => unreachable!("the node has carried out the rest"),
            }
        }
    }

    fn post(&mut self, from: usize, to: usize, bytes: Vec<u8>) {
        self.traffic.messages += 1;
        self.traffic.bytes += HEADER + bytes.len();
        let Weather {
            lost,
            repeated,
            late,
        } = self.weather;
        if !self.topology.linked(from, to) || self.rng.u8(..100) < lost {
            return;
        }
        for _ in 0..1 + usize::from(self.rng.u8(..100) < repeated) {
            let delay = if self.rng.u8(..100) < late {
                self.rng.u64(..3000)
            } else {
                1
            };
            let place = (self.now + delay, self.bus.len() + self.rng.usize(..1 << 30));
            self.bus.insert(place, (from, to, bytes.clone()));
        }
    }

    pub fn step(&mut self) {
        self.now += STEP;
        let now = self.now;
        for node in &mut self.nodes {
            node.engine.loads.retain(|&(until, _)| now < until);
        }
        while let Some(arrived) = self.bus.first_entry().filter(|it| it.key().0 <= now) {
            let (from, to, bytes) = arrived.remove();
            if self.topology.roles[to].away_since.is_none() {
                self.nodes[to].cluster.receive(id_of(from), &bytes);
                self.advance(to);
            }
        }
        for index in 0..self.nodes.len() {
            let is_stuck = self.sabotage == Some(Sabotage::TimerStops) && now > 1000;
            if self.topology.roles[index].stopped || is_stuck {
                continue;
            }
            if (now + index as u64 * 7 * STEP).is_multiple_of(POLL) {
                self.topology.gossip(index, || self.rng.u8(..3) > 0);
                self.observe(index);
            } else if self.nodes[index]
                .cluster
                .next_due()
                .is_some_and(|due| due <= now)
            {
                self.advance(index);
            }
        }
    }

    pub fn pass(&mut self, span: Millis) {
        (0..span / STEP).for_each(|_| self.step());
    }

    pub fn allowances(&self) -> Vec<u64> {
        let serving = self.topology.serving();
        serving
            .map(|index| self.nodes[index].engine.allowance(b"*"))
            .collect()
    }
}
