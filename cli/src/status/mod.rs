//! `cacheguard status`.

mod attention;
mod report;
mod summary;
mod survey;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use report::Report;
use survey::Survey;

use crate::deployment::Access;

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Arguments {
    /// Look again every two seconds, and show the requests since the last look
    #[arg(long)]
    watch: bool,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(access: &Access, arguments: &Arguments) -> Result<ExitCode> {
    let mut last = Survey::take(access)?;
    let report = Report::new(&last, None);
    arguments.show(&report)?;
    if !arguments.watch {
        return Ok(u8::from(!report.attention.is_empty()).into());
    }
    loop {
        std::thread::sleep(BETWEEN_LOOKS);
        match Survey::take(access) {
            Ok(survey) => {
                arguments.show(&Report::new(&survey, Some(&last)))?;
                last = survey;
            }
            // An outage is when the watch matters most.
            Err(error) => arguments.show(&Report::of_outage(&error))?,
        }
    }
}

impl Arguments {
    fn show(&self, report: &Report) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match (self.json, self.watch) {
            (true, _) => writeln!(out, "{}", report.to_json()),
            (false, false) => write!(out, "{report}"),
            (false, true) if out.is_terminal() => write!(out, "{CLEAR_SCREEN}{report}"),
            (false, true) => writeln!(out, "{report}"),
        }
    }
}
