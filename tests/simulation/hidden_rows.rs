//! One seeded schedule for promise 7: writers that skip `CACHE.INVALIDATE`, and guards that come and go.

use std::collections::{BTreeMap, BTreeSet};

use cacheguard::cache::Status;
use cacheguard::cache::time::{Millis, SECOND};
use cacheguard::filter::{Filter, Limits, Spec, State};
use fastrand::Rng;

use crate::ledger::{Checked, Promise, check};
use crate::node::Node;
use crate::sabotage::Sabotage;
use crate::timelines::poll;

const IDS: u32 = 40;
const NULL_TTL: Millis = 5 * SECOND;
const GUARD: &str = "k:* FILTER ids VERIFY auto";

/// Declares the node's filter complete, first making it of these ids if there is none.
pub fn seal(node: &mut Node, ids: impl Iterator<Item = u32>) {
    let now = node.trust().now;
    let filter = node.space.filter.get_or_insert_with(|| {
        let mut filter = Filter::new(Spec::DEFAULT, 1, &Limits::NONE).unwrap();
        ids.for_each(|id| _ = filter.add(id.to_string().as_bytes(), &Limits::NONE));
        filter
    });
    filter.seal(None, Some(0), now).unwrap();
}

/// Asks for a key and loads it if told to. Returns the reply's status.
pub fn fetch(node: &mut Node, key: &str, exists: bool) -> Status {
    let reply = poll(node, key);
    if let Some(token) = reply.token() {
        node.fill(key, token, exists.then_some(b"row")).unwrap();
    }
    reply.status
}

pub struct Catalogue {
    rng: Rng,
    pub node: Node,
    /// Each row, and whether its writer told the cache.
    rows: BTreeMap<u32, bool>,
}

impl Catalogue {
    pub fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut node = Node::new(seed, &[&format!("* NULLTTL {NULL_TTL}ms"), GUARD], sabotage);
        seal(&mut node, 0..0);
        let (rng, rows) = (Rng::with_seed(seed), BTreeMap::new());
        Self { rng, node, rows }
    }

    pub fn run(&mut self, steps: usize) -> Checked {
        for _ in 0..steps {
            let id = self.rng.u32(..IDS);
            match self.rng.u32(..100) {
                0..60 => _ = self.read(id)?,
                60..66 => self.insert(id),
                66..68 => self.disturb_guard(),
                68..72 => self.restore_guard(),
                _ => self.node.pass(self.rng.u64(..50)),
            }
        }
        self.restore_guard();
        // A null marker may stand for one NULLTTL, and the filter's word for another.
        let mut hidden: BTreeSet<_> = self.rows.keys().copied().collect();
        for _ in 0..=2 * NULL_TTL / SECOND + 1 {
            for id in 0..IDS {
                if self.read(id)? {
                    hidden.remove(&id);
                }
                self.node.pass(SECOND / Millis::from(IDS));
            }
        }
        check(hidden.is_empty(), Promise::NoRowStaysHidden)
    }

    /// Returns whether the caller got a row.
    fn read(&mut self, id: u32) -> Result<bool, Promise> {
        let status = fetch(
            &mut self.node,
            &format!("k:{id}"),
            self.rows.contains_key(&id),
        );
        let filter = self.node.space.filter.as_ref().unwrap();
        // A filter that says it is sealed has missed no invalidation.
        let is_sealed = filter.state(self.node.trust().since) == State::Sealed;
        let was_announced = self.rows.get(&id) == Some(&true);
        check(
            !(status == Status::Absent && is_sealed && was_announced),
            Promise::AbsentIsTrue,
        )?;
        Ok(status.has_value() || (status == Status::Lock && self.rows.contains_key(&id)))
    }

    fn insert(&mut self, id: u32) {
        if !self.rows.contains_key(&id) {
            let announces = self.rng.bool();
            self.rows.insert(id, announces);
            if announces {
                self.node.invalidate(&format!("k:{id}"), 0);
            }
        }
    }

    fn disturb_guard(&mut self) {
        match self.rng.u32(..8) {
            0 => self.node.unguard("k:*"),
            1 => self.node.guard("k:* RESET"),
            2 => self.node.guard("k:1*"),
            _ => self
                .node
                .guard(&format!("k:* TTL {}s", self.rng.u32(1..100))),
        }
    }

    fn restore_guard(&mut self) {
        self.node.unguard("k:1*");
        self.node.guard(GUARD);
        if self.node.space.is(Sabotage::ReturningGuardTrustsFilter) {
            seal(&mut self.node, 0..0);
        }
    }
}
