//! The five incidents: what the clients ask for, and what goes wrong meanwhile.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use cacheguard_workload::{Reader, crowd};

use crate::database::{self, Database, ROWS};
use crate::stage::{Request, Stage};

const FLOOD_IDS_EACH: u64 = 5;
const HOT_ID: u64 = 1;
const OUTAGE_IDS: u64 = 500;
const OUTAGE: Duration = Duration::from_secs(10);
const RACE_IDS: u64 = 20;
const RACE: Duration = Duration::from_secs(4);
/// Milliseconds between two requests of a client that browses, and between two writes to a row.
const THINK_MS: Range<u64> = 0..2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Incident {
    Flood,
    HotKey,
    ColdKeys,
    Outage,
    Race,
}

/// What an incident leaves to be counted.
pub struct Record {
    pub requests: Vec<Request>,
    pub downtime: Option<Range<Instant>>,
}

impl Incident {
    pub const ALL: [Self; 5] = [
        Self::Flood,
        Self::HotKey,
        Self::ColdKeys,
        Self::Outage,
        Self::Race,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Flood => "flood",
            Self::HotKey => "hot",
            Self::ColdKeys => "cold",
            Self::Outage => "outage",
            Self::Race => "race",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Flood => "Flood of made-up ids",
            Self::HotKey => "Hot key deleted",
            Self::ColdKeys => "3,000 keys cold at once",
            Self::Outage => "Database down for 10 s",
            Self::Race => "Writers racing readers",
        }
    }

    /// The life of a value. An outage only hurts once values expire.
    pub fn ttl(self) -> Duration {
        Duration::from_secs(if self == Self::Outage { 5 } else { 300 })
    }

    /// Ids from 1 to this are cached beforehand.
    pub fn warm_ids(self) -> u64 {
        match self {
            Self::Flood | Self::ColdKeys => 0,
            Self::HotKey => HOT_ID,
            Self::Outage => OUTAGE_IDS,
            Self::Race => RACE_IDS,
        }
    }

    pub fn play(
        self,
        stage: &Stage,
        readers: Vec<Reader>,
        database: &mut Database,
    ) -> Result<Record> {
        match self {
            Self::Flood => Ok(burst(stage, readers, FLOOD_IDS_EACH, |request| {
                ROWS + 1 + request
            })),
            Self::HotKey => {
                stage.delete(HOT_ID);
                Ok(burst(stage, readers, 1, |_| HOT_ID))
            }
            Self::ColdKeys => Ok(burst(stage, readers, 1, |request| 1 + request)),
            Self::Outage => browse(stage, readers, OUTAGE_IDS, || outage(database).map(Some)),
            Self::Race => browse(stage, readers, RACE_IDS, || {
                write_rows(stage).map(|()| None)
            }),
        }
    }
}

/// All clients start at the same moment and make `each` requests without a pause.
fn burst(
    stage: &Stage,
    readers: Vec<Reader>,
    each: u64,
    id_of: impl Fn(u64) -> u64 + Sync,
) -> Record {
    let requests = crowd(readers, |client, reader| {
        let first = client as u64 * each;
        (first..first + each)
            .map(|request| stage.read(reader, id_of(request)))
            .collect::<Vec<_>>()
    });
    Record {
        requests: requests.concat(),
        downtime: None,
    }
}

/// Clients read random rows, about once a second each, for as long as `trouble` takes.
fn browse(
    stage: &Stage,
    readers: Vec<Reader>,
    ids: u64,
    trouble: impl FnOnce() -> Result<Option<Range<Instant>>>,
) -> Result<Record> {
    let (started, over) = (OnceLock::new(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let clients = scope.spawn(|| {
            crowd(readers, |_, reader| {
                started.get_or_init(|| ());
                let mut requests = Vec::new();
                think();
                while !over.load(Relaxed) {
                    requests.push(stage.read(reader, fastrand::u64(1..=ids)));
                    think();
                }
                requests
            })
        });
        started.wait();
        let downtime = trouble();
        over.store(true, Relaxed);
        let requests = clients.join().expect("no client panics").concat();
        Ok(Record {
            requests,
            downtime: downtime?,
        })
    })
}

fn think() {
    sleep(Duration::from_millis(fastrand::u64(THINK_MS)));
}

/// Kills the database, restarts it, and lets the backlog of expired keys hit it.
fn outage(database: &mut Database) -> Result<Range<Instant>> {
    sleep(Duration::from_millis(500));
    let down = Instant::now();
    database.kill()?;
    sleep(OUTAGE);
    database.start()?;
    let up = Instant::now();
    sleep(Duration::from_secs(2));
    Ok(down..up)
}

/// One writer for each row commits and invalidates, on a connection that it keeps.
fn write_rows(stage: &Stage) -> Result<()> {
    let connect = |cache| Ok((cache, stage.application.connect()?));
    let writers = stage
        .readers(RACE_IDS as usize)
        .into_iter()
        .map(connect)
        .collect::<Result<_>>()?;
    let end = Instant::now() + RACE;
    let outcomes = crowd(writers, |index, (cache, connection)| {
        let id = index as u64 + 1;
        while Instant::now() < end {
            let version = database::update(connection, id)?;
            stage.invalidate(cache, id, version)?;
            think();
        }
        Ok(())
    });
    outcomes.into_iter().collect()
}
