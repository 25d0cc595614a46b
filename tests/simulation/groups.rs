//! One seeded schedule for promise 8, `SNAPSHOT` and `SETTLE`: pages that depend on rows.
//!
//! Time here is the database's. After a failover the node's own clock may be behind it.

use std::collections::BTreeMap;

use cacheguard::cache::entry::{Tag, tag};
use cacheguard::cache::guard::Pattern;
use cacheguard::cache::time::Millis;
use cacheguard::cache::{ClientId, Fill, Group, Outcome, Reply, Request, Status, Token};
use fastrand::Rng;

use crate::keyspace::Stored;
use crate::ledger::{Checked, Promise, check};
use crate::node::Node;
use crate::sabotage::Sabotage;

const PAGES: usize = 6;
const TAGS: usize = 3;
const WINDOW: Millis = 60;

/// Page 0 has no tag, and the last has two.
fn tags_of(page: usize) -> Vec<usize> {
    (0..TAGS).filter(|tag| page >> tag & 1 == 1).collect()
}

fn hashed(tags: &[usize]) -> Vec<Tag> {
    tags.iter()
        .map(|number| tag(&number.to_le_bytes()))
        .collect()
}

/// The guard `a:x*` is narrower than `a:*`.
fn name(page: usize) -> String {
    format!("{}{page}", ["a:", "a:x", "b:"][page % 3])
}

/// A change to a page's rows, which was reported at once.
#[derive(Clone, Copy)]
struct Write {
    at: Millis,
    /// How long the old page may still be served as stale.
    window: Millis,
    by_group: bool,
}

/// Where loaders read from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Primary,
    /// A transaction that began up to this long before the lease.
    Transaction(Millis),
    /// A database replica that lags by less than this, which is also `SETTLE`.
    Replica(Millis),
}

struct Loading {
    page: usize,
    token: Token,
    granted_at: Millis,
    /// The page's version, which is the number of its writes, and the age of the transaction.
    read: Option<(usize, Millis)>,
}

/// A call, with the number of the page's writes that came before it.
#[derive(Clone, Copy)]
struct Call {
    page: usize,
    writes: usize,
    began_at: Millis,
}

pub struct Shop {
    rng: Rng,
    node: Node,
    source: Source,
    clock_lag: Millis,
    writes: [Vec<Write>; PAGES],
    loading: Vec<Loading>,
    blocked: BTreeMap<ClientId, Call>,
    /// With the number of the page's writes at the time.
    dumps: Vec<(usize, usize, Stored)>,
    last_client: ClientId,
    pub seen: BTreeMap<&'static str, u64>,
}

