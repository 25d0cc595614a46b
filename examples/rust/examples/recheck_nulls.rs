//! A background job that finds rows which were inserted without `CACHE.INVALIDATE`.
//!
//! `cargo run -p cacheguard-recipe --example recheck_nulls -- redis://127.0.0.1 'product:*' rows/`
//!
//! A folder with one file per key stands in for the database: put your query in `load`.
//! The list is local to a node, so in a cluster run one job for each primary.

use std::path::Path;
use std::time::Duration;
use std::{env, fs, io, thread};

use cacheguard_recipe::{Cache, Row};

/// The most queries that the job makes in a second.
const KEYS_PER_ROUND: usize = 100;

fn load(folder: &Path, key: &str) -> io::Result<Row> {
    // Keys hold whatever ids were asked for, and must not lead out of the folder.
    if key.contains('/') {
        return Ok(None);
    }
    match fs::read(folder.join(key)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        row => row.map(Some),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let [url, pattern, folder] = &args[..] else {
        return Err("usage: recheck_nulls URL PATTERN FOLDER".into());
    };
    let mut cache = Cache::new(redis::Client::open(url.as_str())?, Duration::from_secs(3));
    loop {
        match cache.recheck_nulls(pattern, KEYS_PER_ROUND, |key| load(folder.as_ref(), key)) {
            Ok(0) => {}
            Ok(found) => println!("null markers replaced by rows: {found}"),
            Err(error) => eprintln!("{error}"),
        }
        thread::sleep(Duration::from_secs(1));
    }
}
