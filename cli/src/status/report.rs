//! The status as text for people, and as JSON.

use std::cmp::Reverse;
use std::fmt;

use indicatif::HumanCount;
use serde_json::{Value, json};

use super::attention::{Finding, findings, version_text};
use super::summary::{Figures, Summary};
use super::survey::{NodeView, OLDEST_LOADS, RunningLoad, Survey};
use crate::deployment::FilterState;

#[derive(Default)]
pub struct Report<'a> {
    nodes: &'a [NodeView],
    summary: Summary,
    loads: Vec<&'a RunningLoad>,
    pub attention: Vec<Finding>,
}

impl<'a> Report<'a> {
    pub fn new(survey: &'a Survey, earlier: Option<&Survey>) -> Self {
        let summary = Summary::of(survey, earlier);
        let mut loads: Vec<_> = survey.nodes.iter().flat_map(|node| &node.loads).collect();
        loads.sort_by_key(|load| Reverse(load.age_ms));
        loads.truncate(OLDEST_LOADS);
        Self {
            nodes: &survey.nodes,
            attention: findings(survey, &summary),
            summary,
            loads,
        }
    }

    pub fn of_outage(error: &anyhow::Error) -> Self {
        Self {
            attention: vec![Finding::no_answer(format!("{error:#}"))],
            ..Self::default()
        }
    }

    pub fn to_json(&self) -> Value {
        let node = |node: &NodeView| {
            json!({
                "address": node.address,
                "role": role(node),
                "version": node.module_version.map(version_text),
                "loads_running": node.totals.get("loads_running"),
                "seats": node.totals.get("seats"),
                "waiters": node.totals.get("waiters"),
            })
        };
        let guard = |(pattern, figures): (&Vec<u8>, &Figures)| {
            let mut guard = figures_to_json(figures);
            guard["pattern"] = String::from_utf8_lossy(pattern).into();
            guard["filter"] = figures.filter.map(FilterState::name).into();
            guard
        };
        let load = |load: &&RunningLoad| {
            json!({
                "key": String::from_utf8_lossy(&load.key),
                "age_ms": load.age_ms,
                "waiters": load.waiters,
                "client": String::from_utf8_lossy(&load.client),
            })
        };
        let finding =
            |it: &Finding| json!({"kind": it.kind, "problem": it.problem, "remedy": it.remedy});
        json!({
            "nodes": Value::from_iter(self.nodes.iter().map(node)),
            "guards": Value::from_iter(self.summary.guards.iter().map(guard)),
            "total": figures_to_json(&self.summary.total),
            "oldest_loads": Value::from_iter(self.loads.iter().map(load)),
            "attention": Value::from_iter(self.attention.iter().map(finding)),
        })
    }
}

fn role(node: &NodeView) -> Option<&'static str> {
    node.is_replica
        .map(|is_replica| if is_replica { "replica" } else { "primary" })
}

fn figures_to_json(figures: &Figures) -> Value {
    json!({
        "requests": figures.requests(),
        "hit_rate": figures.hit_rate(),
        "limited": figures.limited,
        "loads_running": figures.loads_running,
        "max_loads": figures.max_loads,
        "waiters": figures.waiters,
    })
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.summary.guards.is_empty() {
            let guards = self
                .summary
                .guards
                .iter()
                .map(|(pattern, it)| guard_row(printable(pattern), it));
            let rows = guards.chain([guard_row("(all)".into(), &self.summary.total)]);
            let header = [
                "GUARD", "REQUESTS", "HIT RATE", "LIMITED", "LOADS", "WAITERS", "FILTER",
            ];
            table(f, header, rows)?;
        }
        let primaries = self.nodes.iter().filter(|it| it.serves_keys());
        if primaries.clone().count() > 1 {
            table(
                f,
                ["PRIMARY", "LOADS", "SEATS", "WAITERS", "VERSION"],
                primaries.map(primary_row),
            )?;
        }
        if !self.loads.is_empty() {
            let row = |load: &&RunningLoad| {
                let age = format!("{:.1}s", load.age_ms as f64 / 1000.0);
                [
                    printable(&load.key),
                    age,
                    load.waiters.to_string(),
                    printable(&load.client),
                ]
            };
            table(
                f,
                ["OLDEST LOADS", "AGE", "WAITERS", "CLIENT"],
                self.loads.iter().map(row),
            )?;
        }
        if self.attention.is_empty() {
            return writeln!(f, "Nothing needs attention.");
        }
        writeln!(f, "Needs attention:")?;
        let mut findings = self.attention.iter();
        findings.try_for_each(|it| writeln!(f, "- {}\n  remedy: {}", it.problem, it.remedy))
    }
}

fn guard_row(name: String, figures: &Figures) -> [String; 7] {
    [
        name,
        HumanCount(figures.requests()).to_string(),
        figures
            .hit_rate()
            .map_or("-".into(), |rate| format!("{:.1}%", 100.0 * rate)),
        HumanCount(figures.limited).to_string(),
        match figures.max_loads {
            0 => figures.loads_running.to_string(),
            limit => format!("{}/{limit}", figures.loads_running),
        },
        figures.waiters.to_string(),
        figures.filter.map_or("-", FilterState::name).into(),
    ]
}

/// Its seats are its share of `MAXLOADS` on `*`, after what it has lent or borrowed.
fn primary_row(node: &NodeView) -> [String; 5] {
    let figure = |name| {
        node.totals
            .get(name)
            .map_or("-".into(), |it| it.to_string())
    };
    [
        node.address.clone(),
        figure("loads_running"),
        figure("seats"),
        figure("waiters"),
        node.module_version.map(version_text).unwrap_or_default(),
    ]
}

/// Keys come from anyone, and must not steer the terminal or flood it.
fn printable(bytes: &[u8]) -> String {
    const SHOWN_CHARACTERS: usize = 100;
    let text = String::from_utf8_lossy(bytes);
    let mut escaped = text.escape_debug();
    let shown: String = escaped.by_ref().take(SHOWN_CHARACTERS).collect();
    shown + escaped.next().map_or("", |_| "...")
}

/// The first and the last column are text, and those between are numbers.
fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in &rows {
        write!(f, "{:<1$}", row[0], widths[0])?;
        for column in 1..N - 1 {
            write!(f, "  {:>1$}", row[column], widths[column])?;
        }
        writeln!(f, "  {}", row[N - 1])?;
    }
    writeln!(f)
}
