//! What tags add to a hit, on a node that remembers as many invalidated tags as it can.

use super::cache::{KEYS, earlier_hits, hits};
use super::{AS_BEFORE, Field, Row};
use crate::race::Contender;
use crate::traffic::cache::Way;
use crate::traffic::groups::stamped_and_stocked;

/// A quarter more CPU.
const WITH_TEN_TAGS: Option<f64> = Some(0.8);

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("tags-quiet", "hit with ten tags", quiet),
        Row::new(
            "tags-busy",
            "the same, amid 10,000 invalidations a second",
            busy,
        ),
        Row::new(
            "untagged-busy",
            "hit without tags, amid as many",
            untagged_busy,
        ),
    ]
}

fn tagged(name: &'static str, tags: u64) -> Contender {
    hits(name, &stamped_and_stocked(KEYS, tags), Way::Cacheguard, 1)
}

fn tagged_and_busy(name: &'static str, tags: u64) -> Contender {
    tagged(name, tags).amid("CACHE.INVALIDATETAG")
}

/// A build without tags is kept as busy with keys.
fn earlier_and_busy() -> Contender {
    earlier_hits().amid("CACHE.INVALIDATE")
}

fn quiet() -> Field {
    let field = Field {
        ours: tagged("cacheguard", 10),
        rivals: vec![(tagged("no tags", 0), WITH_TEN_TAGS)],
    };
    field.and_earlier(earlier_hits, WITH_TEN_TAGS)
}

fn busy() -> Field {
    let field = Field {
        ours: tagged_and_busy("cacheguard", 10),
        rivals: vec![(tagged_and_busy("no tags", 0), WITH_TEN_TAGS)],
    };
    field.and_earlier(earlier_and_busy, WITH_TEN_TAGS)
}

fn untagged_busy() -> Field {
    let field = Field {
        ours: tagged_and_busy("cacheguard", 0),
        rivals: vec![(tagged("no invalidations", 0), None)],
    };
    field.and_earlier(earlier_and_busy, AS_BEFORE)
}
