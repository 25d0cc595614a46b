//! Sharing each `MAXLOADS` among the primaries.
//!
//! Whenever the primaries or the limits change, a new *round* begins. Each node stops lending and
//! reports the seats that it brings. Once it has every report, it works out the same division as
//! the others, and the round is *settled*. From then on seats only move from one node to another:
//! the giver drops them first, and reports the total that it has given in this round. So a lost
//! report lowers the sum until it is sent again, and a repeated one changes nothing.

mod lending;
mod pool;
mod report;

use std::collections::BTreeMap;

pub use pool::Limit;
pub use report::{Report, Round};

use self::pool::{Pool, divide};
use self::report::Account;
use super::peer::Retry;
use super::{Local, Millis, NodeId, codec};

/// The least time between two reports to a peer, and between two looks at this node's needs.
const PACE: Millis = 10;
/// The longest wait before a report is repeated, or a node that lacks seats asks the next peer.
const PATIENCE: Millis = 400;

#[derive(Default)]
pub struct Seats {
    run: u64,
    pools: Vec<Pool>,
    accounts: BTreeMap<NodeId, Account>,
    /// The primaries that take part, in order, and this node's place among them.
    members: Vec<NodeId>,
    place: usize,
    /// The members and the silent primaries.
    primaries: usize,
    round: Round,
    /// Set when this node has left the round, and has yet to enter the next.
    left: bool,
    brought: Vec<u64>,
    settled: bool,
    news: u64,
    next_look: Millis,
    next_ask: Retry,
    last_asked: Option<NodeId>,
    was_short: bool,
}

impl Seats {
    pub fn restart(&mut self, run: u64) {
        self.run = run;
        self.accounts.clear();
        self.members.clear();
    }

    /// Keeps one seat of each limit, since the others may count as free by now.
    pub fn surrender(&mut self) {
        self.leave_round();
        self.pools.iter_mut().for_each(|pool| pool.held = 1);
    }

    pub fn set_limits(&mut self, limits: Vec<Limit>) {
        if self.pools.iter().map(|pool| &pool.limit).eq(&limits) {
            return;
        }
        let pool = |limit: Limit| {
            let found = self
                .pools
                .binary_search_by(|it| it.limit.pattern.cmp(&limit.pattern));
            Pool::new(limit, found.ok().map(|index| &self.pools[index]))
        };
        self.pools = limits.into_iter().map(pool).collect();
        self.leave_round();
    }

    pub fn set_members(
        &mut self,
        me: NodeId,
        peers: impl Iterator<Item = NodeId>,
        primaries: usize,
    ) {
        let mut members: Vec<_> = peers.collect();
        let place = members.partition_point(|&peer| peer < me);
        members.insert(place, me);
        if members != self.members || primaries != self.primaries {
            let peers = members.iter().filter(|&&id| id != me);
            let account = |&id| (id, self.accounts.remove(&id).unwrap_or_default());
            self.accounts = peers.map(account).collect();
            (self.members, self.place, self.primaries) = (members, place, primaries);
            self.leave_round();
        }
    }

    fn leave_round(&mut self) {
        (self.left, self.settled) = (true, false);
        self.pools.iter_mut().for_each(Pool::drop_promises);
    }

    /// Nodes that see the same terms meet in the highest round that any of them has entered.
    fn choose_round(&self) -> Round {
        let mut round = self.round;
        if self.left {
            let run = |id| {
                self.accounts
                    .get(id)
                    .map_or(self.run, |account| account.run)
            };
            let members: Vec<_> = self.members.iter().map(|id| (&id.0[..], run(id))).collect();
            let limits: Vec<_> = self.pools.iter().map(|pool| &pool.limit).collect();
            round.terms = codec::digest(&(members, self.primaries, limits));
            round.number = round.number.saturating_add(1);
        }
        let theirs = self
            .accounts
            .values()
            .filter_map(|it| Some(it.report.as_ref()?.round));
        theirs
            .filter(|it| it.terms == round.terms)
            .fold(round, Round::max)
    }

