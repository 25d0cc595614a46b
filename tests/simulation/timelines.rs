//! Incidents at their real size and length, which virtual time makes quick.

use std::collections::BTreeMap;

use cacheguard::cache::time::{Millis, SECOND};
use cacheguard::cache::{Answer, ClientId, Fill, Outcome, Reply, Request, Status, Token};

use crate::node::Node;

fn node(guards: &[&str]) -> Node {
    Node::new(7, guards, None)
}

fn waiting(client: ClientId, wait: Millis) -> Request {
    Request {
        client,
        wait,
        suspect_verify_rate: 100,
        ..Request::default()
    }
}

fn ask(node: &mut Node, key: &str, request: Request) -> Option<Reply> {
    match node.read(key, request).unwrap() {
        Outcome::Reply(reply) => Some(reply),
        Outcome::Blocked(_) => None,
    }
}

pub fn poll(node: &mut Node, key: &str) -> Reply {
    ask(node, key, waiting(0, 0)).unwrap()
}

fn put(node: &mut Node, key: &str) {
    let row = Some(&b"old"[..]);
    node.put(
        key,
        Fill {
            row,
            ..Fill::default()
        },
    );
}

fn lease(node: &mut Node, key: &str) -> Token {
    poll(node, key).token().unwrap()
}

/// Clients that each make one blocking call, and load if they are told to.
struct Crowd {
    node: Node,
    keys: BTreeMap<ClientId, String>,
    /// By the time at which the query ends.
    queries: BTreeMap<(Millis, ClientId), Token>,
    query_time: Millis,
    /// Queries fail, and their loaders ask for this back-off.
    failing: Option<Millis>,
    query_starts: Vec<(Millis, ClientId)>,
    most_queries: usize,
    /// When each call ended, and how.
    ended: BTreeMap<ClientId, (Millis, Status)>,
}

impl Crowd {
    fn new(guards: &[&str], query_time: Millis) -> Self {
        Self {
            node: node(guards),
            keys: BTreeMap::new(),
            queries: BTreeMap::new(),
            query_time,
            failing: None,
            query_starts: Vec::new(),
            most_queries: 0,
            ended: BTreeMap::new(),
        }
    }

    fn arrive(&mut self, key: &str, wait: Millis) -> ClientId {
        let client = self.keys.len() as ClientId + 1;
        self.keys.insert(client, key.into());
        if let Some(reply) = ask(&mut self.node, key, waiting(client, wait)) {
            self.hear(client, reply);
        }
        client
    }

    fn hear(&mut self, client: ClientId, reply: Reply) {
        let now = self.node.now;
        self.ended.insert(client, (now, reply.status));
        if let Some(token) = reply.token() {
            self.queries.insert((now + self.query_time, client), token);
            self.query_starts.push((now, client));
            self.most_queries = self.most_queries.max(self.queries.len());
        }
    }

    fn listen(&mut self) {
        for Answer { client, reply, .. } in self.node.answers() {
            self.hear(client, reply);
        }
    }

    fn pass(&mut self, span: Millis) {
        for _ in 0..span {
            self.listen();
            self.node.tick();
            while let Some(query) = self
                .queries
                .first_entry()
                .filter(|q| q.key().0 <= self.node.now)
            {
                let ((_, client), token) = query.remove_entry();
                let key = &self.keys[&client];
                match self.failing {
                    Some(backoff) => self.node.unlock(key, token, backoff),
                    None => self.node.fill(key, token, Some(b"row")).unwrap(),
                };
            }
            self.listen();
        }
    }

    fn count(&self, status: Status) -> usize {
        self.ended
            .values()
            .filter(|(_, ended)| *ended == status)
            .count()
    }
}

#[test]
fn three_thousand_waiters_on_one_key_cause_one_load() {
    let mut crowd = Crowd::new(&[], 200);
    (0..3000).for_each(|_| _ = crowd.arrive("hot", 5 * SECOND));
    crowd.pass(200);
    assert_eq!(
        (crowd.count(Status::Lock), crowd.count(Status::Hit)),
        (1, 2999)
    );
}

#[test]
fn three_thousand_cold_keys_load_a_hundred_at_a_time_in_order() {
    let mut crowd = Crowd::new(&[], 200);
    (0..3000).for_each(|i| _ = crowd.arrive(&format!("k:{i}"), 10 * SECOND));
    crowd.pass(30 * 200);
    assert_eq!((crowd.most_queries, crowd.node.stat("fills")), (100, 3000));
    assert!(crowd.query_starts.is_sorted_by_key(|(_, client)| client));
    crowd.pass(2 * SECOND);
    assert!(crowd.node.is_idle());
}

#[test]
fn a_dead_loader_is_replaced_at_the_lapse_by_the_oldest_waiter() {
    let mut crowd = Crowd::new(&[], 200);
    let start = crowd.node.now;
    lease(&mut crowd.node, "k");
    let waiters = [(); 3].map(|()| crowd.arrive("k", 10 * SECOND));
    crowd.pass(5 * SECOND + 200);
    assert_eq!(crowd.query_starts, [(start + 5 * SECOND, waiters[0])]);
    assert_eq!(crowd.count(Status::Hit), 2);
}

