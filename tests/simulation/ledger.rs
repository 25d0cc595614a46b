//! The promises about leases and limits, worked out from the replies alone.

use std::collections::{BTreeMap, BTreeSet};

use cacheguard::cache::time::Millis;
use cacheguard::cache::{ClientId, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    OneLoadPerKey,
    NoStaleFill,
    SlowLoadLands,
    AbsentIsTrue,
    LoadsAreBounded,
    EveryWaitEnds,
    NoRowStaysHidden,
    GroupsGoAsKeys,
    OldSnapshotsAreRefused,
    EarlyLoadsSettle,
    /// Beyond the promises: nobody waits while a lease is to be had, and every table drains.
    NothingIsWasted,
}

pub type Checked = Result<(), Promise>;

pub fn check(holds: bool, promise: Promise) -> Checked {
    holds.then_some(()).ok_or(promise)
}

/// 0 is no limit. Keys belong to guard 0 or 1.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub lease: Millis,
    pub grace: Millis,
    pub cooldown: Millis,
    pub max_loads: [usize; 2],
    pub max_loads_in_all: usize,
    pub rate_in_all: u64,
}

pub fn guard_of(key: usize) -> usize {
    key % 2
}

#[derive(Clone, Copy)]
pub struct Grant {
    pub key: usize,
    pub client: ClientId,
    /// Loads of one call and one guard count once.
    pub call: u64,
    pub nested: bool,
}

struct Load {
    grant: Grant,
    lease_until: Millis,
    voided: bool,
}

pub struct Ledger {
    rules: Rules,
    loads: BTreeMap<Token, Load>,
    issued: BTreeSet<Token>,
    latest: BTreeMap<usize, Token>,
    backoff_until: BTreeMap<usize, Millis>,
    gone: BTreeSet<ClientId>,
    starts: Vec<Millis>,
}

impl Ledger {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            loads: BTreeMap::new(),
            issued: BTreeSet::new(),
            latest: BTreeMap::new(),
            backoff_until: BTreeMap::new(),
            gone: BTreeSet::new(),
            starts: Vec::new(),
        }
    }

    /// A restarted server knows nothing of earlier loads.
    pub fn restart(&mut self) {
        let issued = std::mem::take(&mut self.issued);
        *self = Self {
            issued,
            ..Self::new(self.rules)
        };
    }

    fn runs(&self, load: &Load, now: Millis) -> bool {
        let connected = !self.gone.contains(&load.grant.client);
        now < load.lease_until + if connected { self.rules.grace } else { 0 }
    }

    fn running(&self, now: Millis) -> impl Iterator<Item = Grant> {
        let running = self.loads.values().filter(move |load| self.runs(load, now));
        running.map(|load| load.grant)
    }

    fn is_leased(&self, key: usize, now: Millis) -> bool {
        let mut loads = self.loads.values();
        loads.any(|load| load.grant.key == key && !load.voided && now < load.lease_until)
    }

    fn is_backing_off(&self, key: usize, now: Millis) -> bool {
        self.backoff_until.get(&key).is_some_and(|&end| now < end)
    }

    fn seats(&self, now: Millis) -> BTreeSet<(usize, u64)> {
        let running = self.running(now);
        running
            .map(|grant| (guard_of(grant.key), grant.call))
            .collect()
    }

    fn key_has_its_share(&self, key: usize, now: Millis) -> bool {
        let limits = [
            self.rules.max_loads[guard_of(key)],
            self.rules.max_loads_in_all,
        ];
        let limit = limits.into_iter().filter(|&limit| limit > 0).min();
        let on_key = self.running(now).filter(|grant| grant.key == key).count();
        limit.is_some_and(|limit| on_key >= (limit / 4).max(2))
    }

    fn seats_are_full(&self, key: usize, now: Millis) -> bool {
        let (seats, guard) = (self.seats(now), guard_of(key));
        let in_guard = seats.iter().filter(|(of, _)| *of == guard).count();
        let reached = |count, limit| limit > 0 && count >= limit;
        reached(in_guard, self.rules.max_loads[guard])
            || reached(seats.len(), self.rules.max_loads_in_all)
    }

    /// Says no where a rate or a cool-down makes it hard to tell.
    pub fn lease_is_possible(&self, key: usize, nested: bool, now: Millis) -> bool {
        self.rules.rate_in_all == 0
            && self.rules.cooldown == 0
            && !self.is_leased(key, now)
            && !self.is_backing_off(key, now)
            && (nested || !(self.key_has_its_share(key, now) || self.seats_are_full(key, now)))
    }

    pub fn granted(&mut self, token: Token, grant: Grant, now: Millis) -> Checked {
        let key = grant.key;
        check(self.issued.insert(token), Promise::OneLoadPerKey)?;
        check(!self.is_leased(key, now), Promise::OneLoadPerKey)?;
        let is_start = !self.seats(now).contains(&(guard_of(key), grant.call));
        let over = self.key_has_its_share(key, now) || (is_start && self.seats_are_full(key, now));
        check(grant.nested || !over, Promise::LoadsAreBounded)?;
        check(!self.is_backing_off(key, now), Promise::LoadsAreBounded)?;
        if is_start {
            self.starts.push(now);
            self.check_rate(now)?;
        }
        let load = Load {
            grant,
            lease_until: now + self.rules.lease,
            voided: false,
        };
        self.loads.insert(token, load);
        self.latest.insert(key, token);
        Ok(())
    }

    fn check_rate(&self, now: Millis) -> Checked {
        let rate = self.rules.rate_in_all;
        let allowed = |since: Millis| (rate / 10).max(1) + rate * (now - since) / 1000;
        let mut windows = (1..).zip(self.starts.iter().rev());
        let kept = rate == 0 || windows.all(|(count, &since)| count <= allowed(since));
        check(kept, Promise::LoadsAreBounded)
    }

    fn is_valid(&self, token: Token, now: Millis) -> bool {
        let load = self.loads.get(&token);
        load.is_some_and(|load| !load.voided && now < load.lease_until + self.rules.grace)
    }

    pub fn handed_back(&mut self, token: Token, accepted: bool, now: Millis) -> Checked {
        let valid = self.is_valid(token, now);
        self.loads.remove(&token);
        check(valid || !accepted, Promise::NoStaleFill)?;
        check(accepted || !valid, Promise::SlowLoadLands)
    }

    pub fn extended(
        &mut self,
        token: Token,
        accepted: bool,
        until: Millis,
        now: Millis,
    ) -> Checked {
        let may = self.loads.get(&token).is_some_and(|load| {
            self.is_valid(token, now)
                && self.runs(load, now)
                && self.latest[&load.grant.key] == token
        });
        if let Some(load) = self.loads.get_mut(&token).filter(|_| accepted) {
            load.lease_until = until;
        }
        check(may || !accepted, Promise::OneLoadPerKey)?;
        check(accepted || !may, Promise::SlowLoadLands)
    }

    pub fn back_off(&mut self, key: usize, until: Millis) {
        let end = self.backoff_until.entry(key).or_default();
        *end = until.max(*end);
    }

    pub fn invalidated(&mut self, key: usize) {
        let on_key = self.loads.values_mut().filter(|load| load.grant.key == key);
        on_key.for_each(|load| load.voided = true);
    }

    /// Filled, overwritten, deleted or evicted: the back-off goes too.
    pub fn replaced(&mut self, key: usize) {
        self.invalidated(key);
        self.backoff_until.remove(&key);
    }

    pub fn disconnected(&mut self, client: ClientId) {
        self.gone.insert(client);
    }
}
