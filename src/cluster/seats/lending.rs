//! Moving seats between primaries, within a settled round.

use super::pool::{Ask, Pool};
use super::{PACE, PATIENCE, Seats};
use crate::cluster::peer::Retry;
use crate::cluster::{Local, Millis, NodeId};

impl Seats {
    /// Takes what was given, promises what is asked for, and gives what is promised and free.
    pub(super) fn trade(&mut self, local: &impl Local, now: Millis) {
        for (&peer, account) in &mut self.accounts {
            let Some(report) = account.report.as_mut().filter(|it| it.round == self.round) else {
                continue;
            };
            let given = std::mem::take(&mut report.given);
            for ((pool, taken), given) in self.pools.iter_mut().zip(&mut account.taken).zip(given) {
                if given > *taken {
                    pool.held += (given - *taken).min(pool.limit.seats);
                    (*taken, self.next_ask) = (given, Retry::default());
                }
            }
            for (pool, ask) in self.pools.iter_mut().zip(std::mem::take(&mut report.asks)) {
                if let Some(ask) = ask {
                    let running = local.usage(&pool.limit.pattern).running;
                    pool.promise(
                        peer,
                        ask,
                        pool.limit.seats / self.primaries as u64,
                        running,
                        now,
                    );
                }
            }
        }
        for (index, pool) in self
            .pools
            .iter_mut()
            .enumerate()
            .filter(|it| it.1.has_promises())
        {
            pool.hand_over(local.usage(&pool.limit.pattern).running, |to, seats| {
                if let Some(account) = self.accounts.get_mut(&to) {
                    self.news += 1;
                    account.given[index] += seats;
                    (account.news, account.retry) = (self.news, Some(Retry::default()));
                }
            });
        }
    }

    /// Peers are asked one at a time, in turn: quickly while that brings seats.
    pub(super) fn next_to_ask(
        &mut self,
        local: &impl Local,
        has_slots: bool,
        now: Millis,
    ) -> Option<(NodeId, Vec<Option<Ask>>)> {
        if now < self.next_look || self.accounts.is_empty() {
            return None;
        }
        self.next_look = now + PACE;
        let mut is_short = false;
        let ask = |pool: &mut Pool| {
            let urgent = pool.notice(local.usage(&pool.limit.pattern), now);
            is_short |= urgent;
            let equal = pool.limit.seats / self.primaries as u64;
            pool.ask(urgent, if has_slots { equal } else { 0 })
        };
        let asks: Vec<_> = self.pools.iter_mut().map(ask).collect();
        if is_short && !self.was_short {
            self.next_ask = Retry::default();
        }
        let longest_gap = if is_short { PATIENCE } else { 4 * PATIENCE };
        self.was_short = is_short;
        if asks.iter().all(Option::is_none) || !self.next_ask.fire(longest_gap, now) {
            return None;
        }
        let mut peers = self.accounts.keys().copied();
        let next = peers.clone().find(|&peer| Some(peer) > self.last_asked);
        self.last_asked = next.or(peers.next());
        Some((self.last_asked?, asks))
    }
}