/// More loads than the engine keeps unbooked, of which every other one ends in time.
#[test]
fn among_twenty_thousand_loads_each_lease_lapses_at_its_own_instant() {
    let mut node = node(&["* GRACE 100ms MAXLOADS 0"]);
    for number in 0..20_000 {
        let (key, lease) = (format!("k:{number}"), Some(1 + number / 2 * 7 % 50));
        let request = Request {
            lease,
            ..waiting(0, 0)
        };
        let token = ask(&mut node, &key, request).unwrap().token().unwrap();
        if number % 2 == 0 {
            assert_eq!(node.fill(&key, token, Some(b"row")), Ok(true));
        }
    }
    for elapsed in 1..=150 {
        node.tick();
        assert_eq!(node.stat("lapsed_leases"), 200 * elapsed.min(50));
        assert_eq!(node.stat("tokens"), 200 * (150 - elapsed).min(50));
    }
    node.pass(2 * SECOND);
    assert!(node.is_idle());
}

#[test]
fn thirty_second_queries_under_a_five_second_lease_stay_within_maxloads() {
    let mut crowd = Crowd::new(&["k:* MAXLOADS 20 LEASE 5s"], 30 * SECOND);
    (0..200).for_each(|i| _ = crowd.arrive(&format!("k:{}", i % 10), 100 * SECOND));
    crowd.pass(31 * SECOND);
    assert_eq!((crowd.most_queries, crowd.node.stat("fills")), (20, 10));
    assert_eq!(crowd.count(Status::Hit) + crowd.count(Status::Lock), 200);
}

#[test]
fn failing_loads_go_one_at_a_time_and_every_wait_ends_on_time() {
    let mut crowd = Crowd::new(&[], 10);
    crowd.failing = Some(100);
    let start = crowd.node.now;
    (0..500).for_each(|_| _ = crowd.arrive("k", 2 * SECOND));
    crowd.pass(2 * SECOND);
    let starts: Vec<_> = crowd
        .query_starts
        .iter()
        .map(|(at, _)| at - start)
        .collect();
    assert_eq!(starts, (0..2000).step_by(110).collect::<Vec<_>>());
    assert_eq!(crowd.ended.len(), 500);
}

#[test]
fn while_loads_fail_a_stale_value_is_served_up_to_its_limit() {
    let mut node = node(&["* TTL 1s STALE 3s JITTER 0"]);
    put(&mut node, "k");
    node.pass(SECOND);
    for _ in 0..30 {
        let refresh = poll(&mut node, "k");
        assert_eq!(refresh.status, Status::Refresh);
        assert!(node.unlock("k", refresh.number, 100));
        node.pass(99);
        assert_eq!(poll(&mut node, "k").status, Status::Stale);
        node.pass(1);
    }
    assert_eq!(poll(&mut node, "k").status, Status::Lock);
}

#[test]
fn nested_loaders_get_past_full_seats_also_when_they_have_to_wait() {
    let mut node = node(&["* MAXLOADS 2 LEASE 1s"]);
    lease(&mut node, "outer");
    let inner = lease(&mut node, "inner");
    let nested = |client| Request {
        nested: true,
        ..waiting(client, SECOND)
    };
    assert_eq!(ask(&mut node, "inner", waiting(1, SECOND)), None);
    assert_eq!(ask(&mut node, "inner", nested(2)), None);
    assert!(
        ask(&mut node, "other", nested(3))
            .unwrap()
            .token()
            .is_some()
    );
    node.unlock("inner", inner, 0);
    let promoted: Vec<_> = node
        .answers()
        .iter()
        .map(|a| (a.client, a.reply.status))
        .collect();
    assert_eq!(promoted, [(2, Status::Lock)]);
}

#[test]
fn a_key_written_faster_than_it_loads_starves_nobody() {
    let mut crowd = Crowd::new(&["k:* MAXLOADS 8"], 200);
    let mut arrivals = Vec::new();
    for round in 0..300 {
        crowd.node.invalidate("k:hot", 0);
        arrivals.push((crowd.arrive("k:hot", 5 * SECOND), crowd.node.now, 400));
        if round % 5 == 0 {
            arrivals.push((
                crowd.arrive(&format!("k:{round}"), 5 * SECOND),
                crowd.node.now,
                0,
            ));
        }
        crowd.pass(10);
    }
    crowd.pass(SECOND);
    for (client, arrived, patience) in arrivals {
        let (ended, status) = crowd.ended[&client];
        assert!(matches!(status, Status::Hit | Status::Lock) && ended - arrived <= patience);
    }
}

