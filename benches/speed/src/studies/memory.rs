//! What a cached value takes beyond a plain string with a TTL, and what groups add to that.

use cacheguard_harness::{Server, eventually};
use cacheguard_workload::{Table, grouped};

use super::verdict;
use crate::generator::Traffic;
use crate::rig::{Effort, Side};
use crate::traffic::cache::{MissThenFill, Store, Way, stocked};
use crate::traffic::groups::Fills;
use crate::traffic::preload;

/// Three quarters of a power of two, so that the server's tables have finished growing.
const KEYS: u64 = 49_152;
const VALUE_SIZES: [usize; 8] = [1, 10, 40, 100, 250, 500, 1000, 4000];
/// With 8 for the stamp.
const ALLOWANCE: i64 = 56;

pub fn run(_: Effort) -> Table {
    let mut table = Table::new(&[
        "value",
        "cacheguard",
        "string with a TTL",
        "difference",
        "target",
    ]);
    let ours = |bytes| {
        bytes_per_key(
            Side::Ours,
            MissThenFill {
                way: Way::Cacheguard,
                keys: KEYS,
                bytes,
            },
        )
    };
    for bytes in VALUE_SIZES {
        let (entry, string) = (
            ours(Some(bytes)),
            bytes_per_key(
                Side::Plain,
                Store {
                    way: Way::Strings,
                    bytes,
                },
            ),
        );
        let target = format!("+{ALLOWANCE} {}", verdict(entry - string <= ALLOWANCE));
        table.row(&[
            &format!("{} B", grouped(bytes as u64)),
            &entry,
            &string,
            &format!("{:+}", entry - string),
            &target,
        ]);
    }
    let (null, one_byte) = (ours(None), ours(Some(1)));
    table.row(&[
        &"null marker",
        &null,
        &"",
        &"",
        &format!("as a 1 B value: {}", verdict(null <= one_byte)),
    ]);
    table
}

/// Over many sizes of value, since the allocator rounds each size up to its own class.
pub fn of_groups(_: Effort) -> Table {
    const ALLOWANCE: f64 = 8.0;
    let sizes = 1..=1024;
    let average = |side, tags| {
        mean_bytes(
            side,
            Fills {
                tags,
                sizes: sizes.clone(),
            },
        )
    };
    let mut table = Table::new(&["values of 1 to 1,024 B", "bytes per key", "added", "target"]);
    let mut row = |name: &str, bytes: f64, added: Option<(f64, &str)>| {
        let (added, target) = added.map_or_else(Default::default, |(added, unit)| {
            let met = verdict(added.round() <= ALLOWANCE);
            (format!("{added:+.0}{unit}"), format!("+{ALLOWANCE} {met}"))
        });
        table.row(&[&name, &format!("{bytes:.0}"), &added, &target]);
    };
    let earlier = Side::Earlier
        .is_available()
        .then(|| average(Side::Earlier, 0));
    if let Some(earlier) = earlier {
        row("earlier build", earlier, None);
    }
    let untagged = average(Side::Ours, 0);
    row(
        "no tags",
        untagged,
        earlier.map(|earlier| (untagged - earlier, "")),
    );
    for (name, tags) in [("1 tag", 1), ("10 tags", 10), ("100 tags", 100)] {
        let tagged = average(Side::Ours, tags);
        row(
            name,
            tagged,
            Some(((tagged - untagged) / tags as f64, " a tag")),
        );
    }
    table
}

fn bytes_per_key(side: Side, traffic: impl Traffic) -> i64 {
    mean_bytes(side, traffic).round() as i64
}

fn mean_bytes(side: Side, traffic: impl Traffic) -> f64 {
    let server = stocked(side, Way::Strings, 0, 0);
    let before = settled_memory(&server);
    preload(&server, traffic, 0..KEYS);
    // The module gives back what its tables of running loads took within a second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    (settled_memory(&server) - before) as f64 / KEYS as f64
}

/// Once the generator's buffers are freed and rehashing, which goes tick by tick, is over.
fn settled_memory(server: &Server) -> i64 {
    let mut admin = server.client();
    admin.run("CONFIG SET hz 500").ok();
    let mut last = 0;
    eventually("memory use is steady", || {
        std::thread::sleep(std::time::Duration::from_millis(25));
        let now = admin.info("memory").int("used_memory");
        (now - std::mem::replace(&mut last, now)).abs() < 1024
    });
    last
}
