//! The command line of `cacheguard filter load`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, value_parser};

use super::parts::{Buckets, MAX_BUCKETS};
use crate::source::Columns;

#[derive(clap::Args)]
#[command(override_usage = "cacheguard filter load <PATTERN> <FILE | --query SQL> [OPTIONS]")]
#[command(group(ArgGroup::new("source").required(true).args(["file", "query"])))]
#[command(group(ArgGroup::new("columns").multiple(true).args(["column", "query"])))]
pub struct Arguments {
    /// The guard's pattern, such as 'product:*'
    pub pattern: OsString,
    /// A file with one id to a line, or a CSV file; - is standard input
    pub file: Option<PathBuf>,
    /// The query that lists the ids; it runs twice, first to count them
    #[arg(long, value_name = "SQL", requires = "database")]
    pub query: Option<String>,
    /// Its database: mysql://user:password@host:port/name, or postgres://; add ?sslmode=require for TLS
    #[arg(
        long,
        value_name = "URL",
        env = "CACHEGUARD_DATABASE",
        hide_env_values = true
    )]
    pub database: Option<String>,
    /// The column of the CSV file or the query that holds the ids
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// For a pattern with {}: the hash tag is the id modulo N
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_BUCKETS)))]
    buckets: Option<u32>,
    /// For a pattern with {}: this column holds the hash tag
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "buckets",
        requires = "columns"
    )]
    bucket_column: Option<String>,
    /// Seal only if there are at least N ids [default: half as many as the filter holds, and one]
    #[arg(long, value_name = "N")]
    pub expect: Option<u64>,
    /// The share of made-up ids that may pass [default: the old filter's, or the server's default]
    #[arg(long, value_name = "RATE", value_parser = error_rate)]
    pub error_rate: Option<f64>,
}

fn error_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|&rate| rate > 0.0 && rate < 1.0);
    rate.ok_or("it must be a number between 0 and 1, such as 0.001")
}

impl Arguments {
    pub fn columns(&self) -> Columns<'_> {
        Columns {
            id: self.column.as_deref(),
            bucket: self.bucket_column.as_deref(),
        }
    }

    pub fn buckets(&self) -> Buckets {
        match (self.buckets, &self.bucket_column) {
            (Some(count), _) => Buckets::Modulo(count),
            (None, Some(_)) => Buckets::Column,
            (None, None) => Buckets::Unused,
        }
    }
}
