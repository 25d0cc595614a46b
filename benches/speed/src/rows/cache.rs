//! The cache commands against `GET` and Lua.

use std::rc::Rc;

use cacheguard_harness::Server;
use cacheguard_workload::lua;

use super::{Field, Row};
use crate::data::{Id, VALUE_BYTES};
use crate::race::Contender;
use crate::rig::Side;
use crate::traffic::cache::{
    Absent, GUARD, Hits, MissThenFill, Store, Way, add_guards, delete_keys, other_patterns, stocked,
};
use crate::traffic::filter::{self, FILTER, STRANGERS};
use crate::traffic::preload;

const KEYS: u64 = 100_000;
const FILTERED_IDS: u64 = 1_000_000;
const READS: u64 = 100_000;
const FILLS: u64 = 40_000;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("hit", "`CACHE.GETORLOCK`, hit", hit),
        Row::new("absent", "`CACHE.GETORLOCK`, absent", absent).with_redisbloom(),
        Row::new("fill", "miss, then fill", fill),
        Row::new("filtered-fill", "miss, filter, then fill", filtered_fill).with_redisbloom(),
        Row::new("logged-fill", "miss, then fill, with an AOF", logged_fill),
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

fn hits(name: &'static str, server: &Rc<Server>, way: Way, batch: u64) -> Contender {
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
    Field {
        ours: our_hits("cacheguard", 1),
        rivals: vec![
            (lua_hits("Lua"), Some(2.5)),
            (string_hits("`GET`", 1), Some(0.65)),
        ],
    }
}

fn batch() -> Field {
    Field {
        ours: our_hits("cacheguard", 100),
        rivals: vec![
            (lua_hits("Lua, a call per key"), Some(5.0)),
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

/// Our server and RedisBloom's, with the same ids in their filters.
fn filtered() -> [Rc<Server>; 2] {
    let servers = [Side::Ours, Side::RedisBloom]
        .map(|side| filter::holding(side, FILTERED_IDS, Some(FILTERED_IDS)));
    let mut admin = servers[0].client();
    admin.run((GUARD, "FILTER", FILTER)).ok();
    admin.run(("BF.SEAL", FILTER)).ok();
    servers
}

fn absent() -> Field {
    let [ours, theirs] = filtered();
    // A false positive would take a lock, which is another row's work.
    let mut ids: Vec<u64> = (STRANGERS..STRANGERS + READS).collect();
    for server in [&ours, &theirs] {
        let names: Vec<_> = ids.iter().map(|&id| Id::new(id).bytes().to_vec()).collect();
        let mut present = server
            .client()
            .run(("BF.MEXISTS", FILTER, names))
            .array()
            .into_iter();
        ids.retain(|_| present.next().is_some_and(|present| present.int() == 0));
    }
    let way = Way::lua(&theirs, lua::FILTER_THEN_LOCK);
    let lua = Contender::new(
        "Lua with RedisBloom",
        &theirs,
        READS,
        Absent {
            way,
            ids: ids.clone(),
        },
    );
    Field {
        ours: Contender::new(
            "cacheguard",
            &ours,
            READS,
            Absent {
                way: Way::Cacheguard,
                ids,
            },
        ),
        rivals: vec![(lua, Some(3.0))],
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

fn fill() -> Field {
    fill_on([Side::Ours, Side::Plain].map(Side::start), Some(2.0))
}

/// Each change is encoded as it is for a replica. The disk is left to the kernel.
fn logged_fill() -> Field {
    let servers = [Side::Ours, Side::Plain].map(Side::start);
    for server in &servers {
        let settings = "appendfsync no auto-aof-rewrite-percentage 0 appendonly yes";
        server
            .client()
            .run(("CONFIG SET", settings.split(' ').collect::<Vec<_>>()))
            .ok();
    }
    fill_on(servers, None)
}

fn fill_on([ours, theirs]: [Rc<Server>; 2], target: Option<f64>) -> Field {
    ours.client().run(GUARD).ok();
    Field {
        ours: fills("cacheguard", &ours, Way::Cacheguard),
        rivals: vec![(fills("Lua", &theirs, Way::lua(&theirs, lua::LOCK)), target)],
    }
}

fn filtered_fill() -> Field {
    let [ours, theirs] = filtered();
    let lua = fills(
        "Lua with RedisBloom",
        &theirs,
        Way::lua(&theirs, lua::FILTER_THEN_LOCK),
    );
    Field {
        ours: fills("cacheguard", &ours, Way::Cacheguard),
        rivals: vec![(lua, Some(2.0))],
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
