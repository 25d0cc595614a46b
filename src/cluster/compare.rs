//! Catching up, and staying so: asking peers for their records.

use super::peer::Retry;
use super::wire::{Answer, Message};
use super::{Cluster, Group, GuardOptions, Invalidation, Local, Millis, NodeId, Output, Records};
use super::{Progress, codec};

/// How often a primary compares with one other, in case a change that failed reached only some.
const PERIOD: Millis = 5000;

impl Cluster {
    /// Until then this node's guards may be out of date.
    pub fn is_caught_up(&self) -> bool {
        self.progress.caught_up
    }

    /// The cluster may have gone on without this node.
    pub(super) fn fall_behind(&mut self, tags_in_doubt: bool) {
        self.progress = Progress {
            tags_in_doubt: self.is_primary() && (tags_in_doubt || self.progress.tags_in_doubt),
            ..Progress::default()
        };
        for peer in self.peers.values_mut() {
            peer.comparison = Some(Retry::default());
        }
        self.seats.surrender();
    }

    fn has_slots(&self) -> bool {
        self.view.as_ref().is_some_and(|view| view.has_slots)
    }

    /// A node that is in no cluster yet. Its guards get no versions, so that the cluster's win.
    pub(super) fn is_unattached(&self) -> bool {
        self.peers.is_empty() && !self.has_slots()
    }

    pub(super) fn answer_comparison(&mut self, from: NodeId, run: u64, digest: u64, first: bool) {
        // Nobody waits for a node without slots once it seems down, though it may be importing.
        if first && !self.has_slots() && self.is_caught_up() {
            self.fall_behind(true);
        }
        let differs = digest != codec::digest(&self.records);
        let answer = Answer {
            run,
            records: Some(&self.records)
                .filter(|_| differs)
                .cloned()
                .unwrap_or_default(),
            complete: self.progress.adopted && self.has_slots(),
        };
        self.send(from, &Message::Records(answer));
    }

    pub(super) fn take_answer(&mut self, from: NodeId, answer: Answer) {
        let news = self.merge(answer.records, false);
        // Whether what was missed had a `STALE` is not known, so it has none.
        for (db, pattern) in news.stamps().cloned() {
            let group = pattern.map_or(Group::Tagged, Group::Pattern);
            let missed = Invalidation {
                db,
                group,
                stale: 0,
            };
            self.outputs.push(Output::Invalidate(missed));
        }
        if let Some(peer) = self.peers.get_mut(&from).filter(|_| answer.run == self.run) {
            (peer.comparison, peer.has_answered) = (None, true);
            self.progress.has_complete_answer |= answer.complete;
        }
    }

    /// Puts out the guards that change, and returns all that was news.
    pub(super) fn merge(&mut self, records: Records, by_command: bool) -> Records {
        let news = self.records.merge(records);
        self.outputs.extend(set_guards(&news, by_command));
        if !news.is_empty() {
            self.outputs.push(Output::Keep(news.clone()));
        }
        news
    }

    pub(super) fn compare(&mut self, local: &impl Local, now: Millis) {
        self.ask_peers(now);
        if self.paused {
            return;
        }
        let is_cut_off = self.view.as_ref().is_some_and(|view| view.is_cut_off());
        let mut awaited = self.peers.values().filter(|peer| peer.comparison.is_some());
        let has_heard_all = awaited.all(|peer| peer.is_silent(now) || peer.has_failed_for(0, now));
        let catches_up = !self.is_caught_up() && has_heard_all && !is_cut_off;
        if catches_up {
            self.progress.caught_up = true;
            self.progress.next_comparison = now + PERIOD;
            // Only now does every peer count a node that has no slots.
            self.progress.tags_in_doubt |= !self.has_slots() && !self.peers.is_empty();
            // `redis.conf` was applied on top of the guards that were loaded.
            self.outputs.extend(set_guards(&self.records, false));
        }
        if std::mem::take(&mut self.progress.tags_in_doubt) {
            self.outputs.push(Output::ForgetTags);
        }
        if !self.is_caught_up() || self.progress.adopted {
            return;
        }
        if self.has_slots() {
            self.adopt(local, now);
        } else if self.progress.has_complete_answer {
            self.progress.adopted = true;
            let strays = self.unrecorded(local).into_iter();
            self.outputs
                .extend(strays.map(|(pattern, _)| Output::SetGuard {
                    pattern,
                    options: None,
                    by_command: false,
                }));
        }
    }

    fn ask_peers(&mut self, now: Millis) {
        let mut asked = Vec::new();
        for (&id, peer) in &mut self.peers {
            let longest_gap = if peer.is_silent(now) { PERIOD } else { 200 };
            if (peer.comparison.as_mut()).is_some_and(|retry| retry.fire(longest_gap, now)) {
                asked.push((id, !peer.has_answered));
            }
        }
        if self.is_caught_up() && self.progress.next_comparison <= now {
            self.progress.next_comparison = now + PERIOD;
            asked.extend(self.rng.choice(self.peers.keys()).map(|&id| (id, false)));
        }
        if !asked.is_empty() {
            let (run, digest) = (self.run, codec::digest(&self.records));
            for (id, first) in asked {
                self.send(id, &Message::Compare { run, digest, first });
            }
        }
    }

    fn unrecorded(&self, local: &impl Local) -> Vec<(Vec<u8>, GuardOptions)> {
        let mut guards = local.guards();
        guards.retain(|(pattern, _)| !self.records.knows(pattern));
        guards
    }

    /// Makes this node's own guards the cluster's, where the cluster has none of that pattern.
    pub(super) fn adopt(&mut self, local: &impl Local, now: Millis) {
        if !std::mem::replace(&mut self.progress.adopted, true) {
            let adopted = Records::adoption(self.unrecorded(local), self.run);
            let news = self.merge(adopted, false);
            self.spreads.announce(news, now);
        }
    }
}

fn set_guards(records: &Records, by_command: bool) -> impl Iterator<Item = Output> {
    records
        .guards()
        .map(move |(pattern, options)| Output::SetGuard {
            pattern: pattern.into(),
            options,
            by_command,
        })
}
