//! Figures as people read them.

use std::fmt;
use std::time::Duration;

/// The sample that this share of the samples does not exceed, by nearest rank.
pub fn percentile<T: Copy + Default + PartialOrd>(samples: &mut [T], share: f64) -> T {
    samples.sort_unstable_by(|a, b| a.partial_cmp(b).expect("samples are numbers"));
    let rank = (samples.len() as f64 * share).ceil() as usize;
    samples
        .get(rank.saturating_sub(1))
        .copied()
        .unwrap_or_default()
}

/// 1234567 as "1,234,567".
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Three significant digits and a unit.
pub fn duration(time: Duration) -> String {
    let (amount, unit) = match time.as_nanos() as f64 {
        nanos @ ..1e3 => return format!("{nanos} ns"),
        nanos @ ..1e6 => (nanos / 1e3, "µs"),
        nanos @ ..1e9 => (nanos / 1e6, "ms"),
        nanos => (nanos / 1e9, "s"),
    };
    let decimals = 2usize.saturating_sub(amount.log10() as usize);
    format!("{amount:.decimals$} {unit}")
}

/// A Markdown table that also lines up in a terminal.
pub struct Table(comfy_table::Table);

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table
            .load_preset(comfy_table::presets::ASCII_MARKDOWN)
            .set_header(header);
        Self(table)
    }

    pub fn row(&mut self, cells: &[&dyn fmt::Display]) {
        self.0.add_row(cells);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let mut samples: Vec<u32> = (1..=200).rev().collect();
        assert_eq!(percentile(&mut samples, 0.5), 100);
        assert_eq!(percentile(&mut samples, 0.99), 198);
        assert_eq!(percentile(&mut [3, 1, 2], 0.5), 2);
    }

    #[test]
    fn figures_keep_their_magnitude() {
        assert_eq!(grouped(1_002_030), "1,002,030");
        assert_eq!(duration(Duration::from_nanos(42)), "42 ns");
        assert_eq!(duration(Duration::from_micros(12_340)), "12.3 ms");
    }
}
