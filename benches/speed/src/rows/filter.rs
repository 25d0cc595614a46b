//! The filter commands against RedisBloom.

use std::cell::LazyCell;
use std::rc::Rc;

use cacheguard_harness::Server;

use super::{Field, Row};
use crate::race::Contender;
use crate::rig::Side;
use crate::traffic::filter::{Adds, FILTER, Floor, Lookups, holding, nearly_full, reset};

const MILLION: u64 = 1_000_000;
const LARGE: u64 = 100 * MILLION;
const SIDES: [Side; 2] = [Side::Ours, Side::RedisBloom];
const BATCHES: [u64; 3] = [1, 64, 1000];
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

    let mut rows = Vec::new();
    for (size, servers, members) in [
        ("1M", &reserved, MILLION),
        ("100M", &large, LARGE),
        ("grown", &grown, MILLION),
    ] {
        for batch in BATCHES {
            let servers = servers.clone();
            rows.push(row("EXISTS", size, batch, move || {
                lookups(&servers, members, batch, size)
            }));
        }
    }
    for batch in BATCHES {
        rows.push(row("ADD", "1M", batch, move || {
            let mut field = fresh_adds(Some(MILLION), batch, target("1M", batch));
            field.rivals.push(floor(batch));
            field
        }));
    }
    for (batch, first) in BATCHES.into_iter().zip([5 * LARGE, 10 * LARGE, 20 * LARGE]) {
        let servers = large.clone();
        let adds = move || Adds {
            first,
            batch,
            ..Adds::default()
        };
        rows.push(row("ADD", "100M", batch, move || {
            versus(&servers, target("100M", batch), |name, server| {
                Contender::new(name, server, ids_per_round(batch), adds())
            })
        }));
    }
    for batch in BATCHES {
        rows.push(row("ADD", "grown", batch, move || {
            fresh_adds(None, batch, target("grown", batch))
        }));
    }
    rows.push(Row::new(
        "rebuild",
        "`BF.MADD`, 1000 ids, during a rebuild",
        rebuild,
    ));
    rows.push(Row::new("lines", "`BF.ADDLINES`, 100,000 ids", lines));
    rows.into_iter().map(Row::with_redisbloom).collect()
}

fn row(verb: &str, size: &str, batch: u64, set_up: impl Fn() -> Field + 'static) -> Row {
    let (name, operation) = match batch {
        1 => (format!("{verb}-{size}"), format!("`BF.{verb}`, {size}")),
        _ => (
            format!("m{verb}-{size}-{batch}"),
            format!("`BF.M{verb}`, {batch} ids, {size}"),
        ),
    };
    Row::new(name.to_lowercase(), operation, set_up)
}

fn ids_per_round(batch: u64) -> u64 {
    if batch > 1 {
        IDS_PER_ROUND
    } else {
        SINGLES_PER_ROUND
    }
}

/// On a filter that fits the processor's cache, a batch costs little more than its parsing.
fn target(size: &str, batch: u64) -> Option<f64> {
    match batch {
        1 => Some(1.0),
        _ => (size != "1M").then_some(2.7),
    }
}

fn versus(
    [ours, theirs]: &[Rc<Server>; 2],
    target: Option<f64>,
    enter: impl Fn(&'static str, &Rc<Server>) -> Contender,
) -> Field {
    Field {
        ours: enter("cacheguard", ours),
        rivals: vec![(enter("RedisBloom", theirs), target)],
    }
}

fn lookups(servers: &[Rc<Server>; 2], members: u64, batch: u64, size: &str) -> Field {
    let ids = ids_per_round(batch);
    let mut field = versus(servers, target(size, batch), |name, server| {
        Contender::new(name, server, ids, Lookups::new(members, batch))
    });
    if size == "1M" {
        field.rivals.push(floor(batch));
    }
    field
}

fn floor(batch: u64) -> (Contender, Option<f64>) {
    let (server, traffic) = (Side::Plain.start(), Floor { batch });
    let floor = Contender::new("`SREM`, no key", &server, ids_per_round(batch), traffic);
    (floor, None)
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

fn fresh_adds(capacity: Option<u64>, batch: u64, target: Option<f64>) -> Field {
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

/// Each id goes into two generations.
fn rebuild() -> Field {
    let adds = |name, side: Side| {
        let adds = Adds {
            batch: 1000,
            ..Adds::default()
        };
        filling(name, &side.start(), Some(MILLION), adds)
    };
    let rebuilding = adds("cacheguard", Side::Ours).before_round(|admin| {
        reset(admin, Some(MILLION));
        admin.run(("BF.REBUILD", FILTER, "CAPACITY", MILLION)).int();
    });
    Field {
        ours: rebuilding,
        rivals: vec![
            (adds("no rebuild", Side::Ours), None),
            (adds("RedisBloom, one filter", Side::RedisBloom), None),
        ],
    }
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
