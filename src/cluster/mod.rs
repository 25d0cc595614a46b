//! Makes the primaries of a cluster act as one server, with no leader and no consensus.
//!
//! - Guards, and each guard's last `CACHE.INVALIDATEALL`, are versioned [`records`]. A primary
//!   [`compare`]s its own with every peer's when it arrives, and then with one now and then.
//! - A command's change is sent to every peer until each has confirmed it: [`spread`].
//! - The [`seats`] of each `MAXLOADS` are divided whenever the primaries or the limits change. In
//!   between they are lent to those who need them.
//!
//! Messages may be lost, late or repeated. Nothing here reads a clock or calls the server: the host
//! feeds [`Cluster`] what happens, and then calls [`Cluster::advance`] and carries out its
//! [`Output`]s, in order, until there are none. Times are on a clock that is never set back.

mod change;
mod codec;
mod compare;
mod local;
mod nodes;
mod output;
mod peer;
mod pending;
mod records;
mod seats;
mod spread;
mod view;
mod wire;

use std::collections::{BTreeMap, BTreeSet};

pub use change::{Change, ChangeId, Failure, Group, Invalidation, TIMEOUT};
pub use local::{Local, Usage};
pub use nodes::parse_nodes;
pub use output::Output;
pub use records::{GuardOptions, Records};
pub use seats::Limit;
pub use view::{Health, NodeId, Primary, View};
pub use wire::PADDING;

use self::peer::Peer;
use self::pending::Spreads;
use self::seats::Seats;
use self::wire::Message;
pub use crate::cache::time::Millis;

pub struct Cluster {
    rng: fastrand::Rng,
    /// The last one that was observed.
    view: Option<View>,
    /// Tells this spell as a primary from earlier ones, whose messages may still be about.
    run: u64,
    peers: BTreeMap<NodeId, Peer>,
    /// Nodes that say they are replicas. The server can take many seconds to hear of that.
    demoted: BTreeSet<NodeId>,
    records: Records,
    progress: Progress,
    spreads: Spreads,
    seats: Seats,
    /// The longest `LEASE` and `GRACE` of any guard.
    longest_load: Millis,
    paused: bool,
    ignored: u64,
    outputs: Vec<Output>,
}

/// How far this node is with catching up.
#[derive(Default)]
struct Progress {
    caught_up: bool,
    /// Whether every guard of this node has a record.
    adopted: bool,
    has_complete_answer: bool,
    tags_in_doubt: bool,
    next_comparison: Millis,
}

