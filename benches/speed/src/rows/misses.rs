//! Misses against Lua: those that the filter answers, and those that end in a fill.

use std::rc::Rc;

use cacheguard_harness::Server;
use cacheguard_workload::lua;

use super::cache::READS;
use super::{AS_BEFORE, EARLIER, Field, Row};
use crate::data::{Id, VALUE_BYTES};
use crate::race::Contender;
use crate::rig::Side;
use crate::traffic::cache::{Absent, GUARD, MissThenFill, Way, delete_keys, stocked};
use crate::traffic::filter::{self, FILTER, STRANGERS};

const FILTERED_IDS: u64 = 1_000_000;
const FILLS: u64 = 40_000;
const FILL_TARGET: Option<f64> = Some(1.8);

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("absent", "`CACHE.GETORLOCK`, absent", absent).with_redisbloom(),
        Row::new("verify", "absent under `VERIFY auto`", verify),
        Row::new("fill", "miss, then fill", fill),
        Row::new("filtered-fill", "miss, filter, then fill", filtered_fill).with_redisbloom(),
        Row::new("logged-fill", "miss, then fill, with an AOF", logged_fill),
    ]
}

/// Every side's filter holds the same ids.
fn filtered(side: Side) -> Rc<Server> {
    let server = filter::holding(side, FILTERED_IDS, Some(FILTERED_IDS));
    if side != Side::RedisBloom {
        let mut admin = server.client();
        admin.run((GUARD, "FILTER", FILTER)).ok();
        admin.run(("BF.SEAL", FILTER)).ok();
    }
    server
}

/// Leaves out this server's false positives, whose locks are another row's work.
fn rejections(name: &'static str, server: &Rc<Server>, way: Way) -> Contender {
    let strangers = STRANGERS..STRANGERS + READS;
    let names: Vec<_> = strangers
        .clone()
        .map(|id| Id::new(id).bytes().to_vec())
        .collect();
    let answers = server.client().run(("BF.MEXISTS", FILTER, names)).array();
    let rejected = strangers
        .zip(answers)
        .filter(|(_, present)| present.int() == 0);
    let ids = rejected.map(|(id, _)| id).collect();
    Contender::new(name, server, READS, Absent::new(way, ids))
}

fn absent() -> Field {
    let theirs = filtered(Side::RedisBloom);
    let lua = Way::lua(&theirs, lua::FILTER_THEN_LOCK);
    let module = |name, side| rejections(name, &filtered(side), Way::Cacheguard);
    let field = Field {
        ours: module("cacheguard", Side::Ours),
        rivals: vec![(rejections("Lua with RedisBloom", &theirs, lua), Some(3.0))],
    };
    field.and_earlier(|| module(EARLIER, Side::Earlier), AS_BEFORE)
}

/// On one server, so that nothing differs but the option.
fn verify() -> Field {
    let server = filtered(Side::Ours);
    let under = |name, option: &'static str| {
        rejections(name, &server, Way::Cacheguard).before_round(move |admin| {
            admin.run(format!("{GUARD} VERIFY {option}")).ok();
            assert_eq!(
                admin.run(("BF.STATE", FILTER)).fields().text("state"),
                "sealed"
            );
        })
    };
    Field {
        ours: under("cacheguard", "auto"),
        rivals: vec![(under("`VERIFY 0`", "0"), AS_BEFORE)],
    }
}

fn fills(name: &'static str, server: &Rc<Server>, way: Way) -> Contender {
    let traffic = MissThenFill {
        way,
        keys: FILLS,
        bytes: Some(VALUE_BYTES),
    };
    Contender::new(name, server, FILLS, traffic).before_round(|admin| delete_keys(admin, FILLS))
}

fn empty(side: Side) -> Rc<Server> {
    stocked(side, Way::Strings, 0, 0)
}

fn fill() -> Field {
    fill_on(empty, FILL_TARGET)
}

/// Each change is encoded as it is for a replica. The disk is left to the kernel.
fn logged_fill() -> Field {
    let logging = |side| {
        let server = empty(side);
        let settings = "CONFIG SET appendfsync no auto-aof-rewrite-percentage 0 appendonly yes";
        server.client().run(settings).ok();
        server
    };
    fill_on(logging, None)
}

fn fill_on(start: fn(Side) -> Rc<Server>, target: Option<f64>) -> Field {
    let theirs = start(Side::Plain);
    let field = Field {
        ours: fills("cacheguard", &start(Side::Ours), Way::Cacheguard),
        rivals: vec![(fills("Lua", &theirs, Way::lua(&theirs, lua::LOCK)), target)],
    };
    field.and_earlier(
        || fills(EARLIER, &start(Side::Earlier), Way::Cacheguard),
        None,
    )
}

fn filtered_fill() -> Field {
    let theirs = filtered(Side::RedisBloom);
    let lua = Way::lua(&theirs, lua::FILTER_THEN_LOCK);
    Field {
        ours: fills("cacheguard", &filtered(Side::Ours), Way::Cacheguard),
        rivals: vec![(fills("Lua with RedisBloom", &theirs, lua), FILL_TARGET)],
    }
}