impl Shop {
    pub fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let source = [
            Source::Primary,
            Source::Transaction(25),
            Source::Replica(20),
        ][rng.usize(..3)];
        let settle = if let Source::Replica(lag) = source {
            lag
        } else {
            0
        };
        let all = format!("* TTL 400ms STALE 100ms LEASE 30ms GRACE 50ms SETTLE {settle}ms");
        let mut node = Node::new(seed, &[&all, "a:*", "a:x*", "b:*"], sabotage);
        if rng.bool() {
            node.limit_memory();
        }
        Self {
            rng,
            node,
            source,
            clock_lag: 0,
            writes: Default::default(),
            loading: Vec::new(),
            blocked: BTreeMap::new(),
            dumps: Vec::new(),
            last_client: 0,
            seen: BTreeMap::new(),
        }
    }

    fn now(&self) -> Millis {
        self.node.now + self.clock_lag
    }

    pub fn run(&mut self, steps: usize) -> Checked {
        for _ in 0..steps {
            let page = self.rng.usize(..PAGES);
            match self.rng.u32(..100) {
                0..35 => self.read(page)?,
                35..65 => self.go_on_loading(),
                65..69 => self.write(page),
                69..73 => self.accident(page),
                _ => self.node.pass(self.rng.u64(1..12)),
            }
            self.collect_answers()?;
            self.node.check_invariants();
        }
        self.node.pass(100);
        self.collect_answers()?;
        check(self.blocked.is_empty(), Promise::EveryWaitEnds)
    }

    fn collect_answers(&mut self) -> Checked {
        for answer in self.node.answers() {
            let call = self.blocked.remove(&answer.client).unwrap();
            self.judge(call, answer.reply, answer.value.as_deref())?;
        }
        Ok(())
    }

    fn read(&mut self, page: usize) -> Checked {
        self.last_client += 1;
        let request = Request {
            client: self.last_client,
            wait: self.rng.u64(..2) * 60,
            ..Request::default()
        };
        let (writes, began_at) = (self.writes[page].len(), self.now());
        let call = Call {
            page,
            writes,
            began_at,
        };
        let Outcome::Reply(reply) = self.node.read(&name(page), request).unwrap() else {
            self.blocked.insert(request.client, call);
            return Ok(());
        };
        let value = self.node.value(&name(page), reply).map(<[u8]>::to_vec);
        self.judge(call, reply, value.as_deref())
    }

    fn judge(&mut self, call: Call, reply: Reply, value: Option<&[u8]>) -> Checked {
        *self.seen.entry(reply.status.name()).or_default() += 1;
        let (page, granted_at) = (call.page, self.now());
        let read = None;
        self.loading.extend(reply.token().map(|token| Loading {
            page,
            token,
            granted_at,
            read,
        }));
        let Some(version) = value.map(|value| usize::from(value[0])) else {
            return Ok(());
        };
        let (tolerated, promise) = match self.source {
            Source::Primary => (0, Promise::GroupsGoAsKeys),
            Source::Transaction(_) => (0, Promise::OldSnapshotsAreRefused),
            // A row lives until the latest invalidation has settled, and may lack an earlier write too.
            Source::Replica(lag) => (2 * lag, Promise::EarlyLoadsSettle),
        };
        // Deadlines are on the node's clock, so one that has gone back moves them.
        let mut missed = self.writes[page][..call.writes].iter().skip(version);
        missed.try_for_each(|write| {
            let window = if reply.status == Status::Hit {
                0
            } else {
                write.window
            };
            let grace = window.max(tolerated);
            check(
                grace > 0 && call.began_at < write.at + grace + self.clock_lag,
                promise,
            )
        })
    }

    fn go_on_loading(&mut self) {
        if self.loading.is_empty() {
            return;
        }
        let load = self
            .loading
            .swap_remove(self.rng.usize(..self.loading.len()));
        let Some((version, snapshot)) = load.read else {
            let (seen_until, snapshot) = match self.source {
                Source::Primary => (Millis::MAX, 0),
                Source::Transaction(most) => {
                    let age = self.rng.u64(1..most);
                    (load.granted_at - age, age)
                }
                Source::Replica(lag) => (self.now() - self.rng.u64(..lag), 0),
            };
            let version = self.writes[load.page]
                .iter()
                .filter(|write| write.at < seen_until)
                .count();
            let read = Some((version, snapshot));
            return self.loading.push(Loading { read, ..load });
        };
        let fill = Fill {
            row: Some(&[version as u8]),
            tags: &hashed(&tags_of(load.page)),
            snapshot,
            ttl: None,
        };
        let stored = self
            .node
            .fill_with(&name(load.page), load.token, fill)
            .unwrap();
        *self
            .seen
            .entry(if stored { "stored" } else { "refused" })
            .or_default() += 1;
    }

    /// Changes the rows of a page, of a tag, of all tags or of a guard.
    fn write(&mut self, page: usize) {
        let (window, one_tag) = (self.rng.u64(..2) * self.rng.u64(1..WINDOW), page % TAGS);
        let pattern = |text: &str| Group::Pattern(Pattern::parse(text.as_bytes()).unwrap());
        let (group, covers): (_, &dyn Fn(usize) -> bool) = match self.rng.u32(..8) {
            0 | 1 => (None, &|other| other == page),
            2 => (Some(pattern("a:*")), &|other| name(other).starts_with("a:")),
            3 => (Some(pattern("a:x*")), &|other| {
                name(other).starts_with("a:x")
            }),
            4 => (Some(Group::Tagged), &|other| !tags_of(other).is_empty()),
            _ => (Some(Group::Tags(hashed(&[one_tag]))), &|other| {
                tags_of(other).contains(&one_tag)
            }),
        };
        match &group {
            Some(group) => self.node.invalidate_group(group, window),
            None => self.node.invalidate(&name(page), window),
        }
        let (at, by_group) = (self.now(), group.is_some());
        for page in (0..PAGES).filter(|&page| covers(page)) {
            self.writes[page].push(Write {
                at,
                window,
                by_group,
            });
        }
    }

    fn accident(&mut self, page: usize) {
        match self.rng.u32(..40) {
            0..4 => {
                self.node.restart(self.rng.u64(..));
                self.blocked.clear();
            }
            4..8 => {
                self.clock_lag += self.node.fail_over(self.rng.u64(..));
                self.blocked.clear();
            }
            8 => {
                let others: Vec<_> = (0..4000).map(|_| self.rng.usize(TAGS..)).collect();
                self.node.invalidate_group(&Group::Tags(hashed(&others)), 0);
            }
            9..13 => {
                let pattern = ["a:*", "a:x*"][page % 2];
                self.node.unguard(pattern);
                self.node.guard(pattern);
            }
            13..26 => {
                let dump = self.node.dump(&name(page));
                self.dumps
                    .extend(dump.map(|dump| (page, self.writes[page].len(), dump)));
            }
            _ => {
                let Some((page, writes, dump)) = self.dumps.pop() else {
                    return;
                };
                // Nothing is promised of a dump that is older than an invalidation of its very key.
                if self.writes[page][writes..]
                    .iter()
                    .all(|write| write.by_group)
                {
                    self.node.restore(&name(page), dump);
                }
            }
        }
    }
}
