//! Measures the module against `GET`, Lua and RedisBloom. The method is in `docs/performance.md`.

mod data;
mod generator;
mod race;
mod rig;
mod rows;
mod studies;
mod traffic;
mod wire;

use std::num::NonZero;
use std::process::ExitCode;

use cacheguard_workload::server_name;

use rig::{Effort, Side};

/// Measures cacheguard against GET, Lua and RedisBloom, and prints Markdown tables.
/// REDIS_SERVER names the server, REDISBLOOM a build of RedisBloom, and CACHEGUARD_EARLIER
/// an earlier build of the module to compare with.
#[derive(argh::FromArgs)]
struct Args {
    /// fewer rounds, and pipelined only
    #[argh(switch)]
    quick: bool,
    /// pipelined rounds for each row (default: 7, or 5 with --quick)
    #[argh(option)]
    rounds: Option<NonZero<usize>>,
    /// print the names of the rows
    #[argh(switch)]
    list: bool,
    /// rows to run; a name such as `madd` or `madd-1m` stands for its group (default: all)
    #[argh(positional)]
    rows: Vec<String>,
}

fn picks(wanted: &str, name: &str) -> bool {
    name.strip_prefix(wanted)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

fn main() -> ExitCode {
    let args: Args = argh::from_env();
    let mut rows = rows::all();
    let names = rows
        .iter()
        .map(|row| &*row.name)
        .chain(studies::ALL.map(|study| study.name));
    let names: Vec<&str> = names.collect();
    if args.list {
        println!("{}", names.join("\n"));
        return ExitCode::SUCCESS;
    }
    if let Some(unknown) = args
        .rows
        .iter()
        .find(|wanted| !names.iter().any(|name| picks(wanted, name)))
    {
        eprintln!(
            "there is no row {unknown:?}; the rows are: {}",
            names.join(" ")
        );
        return ExitCode::FAILURE;
    }
    let wanted =
        |name: &str| args.rows.is_empty() || args.rows.iter().any(|wanted| picks(wanted, name));
    rows.retain(|row| wanted(&row.name));
    let rounds = args
        .rounds
        .map_or(if args.quick { 5 } else { 7 }, NonZero::get);
    let effort = Effort {
        rounds,
        quick: args.quick,
    };

    // Any build of the module happens here, before this process is confined to one core.
    cacheguard_harness::module_path();
    describe(effort);
    if !Side::RedisBloom.is_available() {
        let skipped: Vec<_> = rows
            .extract_if(.., |row| row.needs_redisbloom)
            .map(|row| row.name)
            .collect();
        if !skipped.is_empty() {
            println!(
                "\nREDISBLOOM names no RedisBloom that this server loads, so these rows are skipped: {}.",
                skipped.join(", ")
            );
        }
    }
    rows::run(rows, effort);
    for study in studies::ALL.iter().filter(|study| wanted(study.name)) {
        eprintln!("{}", study.name);
        println!("\n### {}\n\n{}", study.title, (study.run)(effort));
    }
    ExitCode::SUCCESS
}

fn describe(effort: Effort) {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus
        .lines()
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let pinning = if rig::server_core().is_some() {
        "pinned apart"
    } else {
        "NOT pinned"
    };
    let server = Side::Ours.start();
    let mut admin = server.client();
    println!(
        "{} with {}, on {cores} cores of {}; server and generator {pinning}; medians of {} rounds.",
        server_name(&mut admin),
        admin.info("memory").text("mem_allocator"),
        model.unwrap_or(std::env::consts::ARCH),
        effort.rounds,
    );
}
