//! How far a reading has come: a bar on a terminal, and now and then a line in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

const IDS_PER_UPDATE: u64 = 4096;
const BETWEEN_LOG_LINES: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    ids: u64,
    logged: Instant,
}

impl Progress {
    pub fn new(doing: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{msg} {wide_bar} {human_pos} of {human_len} ids, {eta} left",
            None => "{msg} {human_pos} ids, {elapsed}",
        };
        let bar = bar(template, total).with_message(doing);
        bar.tick();
        Self {
            bar,
            ids: 0,
            logged: Instant::now(),
        }
    }

    #[inline]
    pub fn count_one(&mut self) {
        self.ids += 1;
        if self.ids.is_multiple_of(IDS_PER_UPDATE) {
            self.show();
        }
    }

    fn show(&mut self) {
        self.bar.set_position(self.ids);
        if self.bar.is_hidden() && self.logged.elapsed() >= BETWEEN_LOG_LINES {
            self.logged = Instant::now();
            eprintln!("{} {} ids", self.bar.message(), HumanCount(self.ids));
        }
    }

    pub fn finish(self) -> u64 {
        self.ids
    }
}

/// For the bytes that arrive through a pipe.
pub fn of_pipe() -> ProgressBar {
    bar("Receiving {bytes}, {elapsed}", None)
}

fn bar(template: &str, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