impl Cluster {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            view: None,
            run: 0,
            peers: BTreeMap::new(),
            demoted: BTreeSet::new(),
            records: Records::default(),
            progress: Progress::default(),
            spreads: Spreads::new(rng.u64(..)),
            seats: Seats::default(),
            longest_load: 0,
            paused: false,
            ignored: 0,
            outputs: Vec::new(),
            rng,
        }
    }

    /// Takes in what the server knows of the cluster's nodes.
    pub fn observe(&mut self, mut view: View, now: Millis) {
        if let Some(before) = &self.view {
            view.write_off_replaced(before);
        }
        let before = self.view.replace(view.clone());
        let was_primary = before.as_ref().is_some_and(|before| before.is_primary);
        if !view.is_primary {
            return self.step_down();
        }
        self.demoted
            .retain(|id| view.others.iter().any(|other| other.id == *id));
        let counts = |seen: &&Primary| seen.has_slots || !self.demoted.contains(&seen.id);
        let seen: Vec<_> = view.peers().filter(counts).collect();
        let met_someone = seen.iter().any(|seen| !self.peers.contains_key(&seen.id));
        let update = |seen: &Primary| {
            (
                seen.id,
                Peer::updated(self.peers.remove(&seen.id), seen, now),
            )
        };
        self.peers = seen.into_iter().map(update).collect();
        let returned = before.as_ref().is_some_and(View::is_cut_off) && !view.is_cut_off();
        if !was_primary {
            self.run = self.rng.u64(1..);
            self.seats.restart(self.run);
            if before.is_none() {
                self.records.drop_adopted();
            }
            // A planned failover loses no write, so only a start or a crash casts doubt on tags.
            let in_doubt = before.is_none() || view.has_lost_a_primary();
            self.fall_behind(in_doubt && !view.others.is_empty());
        } else if returned || (met_someone && !view.has_slots) {
            self.fall_behind(true);
        } else if view.is_cut_off() && self.is_caught_up() {
            self.fall_behind(false);
        }
    }

    fn step_down(&mut self) {
        self.peers.clear();
        self.demoted.clear();
        self.fall_behind(false);
        self.give_up_changes();
    }

    /// The `MAXLOADS` of every guard that has one, in the order of their patterns.
    pub fn set_limits(&mut self, limits: Vec<Limit>, longest_load: Millis) {
        self.longest_load = longest_load;
        self.seats.set_limits(limits);
    }

    /// While the server cannot write, nothing is put out that would have to be replicated.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
    }

    pub fn receive(&mut self, from: NodeId, bytes: &[u8]) {
        let Some(message) = Message::decode(bytes) else {
            self.ignored += 1;
            return;
        };
        match message {
            Message::NotAPeer { is_replica: true } => return self.note_demotion(from),
            Message::NotAPeer { .. } => {}
            _ => _ = self.demoted.remove(&from),
        }
        let Some(peer) = self.peers.get_mut(&from) else {
            if matches!(message, Message::Compare { .. } | Message::Seats(_)) {
                let is_replica = self.view.is_some() && !self.is_primary();
                self.send(from, &Message::NotAPeer { is_replica });
            }
            return;
        };
        peer.has_spoken = true;
        match message {
            Message::Compare { run, digest, first } => {
                self.answer_comparison(from, run, digest, first)
            }
            Message::Records(answer) if !self.paused => self.take_answer(from, answer),
            Message::Change(id, update) if !self.paused => self.take_change(from, id, update),
            Message::Confirm(id, round) => self.spreads.confirmed(from, id, round),
            Message::Seats(report) => self.seats.receive(from, report),
            Message::Records(_) | Message::Change(..) | Message::NotAPeer { .. } => {}
        }
    }

    fn note_demotion(&mut self, of: NodeId) {
        self.demoted.insert(of);
        let mut others = self.view.iter().flat_map(|view| &view.others);
        if others.any(|other| other.id == of && !other.has_slots) {
            self.peers.remove(&of);
        }
    }

    /// Does what is due. Each step waits until the host has carried out the one before.
    pub fn advance(&mut self, local: &impl Local, now: Millis) -> Vec<Output> {
        if self.outputs.is_empty() && self.is_primary() {
            self.compare(local, now);
        }
        if self.outputs.is_empty() && self.is_caught_up() && !self.paused {
            self.start_changes(local, now);
        }
        if self.outputs.is_empty() {
            self.share_seats(local, now);
            self.spread_changes(now);
        }
        std::mem::take(&mut self.outputs)
    }

    fn share_seats(&mut self, local: &impl Local, now: Millis) {
        let Some(view) = self.view.as_ref().filter(|view| view.is_primary) else {
            return;
        };
        let present = |peer: &Peer| !peer.has_failed_for(self.longest_load, now);
        let peers = self.peers.iter().filter(|(_, peer)| present(peer));
        let sharing = peers.clone().filter(|(_, peer)| !peer.is_silent(now));
        self.seats
            .set_members(view.me, sharing.map(|(&id, _)| id), peers.count() + 1);
        for (to, report) in self.seats.advance(local, view.has_slots, now) {
            self.send(to, &Message::Seats(report));
        }
    }

    /// When [`Self::advance`] has work, apart from the steady calls that follow [`Self::observe`].
    pub fn next_due(&self) -> Option<Millis> {
        let dues = [self.spreads.next_due(), self.seats.next_due()];
        dues.into_iter().flatten().min()
    }

    fn send(&mut self, to: NodeId, message: &Message) {
        self.outputs.push(Output::Send(to, message.encode()));
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    /// For records that come from this node's primary or its AOF.
    pub fn keep(&mut self, records: Records) {
        self.records.overwrite(records);
    }

    /// For the records of a snapshot.
    pub fn replace_records(&mut self, records: Records) {
        self.records = records;
    }

    pub fn view(&self) -> Option<&View> {
        self.view.as_ref()
    }

    pub fn is_primary(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.is_primary)
    }

    /// Those that share the limits, with this one.
    pub fn primaries(&self) -> u64 {
        self.peers.len() as u64 + 1
    }

    /// Primaries that are up but do not answer: they lack the module, or run an older one.
    pub fn silent_peers(&self, now: Millis) -> impl Iterator<Item = NodeId> {
        let silent = self
            .peers
            .iter()
            .filter(move |(_, peer)| peer.is_silent(now));
        silent.map(|(&id, _)| id)
    }

    /// For each limit, its pattern and the loads that this node may run.
    pub fn allowances(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.seats.allowances()
    }

    /// Whether all primaries have agreed how the seats are divided.
    pub fn has_divided_seats(&self) -> bool {
        self.seats.settled_round().is_some()
    }

    /// Messages that were damaged or of an unknown kind.
    pub fn ignored_messages(&self) -> u64 {
        self.ignored
    }
}
