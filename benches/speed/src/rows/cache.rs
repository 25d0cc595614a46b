//! Hits against `GET` and Lua.

use std::rc::Rc;

use cacheguard_harness::Server;
use cacheguard_workload::lua;

use super::{AS_BEFORE, EARLIER, Field, Row};
use crate::data::VALUE_BYTES;
use crate::race::Contender;
use crate::rig::Side;
use crate::traffic::cache::{GUARD, Hits, Store, Way, add_guards, other_patterns, stocked};
use crate::traffic::preload;

pub const KEYS: u64 = 100_000;
pub const READS: u64 = 100_000;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("hit", "`CACHE.GETORLOCK`, hit", hit),
        Row::new("batch", "`CACHE.MGETORLOCK`, 100 hits", batch),
        Row::new("large", "hit on a 1 MB value", large),
        Row::new("string-short", "hit on a plain string, 100 B", || {
            plain_strings(VALUE_BYTES)
        }),
        Row::new("string-long", "hit on a plain string, 1 kB", || {
            plain_strings(1000)
        }),
        Row::new("guards", "hit with 1,000 guards", guards),
        Row::new("foreign-get", "`GET` beside the module", || {
            foreign_get("no", Some(0.97))
        }),
        Row::new("foreign-set", "`SET` beside the module", foreign_set),
        Row::new("plainget", "`GET` of a string under `PLAINGET`", || {
            foreign_get("yes", None)
        }),
    ]
}

pub fn hits(name: &'static str, server: &Rc<Server>, way: Way, batch: u64) -> Contender {
    let reads = if batch > 1 { 3 * READS } else { READS };
    Contender::new(
        name,
        server,
        reads,
        Hits {
            way,
            keys: KEYS,
            bytes: VALUE_BYTES,
            batch,
        },
    )
}

fn our_hits(name: &'static str, batch: u64) -> Contender {
    hits(
        name,
        &stocked(Side::Ours, Way::Cacheguard, KEYS, VALUE_BYTES),
        Way::Cacheguard,
        batch,
    )
}

pub fn earlier_hits() -> Contender {
    let server = stocked(Side::Earlier, Way::Cacheguard, KEYS, VALUE_BYTES);
    hits(EARLIER, &server, Way::Cacheguard, 1)
}

fn string_hits(name: &'static str, batch: u64) -> Contender {
    hits(
        name,
        &stocked(Side::Plain, Way::Strings, KEYS, VALUE_BYTES),
        Way::Strings,
        batch,
    )
}

/// A hit never reaches the filter, so this needs no RedisBloom.
fn stocked_by_lua(bytes: usize) -> (Rc<Server>, Way) {
    let server = Side::Plain.start();
    let way = Way::lua(&server, lua::FILTER_THEN_LOCK);
    preload(
        &server,
        Store {
            way: way.clone(),
            bytes,
        },
        0..KEYS,
    );
    (server, way)
}

fn lua_hits(name: &'static str) -> Contender {
    let (server, way) = stocked_by_lua(VALUE_BYTES);
    hits(name, &server, way, 1)
}

fn hit() -> Field {
    let field = Field {
        ours: our_hits("cacheguard", 1),
        rivals: vec![
            (lua_hits("Lua"), Some(2.4)),
            (string_hits("`GET`", 1), None),
        ],
    };
    field.and_earlier(earlier_hits, AS_BEFORE)
}

fn batch() -> Field {
    Field {
        ours: our_hits("cacheguard", 100),
        rivals: vec![
            (lua_hits("Lua, a call per key"), None),
            (string_hits("`MGET`", 100), None),
        ],
    }
}

/// As many reads in a round as there are keys.
fn sized_hits(
    name: &'static str,
    server: &Rc<Server>,
    way: Way,
    keys: u64,
    bytes: usize,
) -> Contender {
    let batch = 1;
    Contender::new(
        name,
        server,
        keys,
        Hits {
            way,
            keys,
            bytes,
            batch,
        },
    )
}

fn large() -> Field {
    let (keys, bytes) = (100, 1_000_000);
    let hits = |name, side, way: Way| {
        sized_hits(
            name,
            &stocked(side, way.clone(), keys, bytes),
            way,
            keys,
            bytes,
        )
    };
    Field {
        ours: hits("cacheguard", Side::Ours, Way::Cacheguard),
        rivals: vec![(hits("`GET`", Side::Plain, Way::Strings), None)],
    }
}

/// What `SET` stored before the module came.
fn plain_strings(bytes: usize) -> Field {
    let (theirs, lua) = stocked_by_lua(bytes);
    let ours = stocked(Side::Ours, Way::Strings, KEYS, bytes);
    Field {
        ours: sized_hits("cacheguard", &ours, Way::Cacheguard, KEYS, bytes),
        rivals: vec![(sized_hits("Lua", &theirs, lua, KEYS, bytes), None)],
    }
}

/// On one server, so that nothing differs but the guards.
fn guards() -> Field {
    let server = stocked(Side::Ours, Way::Cacheguard, KEYS, VALUE_BYTES);
    let many = hits("1,000 guards", &server, Way::Cacheguard, 1).before_round(add_guards);
    let one = hits("one guard", &server, Way::Cacheguard, 1).before_round(|admin| {
        admin.pipeline(other_patterns().map(|pattern| ("CACHE.UNGUARD", pattern)));
        assert_eq!(
            admin.run("CACHE.GUARDS").pairs().len(),
            2,
            "`product:*` and `*` remain"
        );
    });
    Field {
        ours: many,
        rivals: vec![(one, Some(0.91))],
    }
}

fn foreign_get(plainget: &str, target: Option<f64>) -> Field {
    let server = stocked(Side::Ours, Way::Strings, KEYS, VALUE_BYTES);
    server.client().run((GUARD, "PLAINGET", plainget)).ok();
    Field {
        ours: hits("with the module", &server, Way::Strings, 1),
        rivals: vec![(string_hits("no module", 1), target)],
    }
}

fn foreign_set() -> Field {
    let sets = |name, side| {
        let server = stocked(side, Way::Strings, 0, 0);
        let traffic = Store {
            way: Way::Strings,
            bytes: VALUE_BYTES,
        };
        Contender::new(name, &server, READS, traffic)
            .before_round(|admin| admin.run("FLUSHALL SYNC").ok())
    };
    Field {
        ours: sets("with the module", Side::Ours),
        rivals: vec![(sets("no module", Side::Plain), Some(0.97))],
    }
}
