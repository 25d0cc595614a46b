//! The truth: a version for each row, and how old an answer about it may be.

use std::sync::{Mutex, MutexGuard};

use cacheguard_harness::{Status, Triple};

/// Version 0 is before the insert, and every fourth change is a delete.
pub fn exists(version: u64) -> bool {
    !version.is_multiple_of(4)
}

/// The oldest versions that a call which starts now may be given.
#[derive(Clone, Copy, Debug)]
pub struct Floor {
    /// Raised by every invalidation that has returned.
    pub fresh: u64,
    /// For a value that admits to being old. An invalidation with `STALE` leaves it.
    pub stale: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub version: u64,
    pub floor: Floor,
}

pub struct Database {
    rows: Vec<Mutex<Row>>,
    value_bytes: usize,
}

impl Database {
    /// Of every four ids two exist, one is yet to be inserted, and one is made up.
    pub fn new(ids: usize, value_bytes: usize) -> Self {
        let row = |id| {
            let version = u64::from(id % 4 < 2);
            let (fresh, stale) = (version, version);
            let floor = Floor { fresh, stale };
            Mutex::new(Row { version, floor })
        };
        let rows = (0..ids).map(row).collect();
        Self { rows, value_bytes }
    }

    pub fn is_made_up(id: usize) -> bool {
        id % 4 == 3
    }

    pub fn row(&self, id: usize) -> MutexGuard<'_, Row> {
        self.rows[id].lock().expect("no thread has failed")
    }

    pub fn select(&self, id: usize) -> Option<String> {
        let version = self.row(id).version;
        exists(version).then(|| self.value(id, version))
    }

    fn value(&self, id: usize, version: u64) -> String {
        format!("{:.<1$}", format!("{version} of {id}"), self.value_bytes)
    }

    /// Whether `reply` was true of the row at some version from `floor` to the present one.
    pub fn allows(&self, id: usize, floor: Floor, reply: &Triple) -> bool {
        let latest = self.row(id).version;
        let has_value =
            |version| exists(version) && reply.value == Some(self.value(id, version).into_bytes());
        match reply.status {
            Status::Hit => (floor.fresh..=latest).any(has_value),
            Status::Refresh | Status::Stale => (floor.stale..=latest).any(has_value),
            Status::Null | Status::Absent => !(floor.fresh..=latest).all(exists),
            Status::Lock | Status::Wait | Status::Limited => true,
            Status::Invalid | Status::Miss => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_from_below_the_floor_or_about_another_row_is_caught() {
        let database = Database::new(2, 16);
        database.row(0).version = 3;
        let floor = Floor { fresh: 3, stale: 2 };
        let allows = |status, value: Option<(usize, u64)>| {
            let value = value.map(|(id, version)| database.value(id, version).into_bytes());
            let number = 0;
            database.allows(
                0,
                floor,
                &Triple {
                    status,
                    value,
                    number,
                },
            )
        };
        assert!(allows(Status::Hit, Some((0, 3))) && allows(Status::Stale, Some((0, 2))));
        assert!(!allows(Status::Hit, Some((0, 2))) && !allows(Status::Stale, Some((0, 1))));
        assert!(!allows(Status::Hit, Some((1, 3))));
        assert!(!allows(Status::Null, None) && !allows(Status::Absent, None));
        database.row(0).version = 4;
        assert!(allows(Status::Null, None));
    }
}