    fn enter_round(&mut self, round: Round, local: &impl Local) {
        self.leave_round();
        (self.round, self.left) = (round, false);
        let brings = |pool: &Pool| pool.held.max(local.usage(&pool.limit.pattern).running);
        self.brought = self.pools.iter().map(brings).collect();
        self.news += 1;
        for account in self.accounts.values_mut() {
            account.given = vec![0; self.pools.len()];
            account.taken = vec![0; self.pools.len()];
            (account.news, account.retry) = (self.news, Some(Retry::default()));
        }
    }

    pub fn receive(&mut self, from: NodeId, report: Report) {
        let Some(account) = self.accounts.get_mut(&from) else {
            return;
        };
        let (their_run, our_run) = report.runs;
        account.owes_reply |= report.wants_reply;
        let has_restarted = std::mem::replace(&mut account.run, their_run) != their_run;
        if has_restarted || report.news >= account.seen {
            account.seen = report.news;
            account
                .retry
                .take_if(|_| our_run == self.run && report.seen >= account.news);
            account.report = Some(report);
        }
        if has_restarted {
            self.leave_round();
        }
    }

    /// Returns the reports to send.
    pub fn advance(
        &mut self,
        local: &impl Local,
        has_slots: bool,
        now: Millis,
    ) -> Vec<(NodeId, Report)> {
        let round = self.choose_round();
        if round != self.round {
            self.enter_round(round, local);
        }
        if !self.settled {
            self.settle();
        }
        let mut asking = None;
        if self.settled {
            self.trade(local, now);
            asking = self.next_to_ask(local, has_slots, now);
        }
        let mut reports = Vec::new();
        for (&id, account) in &mut self.accounts {
            let asks = asking
                .take_if(|(asked, _)| *asked == id)
                .map(|(_, asks)| asks);
            let may_speak = account.quiet_until <= now;
            let is_due = may_speak
                && account
                    .retry
                    .as_mut()
                    .is_some_and(|it| it.fire(PATIENCE, now));
            if is_due || (may_speak && account.owes_reply) || asks.is_some() {
                (account.owes_reply, account.quiet_until) = (false, now + PACE);
                let report = Report {
                    runs: (self.run, account.run),
                    news: account.news,
                    seen: account.seen,
                    wants_reply: account.retry.is_some(),
                    round: self.round,
                    brought: self.brought.clone(),
                    given: account.given.clone(),
                    asks: asks.unwrap_or_default(),
                };
                reports.push((id, report));
            }
        }
        reports
    }

    /// A silent primary's equal share is set aside for it.
    fn shared(&self, pool: &Pool) -> u64 {
        pool.limit.seats * self.members.len() as u64 / self.primaries as u64
    }

    fn settle(&mut self) {
        let agrees = |it: &&Report| it.round == self.round && it.brought.len() == self.pools.len();
        let reports = self
            .accounts
            .values()
            .map(|it| it.report.as_ref().filter(agrees));
        let Some(mut brought) = reports
            .map(|it| Some(&it?.brought))
            .collect::<Option<Vec<_>>>()
        else {
            return;
        };
        brought.insert(self.place, &self.brought);
        for index in 0..self.pools.len() {
            let held: Vec<_> = brought.iter().map(|brought| brought[index]).collect();
            self.pools[index].held = divide(self.shared(&self.pools[index]), &held)[self.place];
        }
        self.settled = true;
    }

    pub fn settled_round(&self) -> Option<Round> {
        self.settled.then_some(self.round)
    }

    /// A member that has not answered this node's report.
    pub fn unheard(&self) -> Option<NodeId> {
        let mut accounts = self.accounts.iter();
        accounts
            .find(|(_, it)| it.retry.is_some())
            .map(|(&id, _)| id)
    }

    pub fn allowances(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.pools
            .iter()
            .map(|pool| (&pool.limit.pattern[..], pool.allowance()))
    }

    pub fn next_due(&self) -> Option<Millis> {
        let report_due = |it: &Account| {
            let due = if it.owes_reply { 0 } else { it.retry?.due };
            Some(due.max(it.quiet_until))
        };
        let is_trading = self.was_short || self.pools.iter().any(Pool::has_promises);
        let look =
            (self.settled && is_trading && !self.accounts.is_empty()).then_some(self.next_look);
        self.accounts
            .values()
            .filter_map(report_due)
            .chain(look)
            .min()
    }
}
