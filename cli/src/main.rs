//! The `cacheguard` tool.
//!
//! | folder | job |
//! |---|---|
//! | `deployment` | reaches one server, Sentinel's primary or a cluster's nodes, and reads the guards |
//! | `source` | reads ids from text, CSV or a database |
//! | `load` | `cacheguard filter load` |
//! | `status` | `cacheguard status` |

#![forbid(unsafe_code)]

mod deployment;
mod load;
mod secrets;
mod source;
mod status;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Loads cacheguard's filters, and shows what needs attention.
#[derive(Parser)]
#[command(name = "cacheguard", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    access: deployment::Access,
}

#[derive(Subcommand)]
enum Command {
    /// Work on a guard's filter
    #[command(subcommand)]
    Filter(FilterCommand),
    /// Show each guard, the oldest loads and what needs attention; exit with 1 if anything does
    Status(status::Arguments),
}

#[derive(Subcommand)]
enum FilterCommand {
    /// Rebuild a guard's filter from a list of ids or a query, and seal it
    Load(load::Arguments),
}

fn main() -> ExitCode {
    let Arguments { command, access } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(misuse) if misuse.use_stderr() => {
            eprint!("{}", secrets::hide_in(misuse.to_string()));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    let outcome = match command {
        Command::Filter(FilterCommand::Load(arguments)) => load::run(&access, &arguments),
        Command::Status(arguments) => status::run(&access, &arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", secrets::hide_in(format!("{error:#}")));
        ExitCode::FAILURE
    })
}
