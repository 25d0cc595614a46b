//! The one client that changes rows, and tells the cache after each commit.

use crate::Router;
use crate::database::{Database, exists};
use crate::traffic::{PATTERN, Plan, World};

pub struct Writer<'a> {
    pub world: &'a World,
    pub router: Router,
    pub rng: fastrand::Rng,
}

impl Writer<'_> {
    pub fn step(&mut self) {
        let World { plan, database, .. } = self.world;
        let id = plan.popular_id(&mut self.rng);
        if Database::is_made_up(id) {
            return;
        }
        let before = *database.row(id);
        let version = before.version + 1;
        database.row(id).version = version;
        let filter_has_id = exists(before.version) && before.floor.fresh == before.version;
        let options = if self.rng.u32(..5) == 0 {
            "STALE 500ms"
        } else {
            ""
        };
        // Only `CACHE.INVALIDATE` tells the filter of a new row.
        let (command, name, event) = match self.rng.u32(..100) {
            0..12 if filter_has_id && options.is_empty() && !plan.has_snapshots(id) => {
                ("DEL", plan.key(id), "writes")
            }
            12..35 if filter_has_id && plan.groups => {
                ("CACHE.INVALIDATETAG", Plan::shelf(id), "tag_writes")
            }
            35 if filter_has_id && plan.groups => {
                ("CACHE.INVALIDATEALL", PATTERN.into(), "guard_writes")
            }
            _ => ("CACHE.INVALIDATE", plan.key(id), "writes"),
        };
        self.router.run(format!("{command} {name} {options}"));
        if plan.primary_may_crash && !self.reached_replica() {
            return;
        }
        let floor = &mut database.row(id).floor;
        floor.fresh = version;
        if options.is_empty() {
            floor.stale = version;
        }
        self.world.count(event);
    }

    /// `WAIT` covers only this connection's own changes, and an invalidation may have found nothing
    /// to change. A message is always replicated, behind everything before it.
    fn reached_replica(&mut self) -> bool {
        self.router.run_here("PUBLISH fence -").is_some()
            && (self.router.run_here("WAIT 1 100")).is_some_and(|it| !it.is_error() && it.int() > 0)
    }
}