#[test]
fn freed_seats_go_round_the_guards() {
    let mut crowd = Crowd::new(&["* MAXLOADS 1", "noisy:*", "quiet:*"], 10);
    (0..100).for_each(|i| _ = crowd.arrive(&format!("noisy:{i}"), 10 * SECOND));
    (0..5).for_each(|i| _ = crowd.arrive(&format!("quiet:{i}"), 10 * SECOND));
    crowd.pass(100);
    let quiet = crowd
        .query_starts
        .iter()
        .filter(|(_, client)| *client > 100);
    assert_eq!(quiet.count(), 5);
}

#[test]
fn the_rate_promotes_waiters_with_no_further_traffic() {
    let mut crowd = Crowd::new(&["k:* RATE 50"], 1);
    (0..200).for_each(|i| _ = crowd.arrive(&format!("k:{i}"), 10 * SECOND));
    crowd.pass(2 * SECOND);
    assert_eq!(crowd.count(Status::Lock), 5 + 100);
}

#[test]
fn raising_or_moving_a_limit_frees_its_waiters() {
    let mut crowd = Crowd::new(&["k:* MAXLOADS 1"], SECOND);
    for key in ["k:1", "k:2", "k:3", "k:x1"] {
        crowd.arrive(key, SECOND);
    }
    for (guard, running) in [("k:x*", 2), ("k:* MAXLOADS 2", 3), ("k:* RESET", 4)] {
        crowd.node.guard(guard);
        assert_eq!(crowd.node.stat("loads_running"), running);
    }
}

#[test]
fn a_cool_down_spans_an_invalidation_and_ends_with_its_setting() {
    let mut crowd = Crowd::new(&["k:* COOLDOWN 1h"], 10);
    crowd.arrive("k:1", SECOND);
    crowd.pass(10);
    crowd.node.invalidate("k:1", 0);
    crowd.arrive("k:1", SECOND);
    crowd.node.guard("k:* COOLDOWN 50ms");
    crowd.pass(100);
    let [(first, _), (second, _)] = crowd.query_starts[..] else {
        panic!("{:?}", crowd.query_starts);
    };
    assert_eq!(second - first, 50);
}

#[test]
fn a_token_outlives_its_value_and_the_refresh_gets_a_whole_ttl() {
    let mut node = node(&["* TTL 1s STALE 1s JITTER 0"]);
    put(&mut node, "k");
    node.pass(1900);
    let token = lease(&mut node, "k");
    node.pass(20 * SECOND);
    assert_eq!(node.fill("k", token, Some(b"new")), Ok(true));
    assert_eq!(node.ttl("k"), Some(2 * SECOND));
}

#[test]
fn an_empty_entry_goes_with_its_last_waiter() {
    let mut node = node(&["* MAXLOADS 1"]);
    lease(&mut node, "other");
    assert_eq!(ask(&mut node, "k", waiting(1, 50)), None);
    assert!(node.ttl("k").is_some());
    node.pass(51);
    assert_eq!(node.ttl("k"), None);
}

#[test]
fn a_poller_learns_how_long_loads_take() {
    let mut node = node(&[]);
    let polls: Vec<_> = (0..4)
        .map(|key| {
            let (key, done) = (key.to_string(), node.now + 800);
            let token = lease(&mut node, &key);
            let (mut polls, mut next_poll) = (0, node.now);
            while next_poll < done {
                node.pass(next_poll - node.now);
                next_poll += poll(&mut node, &key).number;
                polls += 1;
            }
            node.pass(done - node.now);
            node.fill(&key, token, Some(b"row")).unwrap();
            (polls, next_poll - done)
        })
        .collect();
    assert!(polls[0].0 < 15);
    assert_eq!(polls[1..], [(1, 50); 3]);
}

#[test]
fn refreshes_give_way_to_a_failing_database_until_one_succeeds() {
    let mut crowd = Crowd::new(&["* TTL 1s STALE 1h"], 5);
    let keys: Vec<_> = (0..500).map(|key| key.to_string()).collect();
    keys.iter().for_each(|key| put(&mut crowd.node, key));
    crowd.pass(SECOND);
    let mut keys = keys.iter().cycle();
    let mut read_for = |crowd: &mut Crowd, span| {
        for _ in 0..span {
            keys.by_ref()
                .take(2)
                .for_each(|key| _ = crowd.arrive(key, 0));
            crowd.pass(1);
        }
    };
    crowd.failing = Some(100);
    read_for(&mut crowd, 10 * SECOND);
    assert!((90..130).contains(&crowd.query_starts.len()));
    assert_eq!(
        crowd.count(Status::Stale) + crowd.count(Status::Refresh),
        20_000
    );
    crowd.failing = None;
    read_for(&mut crowd, 400);
    assert_eq!(crowd.node.stat("fills"), 500);
}

#[test]
fn the_loads_of_a_closed_connection_are_abandoned_a_share_at_a_time() {
    let mut node = node(&["* MAXLOADS 0 LEASE 10ms GRACE 1h"]);
    (0..5000).for_each(|key| _ = lease(&mut node, &key.to_string()));
    node.pass(20);
    node.disconnect(0);
    assert!(node.stat("loads_running") > 3000);
    node.pass(5);
    assert_eq!(node.stat("loads_running"), 0);
}
