//! Replays five cache incidents against MariaDB with three strategies. See `docs/drill.md`.

mod chart;
mod database;
mod incident;
mod stage;
mod verdict;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cacheguard_harness::Server;
use cacheguard_workload::{Strategy, Table, duration, grouped, server_name};

use database::{Database, QUERY_TIME};
use incident::Incident;
use stage::{CLIENTS, Outcome};

/// Replays cache incidents against MariaDB, and fails unless cacheguard protects it.
#[derive(argh::FromArgs)]
struct Args {
    /// where to write the SVG chart (default: target/drill.svg)
    #[argh(option, default = r#""target/drill.svg".into()"#)]
    chart: PathBuf,
    /// any of flood, hot, cold, outage and race (default: all)
    #[argh(positional, from_str_fn(incident_named))]
    incidents: Vec<Incident>,
}

fn incident_named(name: &str) -> Result<Incident, String> {
    let found = Incident::ALL
        .into_iter()
        .find(|incident| incident.name() == name);
    found.ok_or_else(|| {
        format!(
            "expected one of {}",
            Incident::ALL.map(Incident::name).join(", ")
        )
    })
}

fn main() -> Result<()> {
    let Args {
        chart,
        mut incidents,
    } = argh::from_env();
    if incidents.is_empty() {
        incidents = Incident::ALL.into();
    }
    let folder = chart
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(|folder| folder.is_dir()),
        "the folder of {chart:?} does not exist; name another with --chart"
    );

    let redis = server_name(&mut Server::start().client());
    eprintln!("Creating a MariaDB database in a scratch folder");
    let mut database = Database::create()?;
    let (version, limit) = database.describe()?;
    let setting = format!(
        "{} concurrent clients, {redis}, MariaDB {version} with {limit} connections and {QUERY_TIME:?} queries",
        grouped(CLIENTS as u64)
    );

    let mut outcomes = Vec::new();
    let runs = incidents.len() * Strategy::ALL.len();
    for &incident in &incidents {
        for strategy in Strategy::ALL {
            eprint!(
                "[{:2}/{runs}] {}, {}: ",
                outcomes.len() + 1,
                incident.title(),
                strategy.name()
            );
            let outcome = stage::run(incident, strategy, &mut database)?;
            eprintln!(
                "{} of {} requests failed",
                grouped(outcome.failed),
                grouped(outcome.requests)
            );
            outcomes.push(outcome);
        }
    }

    println!("\n{setting}\n\n{}\n", table(&outcomes));
    let checks = verdict::checks(&outcomes, limit);
    for check in &checks {
        println!(
            "{} cacheguard {}",
            if check.holds { "ok    " } else { "FAILED" },
            check.claim
        );
    }
    chart::draw(&chart, &setting, &outcomes, limit)
        .with_context(|| format!("cannot write {chart:?}"))?;
    println!("\nChart: {}", chart.display());
    ensure!(checks.iter().all(|check| check.holds), "the drill failed");
    Ok(())
}

fn table(outcomes: &[Outcome]) -> Table {
    let mut table = Table::new(&[
        "incident",
        "strategy",
        "requests",
        "queries",
        "peak connections",
        "failed",
        "stale reads",
        "Redis commands",
        "p50",
        "p99",
    ]);
    for outcome in outcomes {
        let first = outcome.strategy == Strategy::ALL[0];
        table.row(&[
            &if first { outcome.incident.title() } else { "" },
            &outcome.strategy.name(),
            &grouped(outcome.requests),
            &grouped(outcome.queries),
            &outcome.peak_connections,
            &grouped(outcome.failed),
            &grouped(outcome.stale),
            &grouped(outcome.redis_commands),
            &duration(outcome.p50),
            &duration(outcome.p99),
        ]);
    }
    table
}
