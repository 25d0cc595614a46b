//! What a snapshot holds ahead of the keys: the guards, the groups that were ever invalidated, and
//! a cluster's versions of both.

use super::{groups, guards, records};
use crate::cache::guard::Definition;
use crate::cache::{Db, Group};
use crate::cluster::Records;
use crate::redis::{Ctx, Io};

#[derive(Default)]
pub struct Saved {
    pub guards: Vec<Definition>,
    pub groups: Vec<(Db, Group)>,
    pub records: Records,
}

impl Saved {
    pub(super) fn is_empty(&self) -> bool {
        self.guards.is_empty() && self.groups.is_empty() && self.records.is_empty()
    }

    pub(super) fn save(&self, io: &mut Io) {
        io.save_number(guards::FORMAT_VERSION);
        guards::save(io, &self.guards);
        io.save_number(groups::FORMAT_VERSION);
        groups::save(io, &self.groups);
        io.save_number(records::FORMAT_VERSION);
        records::save(io, &self.records);
    }

    pub(super) fn load(io: &mut Io, encoding: u64) -> Option<Self> {
        if encoding == 1 {
            let guards = guards::load(io)?;
            return Some(Self {
                guards,
                ..Self::default()
            });
        }
        expect_version(io, "guards", guards::FORMAT_VERSION)?;
        let guards = guards::load(io)?;
        expect_version(io, "groups", groups::FORMAT_VERSION)?;
        let groups = groups::load(io)?;
        expect_version(io, "cluster's records", records::FORMAT_VERSION)?;
        let records = records::load(io)?;
        Some(Self {
            guards,
            groups,
            records,
        })
    }

    /// For an AOF that was rewritten as commands, which has no place for this.
    pub fn append_to_aof(&self, ctx: Ctx<'_>) {
        self.guards
            .iter()
            .for_each(|guard| guards::append_to_aof(ctx, guard));
        for (db, group) in &self.groups {
            ctx.in_db(*db, || groups::append_to_aof(ctx, group));
        }
        records::append_to_aof(ctx, &self.records);
    }
}

fn expect_version(io: &mut Io, what: &str, known: u64) -> Option<()> {
    let version = io.load_number()?;
    let complaint =
        || format!("the {what} have format version {version}, and this build reads {known}");
    Io::accept((version == known).then_some(()).ok_or_else(complaint))
}
