//! What a cached value takes beyond a plain string with a TTL.

use cacheguard_harness::{Server, eventually};
use cacheguard_workload::{Table, grouped};

use crate::generator::Traffic;
use crate::rig::{Effort, Side};
use crate::traffic::cache::{MissThenFill, Store, Way, stocked};
use crate::traffic::preload;

/// Three quarters of a power of two, so that the server's tables have finished growing.
const KEYS: u64 = 49_152;
const VALUE_SIZES: [usize; 8] = [1, 10, 40, 100, 250, 500, 1000, 4000];
const ALLOWANCE: i64 = 48;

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
    let verdict = |met| if met { "met" } else { "MISSED" };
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

fn bytes_per_key(side: Side, traffic: impl Traffic) -> i64 {
    let server = stocked(side, Way::Strings, 0, 0);
    let before = settled_memory(&server);
    preload(&server, traffic, 0..KEYS);
    // The module gives back what its tables of running loads took within a second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    ((settled_memory(&server) - before) as f64 / KEYS as f64).round() as i64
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
