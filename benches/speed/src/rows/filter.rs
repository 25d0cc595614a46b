//! The filter commands against RedisBloom.

use std::cell::LazyCell;
use std::rc::Rc;

use cacheguard_harness::Server;

use super::{Field, Row};
use crate::race::Contender;
use crate::rig::Side;
use crate::traffic::filter::{Adds, Floor, Lookups, holding, nearly_full, reset};

const MILLION: u64 = 1_000_000;
const LARGE: u64 = 100 * MILLION;
const SIDES: [Side; 2] = [Side::Ours, Side::RedisBloom];
const BATCHES: [u64; 2] = [64, 1000];
const SINGLES_PER_ROUND: u64 = 100_000;
const IDS_PER_ROUND: u64 = 320_000;

/// Servers that several rows share, filled when the first needs them.
type Shared = Rc<LazyCell<[Rc<Server>; 2]>>;

fn shared(start: fn() -> [Rc<Server>; 2]) -> Shared {
    Rc::new(LazyCell::new(start))
}

pub fn rows() -> Vec<Row> {
    let reserved = shared(|| SIDES.map(|side| holding(side, MILLION, Some(MILLION))));
    let large = shared(|| SIDES.map(|side| nearly_full(side, LARGE)));
    let grown = shared(|| SIDES.map(|side| holding(side, MILLION, None)));

    let servers = reserved.clone();
    let mut rows = vec![
        Row::new("exists", "`BF.EXISTS`", move || {
            lookups(&servers, MILLION, 1, 1.1, true)
        }),
        Row::new("add", "`BF.ADD`", || fresh_adds(Some(MILLION), 1, 1.1)),
    ];
    for (size, servers, members) in [
        ("1M", &reserved, MILLION),
        ("100M", &large, LARGE),
        ("grown", &grown, MILLION),
    ] {
        for batch in BATCHES {
            let servers = servers.clone();
            rows.push(batch_row("MEXISTS", size, batch, move || {
                lookups(&servers, members, batch, 3.0, size == "1M")
            }));
        }
    }
    for batch in BATCHES {
        rows.push(batch_row("MADD", "1M", batch, move || {
            fresh_adds(Some(MILLION), batch, 3.0)
        }));
    }
    for (batch, first) in BATCHES.into_iter().zip([10 * LARGE, 20 * LARGE]) {
        let servers = large.clone();
        let adds = move || Adds {
            first,
            batch,
            ..Adds::default()
        };
        rows.push(batch_row("MADD", "100M", batch, move || {
            versus(&servers, 3.0, |name, server| {
                Contender::new(name, server, IDS_PER_ROUND, adds())
            })
        }));
    }
    for batch in BATCHES {
        rows.push(batch_row("MADD", "grown", batch, move || {
            fresh_adds(None, batch, 3.0)
        }));
    }
    rows.push(Row::new("lines", "`BF.ADDLINES`, 100,000 ids", lines));
    rows.into_iter().map(Row::with_redisbloom).collect()
}

fn batch_row(command: &str, size: &str, batch: u64, set_up: impl Fn() -> Field + 'static) -> Row {
    let name = format!("{command}-{size}-{batch}").to_lowercase();
    Row::new(name, format!("`BF.{command}`, {batch} ids, {size}"), set_up)
}

fn versus(
    [ours, theirs]: &[Rc<Server>; 2],
    target: f64,
    enter: impl Fn(&'static str, &Rc<Server>) -> Contender,
) -> Field {
    Field {
        ours: enter("cacheguard", ours),
        rivals: vec![(enter("RedisBloom", theirs), Some(target))],
    }
}

fn lookups(
    servers: &[Rc<Server>; 2],
    members: u64,
    batch: u64,
    target: f64,
    with_floor: bool,
) -> Field {
    let ids = if batch > 1 {
        IDS_PER_ROUND
    } else {
        SINGLES_PER_ROUND
    };
    let mut field = versus(servers, target, |name, server| {
        Contender::new(name, server, ids, Lookups::new(members, batch))
    });
    if with_floor {
        let name = if batch > 1 {
            "`SMISMEMBER`, no key"
        } else {
            "`SISMEMBER`, no key"
        };
        let floor = Contender::new(
            name,
            &Side::Plain.start(),
            ids,
            Floor(Lookups::new(members, batch)),
        );
        field.rivals.push((floor, None));
    }
    field
}

/// Each round starts from an empty filter, and batches fill it with a million ids.
fn filling(
    name: &'static str,
    server: &Rc<Server>,
    capacity: Option<u64>,
    adds: Adds,
) -> Contender {
    let ids = if adds.batch > 1 {
        MILLION
    } else {
        SINGLES_PER_ROUND
    };
    Contender::new(name, server, ids, adds).before_round(move |admin| reset(admin, capacity))
}

fn fresh_adds(capacity: Option<u64>, batch: u64, target: f64) -> Field {
    versus(&SIDES.map(Side::start), target, |name, server| {
        filling(
            name,
            server,
            capacity,
            Adds {
                batch,
                ..Adds::default()
            },
        )
    })
}

fn lines() -> Field {
    let [ours, theirs] = SIDES.map(Side::start);
    let lines = Adds {
        batch: 100_000,
        as_lines: true,
        ..Adds::default()
    };
    let batches = Adds {
        batch: 1000,
        ..Adds::default()
    };
    Field {
        ours: filling("cacheguard", &ours, Some(MILLION), lines),
        rivals: vec![(
            filling(
                "RedisBloom `BF.MADD`, 1000 ids",
                &theirs,
                Some(MILLION),
                batches,
            ),
            Some(8.0),
        )],
    }
}
