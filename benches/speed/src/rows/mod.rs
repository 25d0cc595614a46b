//! The comparisons of cost per operation, and their two tables.

mod cache;
mod filter;
mod groups;
mod misses;

use cacheguard_workload::{Table, duration, grouped};

use crate::race::{Contender, Mode, Rounds, race};
use crate::rig::{Effort, Side, median};

/// Within 5% of the earlier build.
const AS_BEFORE: Option<f64> = Some(0.95);
const EARLIER: &str = "earlier build";

pub struct Row {
    pub name: String,
    pub operation: String,
    pub needs_redisbloom: bool,
    /// Starts and fills the servers.
    pub set_up: Box<dyn Fn() -> Field>,
}

pub struct Field {
    ours: Contender,
    /// Each with the least speed-up that we aim for, if there is one.
    rivals: Vec<(Contender, Option<f64>)>,
}

impl Field {
    /// Enters the earlier build too, if one is named.
    fn and_earlier(mut self, enter: impl FnOnce() -> Contender, target: Option<f64>) -> Self {
        let earlier = Side::Earlier.is_available().then(enter);
        self.rivals.extend(earlier.map(|earlier| (earlier, target)));
        self
    }
}

impl Row {
    fn new(
        name: impl Into<String>,
        operation: impl Into<String>,
        set_up: impl Fn() -> Field + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            operation: operation.into(),
            needs_redisbloom: false,
            set_up: Box::new(set_up),
        }
    }

    fn with_redisbloom(self) -> Self {
        Self {
            needs_redisbloom: true,
            ..self
        }
    }
}

pub fn all() -> Vec<Row> {
    [cache::rows, misses::rows, groups::rows, filter::rows]
        .iter()
        .flat_map(|rows| rows())
        .collect()
}

pub fn run(rows: Vec<Row>, effort: Effort) {
    let mut ratios = Table::new(&[
        "row",
        "operation",
        "against",
        "ours",
        "theirs",
        "ratio",
        "range",
        "target",
        "not pipelined",
    ]);
    let mut details = Table::new(&[
        "row",
        "contender",
        "pipelined: per second",
        "p50",
        "p99",
        "not pipelined: CPU",
        "per second",
        "p50",
        "p99",
    ]);
    for row in rows {
        eprint!("{}:", row.name);
        let Field { ours, rivals } = (row.set_up)();
        let (mut contenders, targets): (Vec<_>, Vec<_>) =
            [(ours, None)].into_iter().chain(rivals).unzip();
        let piped = race(&mut contenders, Mode::Pipelined, effort.rounds);
        let single = (!effort.quick).then(|| {
            race(
                &mut contenders,
                Mode::Unpipelined,
                effort.unpipelined_rounds(),
            )
        });

        for (index, (contender, target)) in contenders.iter().zip(targets).enumerate() {
            let ratio = |all: &[Rounds]| median(all[0].speedups(&all[index]).map(round_down));
            if let Some(single) = &single {
                let [rate, p50, p99] = flow(&piped[index]);
                let [single_rate, single_p50, single_p99] = flow(&single[index]);
                let (name, cpu) = (
                    if index == 0 { &row.name } else { "" },
                    duration(single[index].cpu()),
                );
                details.row(&[
                    &name,
                    &contender.name,
                    &rate,
                    &p50,
                    &p99,
                    &cpu,
                    &single_rate,
                    &single_p50,
                    &single_p99,
                ]);
            }
            if index == 0 {
                continue;
            }
            eprint!(" {:.2}x {};", ratio(&piped), contender.name);
            let speedups = || piped[0].speedups(&piped[index]).map(round_down);
            let (least, most) = (
                speedups().fold(f64::MAX, f64::min),
                speedups().fold(0.0, f64::max),
            );
            let verdict = |target| {
                format!(
                    "{target}x {}",
                    if ratio(&piped) >= target {
                        "met"
                    } else {
                        "MISSED"
                    }
                )
            };
            ratios.row(&[
                &row.name,
                &row.operation,
                &contender.name,
                &duration(piped[0].cpu()),
                &duration(piped[index].cpu()),
                &format!("{:.2}x", ratio(&piped)),
                &format!("{least:.2}-{most:.2}"),
                &target.map(verdict).unwrap_or_default(),
                &single
                    .as_ref()
                    .map(|single| format!("{:.2}x", ratio(single)))
                    .unwrap_or_default(),
            ]);
        }
        eprintln!();
    }
    for (title, table) in [
        ("Server CPU per key or id, pipelined", ratios),
        ("Throughput and latency", details),
    ] {
        if !table.is_empty() {
            println!("\n### {title}\n\n{table}");
        }
    }
}

/// So that a ratio never reads as a target that it missed.
fn round_down(ratio: f64) -> f64 {
    (ratio * 100.0).floor() / 100.0
}

fn flow(rounds: &Rounds) -> [String; 3] {
    let rate = rounds.median(|round| round.items_per_second) as u64;
    let step = 10u64.pow(rate.max(1).ilog10().saturating_sub(2));
    [
        grouped(rate / step * step),
        duration(rounds.median(|round| round.p50)),
        duration(rounds.median(|round| round.p99)),
    ]
}
