//! Carrying a command's change to every primary.
//!
//! A confirmation names the round of seats that its sender has settled, and counts only if that
//! is the origin's too. So when a change is done, all agree on who the primaries are, none was left
//! out, and a new limit is in force everywhere.

use std::collections::BTreeMap;

use super::change::{Change, ChangeId, Failure, Group, TIMEOUT, Update};
use super::pending::{REMEMBERED, Waiting};
use super::records::Version;
use super::wire::Message;
use super::{Cluster, Local, Millis, NodeId, Output, Records};

impl Cluster {
    /// Ends with an [`Output::Done`] within [`TIMEOUT`].
    pub fn submit(&mut self, change: Change, time_of_day: u64, now: Millis) -> ChangeId {
        let id = self.spreads.next_id();
        self.spreads.waiting.push_back(Waiting {
            id,
            change,
            time_of_day,
            deadline: now + TIMEOUT,
        });
        id
    }

    pub(super) fn start_changes(&mut self, local: &impl Local, now: Millis) {
        while let Some(waiting) = self.spreads.waiting.pop_front() {
            if self.is_unattached() {
                self.outputs.push(unversioned(waiting.change, local));
                return self.outputs.push(Output::Done(waiting.id, Ok(())));
            }
            self.adopt(local, now);
            let update = self.versioned(waiting.change, waiting.time_of_day);
            self.apply(update.clone());
            self.spreads.start(waiting.id, update, waiting.deadline);
        }
    }

    fn versioned(&self, change: Change, time: u64) -> Update {
        let (known, version) = (
            &self.records,
            Version {
                time,
                author: self.run,
            },
        );
        let (records, invalidation) = match change {
            Change::Guard {
                pattern,
                reset,
                options,
            } => (
                known.guard_change(pattern, reset, Some(options), version),
                None,
            ),
            Change::Unguard(pattern) => (known.guard_change(pattern, true, None, version), None),
            Change::Invalidate(it) => {
                let records = match &it.group {
                    Group::Tags(_) => Records::default(),
                    Group::Pattern(text) => {
                        known.stamp_change((it.db, Some(text.clone())), version)
                    }
                    Group::Tagged => known.stamp_change((it.db, None), version),
                };
                (records, Some(it))
            }
        };
        Update {
            records,
            invalidation,
        }
    }

    fn apply(&mut self, update: Update) {
        if let Some(mut invalidation) = update.invalidation {
            // Its version may crowd out one that was missed, and that may have had no `STALE`.
            if !self.is_caught_up() {
                invalidation.stale = 0;
            }
            self.outputs.push(Output::Invalidate(invalidation));
        }
        self.merge(update.records, true);
    }

    pub(super) fn take_change(&mut self, from: NodeId, id: ChangeId, update: Update) {
        if self.spreads.remember(id) {
            self.apply(update);
        }
        if self.spreads.to_confirm.len() < REMEMBERED {
            self.spreads.to_confirm.insert((from, id));
        }
    }

    pub(super) fn spread_changes(&mut self, now: Millis) {
        let round = self.seats.settled_round();
        if let Some(round) = round {
            for (to, id) in std::mem::take(&mut self.spreads.to_confirm) {
                self.send(to, &Message::Confirm(id, round));
            }
        }
        while let Some(late) = self.spreads.waiting.front().filter(|it| it.deadline <= now) {
            self.outputs
                .push(Output::Done(late.id, Err(Failure::NotCaughtUp)));
            self.spreads.waiting.pop_front();
        }
        let silent = self.silent_peers(now).next();
        self.spreads.under_way.retain(|&id, spread| {
            let speaking = self.peers.iter().filter(|(_, peer)| !peer.is_silent(now));
            let awaited = speaking.map(|(&id, _)| id);
            let has_confirmed =
                |peer| round.is_some() && spread.confirmed.get(&peer) == round.as_ref();
            let awaited: Vec<_> = awaited.filter(|&peer| !has_confirmed(peer)).collect();
            let outcome = if awaited.is_empty() {
                // Programs from before this protocol send their guards to a silent node themselves.
                let missed = silent.filter(|_| spread.update.invalidation.is_some());
                missed.map_or(Ok(()), |peer| Err(Failure::Silent(peer)))
            } else if spread.deadline <= now {
                let culprit = match round {
                    Some(_) => awaited.first().copied(),
                    None => self.seats.unheard(),
                };
                Err(culprit.map_or(Failure::NoAgreement, Failure::NoAnswer))
            } else {
                if spread.retry.fire(400, now) {
                    let bytes = Message::Change(id, spread.update.clone()).encode();
                    let sends = awaited
                        .into_iter()
                        .map(|to| Output::Send(to, bytes.clone()));
                    self.outputs.extend(sends);
                }
                return true;
            };
            self.outputs.push(Output::Done(id, outcome));
            false
        });
    }

    pub(super) fn give_up_changes(&mut self) {
        let spreads = std::mem::take(&mut self.spreads);
        self.spreads.last_id = spreads.last_id;
        let waiting = spreads.waiting.into_iter().map(|it| it.id);
        let ids = waiting.chain(spreads.under_way.into_keys());
        self.outputs
            .extend(ids.map(|id| Output::Done(id, Err(Failure::Demoted))));
    }
}

fn unversioned(change: Change, local: &impl Local) -> Output {
    let (pattern, options) = match change {
        Change::Invalidate(invalidation) => return Output::Invalidate(invalidation),
        Change::Unguard(pattern) => (pattern, None),
        Change::Guard {
            pattern,
            reset,
            options,
        } => {
            let present = local
                .guards()
                .into_iter()
                .find(|it| it.0 == pattern && !reset);
            let kept = present.into_iter().flat_map(|(_, options)| options);
            let merged: BTreeMap<_, _> = kept.chain(options).collect();
            (pattern, Some(merged.into_iter().collect()))
        }
    };
    Output::SetGuard {
        pattern,
        options,
        by_command: true,
    }
}
