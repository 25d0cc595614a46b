//! A grid of bar charts: a row for each incident, a column for each measure.

use std::path::Path;

use anyhow::Result;
use cacheguard_workload::{Strategy, grouped};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::stage::Outcome;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const WIDTH: u32 = 980;
const HEADER: u32 = 108;
const ROW: u32 = 88;
const FOOTER: u32 = 54;
const MARGIN: i32 = 20;
const TITLES: u32 = 215;
const NAMES: u32 = 125;
/// Room to the right of the longest bar, for its figure.
const FIGURE: u32 = 66;
const INK: RGBColor = RGBColor(31, 35, 40);
const MUTED: RGBColor = RGBColor(101, 109, 118);
const BAND: RGBColor = RGBColor(246, 248, 250);
const COLUMNS: [&str; 3] = [
    "Failed or wrong answers",
    "Queries tried",
    "Peak database connections",
];
const NOTES: [&str; 2] = [
    "Shorter is better. A full bar is every request of that run, or the database's connection limit.",
    "A wrong answer is older than an acknowledged write. While the database is down, cacheguard serves the last value past its TTL.",
];

/// Told apart with any kind of colour vision.
fn colour(strategy: Strategy) -> RGBColor {
    match strategy {
        Strategy::CacheAside => RGBColor(213, 94, 0),
        Strategy::LuaLock => RGBColor(236, 178, 70),
        Strategy::Cacheguard => RGBColor(0, 114, 178),
    }
}

fn font(size: u32, colour: &RGBColor, bold: bool) -> TextStyle<'_> {
    let weight = if bold {
        FontStyle::Bold
    } else {
        FontStyle::Normal
    };
    let font = ("Helvetica, Arial, sans-serif", size, weight).into_font();
    font.color(colour).pos(Pos::new(HPos::Left, VPos::Center))
}

fn label(area: &Area, text: &str, strategy: Strategy, at: (i32, i32)) -> Result<()> {
    let ours = strategy == Strategy::Cacheguard;
    let ink = if ours { colour(strategy) } else { INK };
    Ok(area.draw_text(text, &font(17, &ink, ours), at)?)
}

/// The middle of a strategy's bar, from the top of its row.
fn line(index: usize) -> i32 {
    21 + 23 * index as i32
}

pub fn draw(path: &Path, setting: &str, outcomes: &[Outcome], connection_limit: u64) -> Result<()> {
    let incidents: Vec<_> = outcomes.chunks(Strategy::ALL.len()).collect();
    let rows = ROW * incidents.len() as u32;
    let page = SVGBackend::new(path, (WIDTH, HEADER + rows + FOOTER)).into_drawing_area();
    page.fill(&WHITE)?;
    let (header, rest) = page.split_vertically(HEADER);
    let (body, footer) = rest.split_vertically(rows);

    header.draw_text(&headline(outcomes), &font(25, &INK, true), (MARGIN, 28))?;
    header.draw_text(setting, &font(17, &MUTED, false), (MARGIN, 55))?;
    let headings = header
        .margin(0, 0, TITLES + NAMES, 0)
        .split_evenly((1, COLUMNS.len()));
    for (area, heading) in headings.iter().zip(COLUMNS) {
        area.draw_text(heading, &font(18, &INK, true), (0, 92))?;
    }
    for (index, (row, runs)) in body
        .split_evenly((incidents.len(), 1))
        .iter()
        .zip(incidents)
        .enumerate()
    {
        if index % 2 == 0 {
            row.fill(&BAND)?;
        }
        draw_incident(row, runs, connection_limit)?;
    }
    for (note, y) in NOTES.into_iter().zip([18, 36]) {
        footer.draw_text(note, &font(15, &MUTED, false), (MARGIN, y))?;
    }
    Ok(page.present()?)
}

fn headline(outcomes: &[Outcome]) -> String {
    let [plain, lua, ours] = Strategy::ALL.map(|strategy| {
        let runs = outcomes
            .iter()
            .filter(|outcome| outcome.strategy == strategy);
        grouped(runs.map(|outcome| outcome.failed + outcome.stale).sum())
    });
    format!(
        "Failed or wrong answers: {plain} with cache-aside, {lua} with a Lua lock, {ours} with cacheguard"
    )
}

fn draw_incident(row: &Area, runs: &[Outcome], connection_limit: u64) -> Result<()> {
    row.draw_text(
        runs[0].incident.title(),
        &font(18, &INK, true),
        (MARGIN, line(1)),
    )?;
    let cells = row
        .margin(0, 0, TITLES + NAMES, 0)
        .split_evenly((1, COLUMNS.len()));
    for (index, run) in runs.iter().enumerate() {
        let y = line(index);
        label(row, run.strategy.name(), run.strategy, (TITLES as i32, y))?;
        let at_limit = run.peak_connections >= connection_limit;
        let bars = [
            (run.failed + run.stale, run.requests, ""),
            (run.queries, run.requests, ""),
            (
                run.peak_connections,
                connection_limit,
                if at_limit { ", full" } else { "" },
            ),
        ];
        for (cell, (value, full, remark)) in cells.iter().zip(bars) {
            let room = f64::from(cell.dim_in_pixel().0 - FIGURE);
            let length = (room * value as f64 / full as f64).ceil() as i32;
            if length > 0 {
                cell.draw(&Rectangle::new(
                    [(0, y - 8), (length, y + 8)],
                    colour(run.strategy).filled(),
                ))?;
            }
            label(
                cell,
                &(grouped(value) + remark),
                run.strategy,
                (length + 5, y),
            )?;
        }
    }
    Ok(())
}
