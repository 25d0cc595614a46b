//! One seeded schedule of readers, loaders, writers, rebuilds and accidents.

use std::collections::BTreeMap;

use cacheguard::cache::time::Millis;
use cacheguard::cache::{ClientId, Fill, Outcome, Reply, Request, Status, Ticket, Token};
use cacheguard::filter::{Capacity, Filter, Limits, Spec};
use fastrand::Rng;

use crate::database::{Acknowledged, Row, version_of};
use crate::ledger::{Checked, Grant, Ledger, Promise, Rules, check, guard_of};
use crate::node::Node;
use crate::sabotage::Sabotage;

const KEYS: usize = 8;
const CLIENTS: usize = 6;

fn name(key: usize) -> String {
    format!("{}:{key}", ["a", "b"][guard_of(key)])
}

#[derive(Clone, Copy)]
struct Call {
    grant: Grant,
    acknowledged: Acknowledged,
}

struct Blocked {
    call: Call,
    ticket: Ticket,
    deadline: Millis,
}

struct Loading {
    key: usize,
    token: Token,
    /// What the database said, once it has been asked.
    row: Option<Option<Vec<u8>>>,
}

struct Rebuild {
    id: u64,
    next_key: usize,
}

pub struct World {
    rng: Rng,
    pub node: Node,
    ledger: Ledger,
    rows: Vec<Row>,
    clients: [ClientId; CLIENTS],
    blocked: BTreeMap<ClientId, Blocked>,
    loading: Vec<Loading>,
    rebuild: Option<Rebuild>,
    last_number: u64,
    pub seen: BTreeMap<&'static str, u64>,
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pick = |choices: &[u64]| *rng.choice(choices).unwrap();
        let rules = Rules {
            lease: pick(&[5, 20, 60]),
            grace: pick(&[0, 15, 80]),
            cooldown: pick(&[0, 0, 0, 10]),
            max_loads: [pick(&[0, 1, 2]), pick(&[0, 3, 12])].map(|limit| limit as usize),
            max_loads_in_all: pick(&[0, 2, 4]) as usize,
            rate_in_all: pick(&[0, 0, 0, 30, 150]),
        };
        let all = format!(
            "* LEASE {}ms GRACE {}ms COOLDOWN {}ms MAXLOADS {} RATE {} TTL {}ms NULLTTL 30ms STALE {}ms EARLY {}",
            rules.lease,
            rules.grace,
            rules.cooldown,
            rules.max_loads_in_all,
            rules.rate_in_all,
            pick(&[15, 100]),
            pick(&[0, 40]),
            pick(&[0, 40]),
        );
        let [a, b] = rules.max_loads;
        let a = format!("a:* MAXLOADS {a} FILTER ids VERIFY {}", pick(&[0, 5]));
        let b = format!("b:* MAXLOADS {b} FILTER ids");
        Self {
            node: Node::new(seed, &[&all, &a, &b], sabotage),
            ledger: Ledger::new(rules),
            rows: (0..KEYS).map(|_| Row::new(rng.bool())).collect(),
            clients: std::array::from_fn(|client| client as ClientId),
            blocked: BTreeMap::new(),
            loading: Vec::new(),
            rebuild: None,
            last_number: CLIENTS as u64,
            seen: BTreeMap::new(),
            rng,
        }
    }

    pub fn run(&mut self, steps: usize) -> Checked {
        for _ in 0..steps {
            // Skewed, so that some keys are hot.
            let key = self.rng.usize(..KEYS).min(self.rng.usize(..KEYS));
            match self.rng.u32(..100) {
                0..30 => self.read(&[key])?,
                30..33 => self.read(&[key, (key + 1) % KEYS, (key + 2) % KEYS, key])?,
                33..55 => self.go_on_loading()?,
                55..67 => self.write(key),
                67..77 => self.go_on_rebuilding(),
                77..81 => self.accident(key),
                _ => (0..self.rng.u32(1..8)).try_for_each(|_| self.tick())?,
            }
            self.collect_answers()?;
            self.node.check_invariants();
        }
        (0..1200).try_for_each(|_| self.tick())?;
        self.node.pass(1000);
        check(self.node.is_idle(), Promise::NothingIsWasted)
    }

    fn fresh_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn tick(&mut self) -> Checked {
        self.node.tick();
        self.collect_answers()
    }

    fn collect_answers(&mut self) -> Checked {
        for answer in self.node.answers() {
            if let Some(Blocked { call, .. }) = self.blocked.remove(&answer.client) {
                *self.seen.entry("woken").or_default() += 1;
                self.judge(call, answer.reply, answer.value.as_deref())?;
            }
        }
        let now = self.node.now;
        self.blocked.values().try_for_each(|blocked| {
            let Grant { key, nested, .. } = blocked.call.grant;
            check(now < blocked.deadline, Promise::EveryWaitEnds)?;
            check(
                !self.ledger.lease_is_possible(key, nested, now),
                Promise::NothingIsWasted,
            )
        })
    }

    /// More than one key is a batch, which never blocks.
    fn read(&mut self, keys: &[usize]) -> Checked {
        let client = self.clients[self.rng.usize(..CLIENTS)];
        if self.blocked.contains_key(&client) {
            return Ok(());
        }
        let mut request = Request {
            client,
            suspect_verify_rate: 20,
            ..Request::default()
        };
        if keys.len() == 1 {
            request.wait = self.rng.u64(..3) * self.rng.u64(1..40);
            request.force = self.rng.u32(..15) == 0;
            request.nested = self.rng.u32(..10) == 0;
        }
        request.batch = (keys.len() > 1).then(|| self.node.batch());
        let number = self.fresh_number();
        for &key in keys {
            let call = Call {
                grant: Grant {
                    key,
                    client,
                    call: number,
                    nested: request.nested,
                },
                acknowledged: self.rows[key].acknowledged,
            };
            match self.node.read(&name(key), request) {
                Ok(Outcome::Reply(reply)) => {
                    let value = self.node.value(&name(key), reply).map(<[u8]>::to_vec);
                    self.judge(call, reply, value.as_deref())?;
                }
                Ok(Outcome::Blocked(ticket)) => {
                    let deadline = self.node.now + request.wait;
                    let blocked = Blocked {
                        call,
                        ticket,
                        deadline,
                    };
                    self.blocked.insert(client, blocked);
                }
                Err(_) => assert!(self.node.space.out_of_memory),
            }
        }
        Ok(())
    }

    fn judge(&mut self, call: Call, reply: Reply, value: Option<&[u8]>) -> Checked {
        *self.seen.entry(reply.status.name()).or_default() += 1;
        let (key, Acknowledged { any, fresh }) = (call.grant.key, call.acknowledged);
        let was_missing = self.rows[key].was_missing_since(fresh);
        match reply.status {
            Status::Hit => check(value.map(version_of) >= Some(fresh), Promise::NoStaleFill)?,
            Status::Stale | Status::Refresh => {
                check(value.map(version_of) >= Some(any), Promise::NoStaleFill)?
            }
            Status::Null => check(was_missing, Promise::NoStaleFill)?,
            Status::Absent => check(was_missing, Promise::AbsentIsTrue)?,
            Status::Wait | Status::Limited => assert!(reply.number >= 1),
            Status::Lock | Status::Invalid => {}
        }
        if let Some(token) = reply.token() {
            self.ledger.granted(token, call.grant, self.node.now)?;
            let row = None;
            self.loading.push(Loading { key, token, row });
        }
        Ok(())
    }

    /// A loader asks the database, extends its lease, fails, dies or fills.
    fn go_on_loading(&mut self) -> Checked {
        if self.loading.is_empty() {
            return Ok(());
        }
        let (index, now) = (self.rng.usize(..self.loading.len()), self.node.now);
        let Loading { key, token, row } = self.loading.swap_remove(index);
        match (self.rng.u32(..20), row) {
            (0, _) => {}
            (1..3, _) => {
                let backoff = self.rng.u64(..2) * self.rng.u64(1..30);
                let accepted = self.node.unlock(&name(key), token, backoff);
                self.ledger.handed_back(token, accepted, now)?;
                if accepted {
                    self.ledger.back_off(key, now + backoff);
                }
            }
            (3..5, row) => {
                let duration = self.rng.u64(1..50);
                let accepted = self.node.extend(&name(key), token, duration);
                self.ledger.extended(token, accepted, now + duration, now)?;
                self.loading.push(Loading { key, token, row });
            }
            (_, None) => {
                let row = Some(self.rows[key].read());
                self.loading.push(Loading { key, token, row });
            }
            (_, Some(row)) => {
                let filled = self.node.fill(&name(key), token, row.as_deref());
                self.ledger.handed_back(token, filled != Ok(false), now)?;
                if filled == Ok(true) {
                    self.ledger.replaced(key);
                }
            }
        }
        Ok(())
    }

    /// A writer commits, and on its next turn tells the cache in one of the ways that it may.
    fn write(&mut self, key: usize) {
        let (row, name) = (&mut self.rows[key], name(key));
        if !row.being_written {
            return row.commit(self.rng.u32(..3) > 0);
        }
        let way = if row.was_just_inserted() {
            0
        } else {
            self.rng.u32(..6)
        };
        match (way, row.read()) {
            (1, _) => self.node.invalidate(&name, 25),
            (2, _) => self.node.delete(&name),
            (3, Some(value)) => self.node.set_plain(&name, &value, 50),
            (4, Some(value)) => self.node.put(
                &name,
                Fill {
                    row: Some(&value),
                    ..Fill::default()
                },
            ),
            _ => self.node.invalidate(&name, 0),
        }
        match (way, row.read()) {
            (2, _) | (3 | 4, Some(_)) => self.ledger.replaced(key),
            _ => self.ledger.invalidated(key),
        }
        row.being_written = false;
        row.acknowledged.fresh = row.version();
        if way != 1 {
            row.acknowledged.any = row.version();
        }
    }

    /// Tiny, so that it grows, and overflows when memory is short.
    fn new_filter(&mut self) -> (Spec, u64) {
        let capacity = Capacity::new(2).unwrap();
        let spec = Spec {
            capacity,
            ..Spec::DEFAULT
        };
        let seed = self.rng.u64(..);
        let create = || Filter::new(spec, seed, &Limits::NONE).unwrap();
        self.node.space.filter.get_or_insert_with(create);
        (spec, seed)
    }

    /// `BF.REBUILD`, then the table read row by row while it changes, then `BF.SEAL … BUILD`.
    fn go_on_rebuilding(&mut self) {
        let ((spec, seed), new_id) = (self.new_filter(), self.fresh_number());
        let now = self.node.trust().now;
        let filter = self.node.space.filter.as_mut().unwrap();
        self.rebuild = match self.rebuild.take() {
            None => {
                filter
                    .rebuild(spec, seed, new_id, now, &Limits::NONE)
                    .unwrap();
                Some(Rebuild {
                    id: new_id,
                    next_key: 0,
                })
            }
            Some(Rebuild { id, next_key: KEYS }) => {
                // Fails if the filter was evicted on the way, or overflowed.
                let _ = filter.seal(Some(id), Some(0), now);
                None
            }
            Some(Rebuild { id, next_key }) => {
                for key in (next_key..next_key + 2).filter(|&key| self.rows[key].read().is_some()) {
                    filter.add(key.to_string().as_bytes(), &Limits::NONE);
                }
                let next_key = next_key + 2;
                Some(Rebuild { id, next_key })
            }
        };
    }

    fn accident(&mut self, key: usize) {
        match self.rng.u32(..20) {
            0 => {
                self.node.flush();
                (0..KEYS).for_each(|key| self.ledger.replaced(key));
            }
            1 => {
                self.node.restart(self.rng.u64(..));
                self.ledger.restart();
                self.blocked.clear();
            }
            2 => self.node.space.filter = None,
            3..7 => self.node.space.out_of_memory = self.rng.u32(..3) == 0,
            7..13 => {
                self.node.delete(&name(key));
                self.ledger.replaced(key);
            }
            _ => {
                let (index, new) = (self.rng.usize(..CLIENTS), self.fresh_number());
                let client = std::mem::replace(&mut self.clients[index], new);
                if let Some(blocked) = self.blocked.remove(&client) {
                    self.node.end_wait(blocked.ticket);
                }
                self.node.disconnect(client);
                self.ledger.disconnected(client);
            }
        }
    }
}
