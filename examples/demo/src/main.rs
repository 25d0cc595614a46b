//! Counts the queries that reach a database with plain cache-aside and with cacheguard.
//!
//! With cacheguard the clients run `examples/rust/src/lib.rs`, which is the file to copy.

mod catalogue;
mod ids;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cacheguard_harness::Server;
use cacheguard_workload::{Strategy, Table, crowd, grouped, load_filter, server_name};

use catalogue::{Catalogue, QUERY_TIME, description};

const CLIENTS: usize = 200;
const REQUESTS_EACH: usize = 50;
const REQUESTS: usize = CLIENTS * REQUESTS_EACH;
const POPULAR_IDS: usize = 10;
const TTL: Duration = Duration::from_secs(300);
const GUARD: &str = "CACHE.GUARD product:* FILTER products TTL 5m";

/// Counts the queries that reach a database with plain cache-aside and with cacheguard.
#[derive(argh::FromArgs)]
struct Args {
    /// a file with one id a line (default: /usr/share/dict/words)
    #[argh(positional, default = r#""/usr/share/dict/words".into()"#)]
    ids: PathBuf,
}

/// Ids that the clients ask for, in turn.
struct Demand<'a> {
    name: &'static str,
    ids: &'a [String],
    exist: bool,
}

fn main() -> Result<()> {
    let path = argh::from_env::<Args>().ids;
    let read = || ids::parse(&std::fs::read(&path)?);
    let mut ids = read().with_context(|| format!("cannot read ids from {path:?}"))?;
    let made_up = make_up(&ids);
    fastrand::shuffle(&mut ids);
    let popular = POPULAR_IDS.min(ids.len() / 2);
    // Deleted rows stay in a filter, so only a null marker can stop them.
    let (deleted, present) = ids.split_at(popular);
    let catalogue = Catalogue::new(present)?;

    let server = Server::start();
    let mut admin = server.client();
    println!(
        "{} ids from {path:?} in SQLite, which takes {QUERY_TIME:?} a query.",
        grouped(ids.len() as u64)
    );
    println!(
        "{CLIENTS} clients read through {}, starting cold.\n",
        server_name(&mut admin)
    );

    let demands = [
        Demand {
            name: "hot",
            ids: &present[..popular],
            exist: true,
        },
        Demand {
            name: "missing (deleted rows)",
            ids: deleted,
            exist: false,
        },
        Demand {
            name: "made up",
            ids: &made_up,
            exist: false,
        },
    ];
    let mut table = Table::new(&[
        "ids",
        "distinct",
        "requests",
        "queries, plain cache-aside",
        "queries, cacheguard",
    ]);
    for demand in &demands {
        let plain = count_queries(Strategy::CacheAside, &server, &catalogue, demand)?;
        admin.run("FLUSHALL").ok();
        admin.run(GUARD).ok();
        load_filter(&mut admin, "products", 0.01, &ids);
        let guarded = count_queries(Strategy::Cacheguard, &server, &catalogue, demand)?;
        admin.run("FLUSHALL").ok();
        let [distinct, requests, plain, guarded] =
            [demand.ids.len() as u64, REQUESTS as u64, plain, guarded].map(grouped);
        table.row(&[&demand.name, &distinct, &requests, &plain, &guarded]);
    }
    println!("{table}\n");
    println!("Every answer was right. The guard was: {GUARD}");
    println!("The read-through loop to copy is get_or_load in examples/rust/src/lib.rs.");
    Ok(())
}

/// One id for each request, none of them among the `sorted` real ones.
fn make_up(sorted: &[String]) -> Vec<String> {
    (0..)
        .map(|number| format!("{}{number:05}", sorted[fastrand::usize(..sorted.len())]))
        .filter(|id| sorted.binary_search(id).is_err())
        .take(REQUESTS)
        .collect()
}

fn count_queries(
    strategy: Strategy,
    server: &Server,
    catalogue: &Catalogue,
    demand: &Demand,
) -> Result<u64> {
    let outcomes = crowd(strategy.readers(server, CLIENTS, TTL), |client, cache| {
        for request in 0..REQUESTS_EACH {
            let id = &demand.ids[(client * REQUESTS_EACH + request) % demand.ids.len()];
            let row = cache.get_or_load(&format!("product:{id}"), || catalogue.select(id))?;
            ensure!(
                row == demand.exist.then(|| description(id)),
                "a wrong answer for {id:?}"
            );
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(catalogue.take_queries())
}
