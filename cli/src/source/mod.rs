//! Where ids come from. Every source can be read twice: to check and count, and then to load.

mod csv;
mod database;
mod mysql;
mod postgres;
mod text;

use std::fs::File;
use std::io::{Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use cacheguard_ids::{Cause, IdRule, Quoted};

pub use database::Database;
pub use text::ends_with_line_break;

/// Takes an id, and the bucket that the source gives for it.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8], Option<&[u8]>) -> Result<()>;

/// The columns to read, by name.
pub struct Columns<'a> {
    pub id: Option<&'a str>,
    pub bucket: Option<&'a str>,
}

pub enum Source {
    File {
        file: File,
        /// When it was opened.
        length: u64,
        is_csv: bool,
    },
    Query(Box<Database>, String),
}

impl Source {
    pub fn file(file: File, is_csv: bool) -> Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self::File {
            file,
            length,
            is_csv,
        })
    }

    /// Gives `sink` every id. It fails if one breaks `rule`, or if the source ends early.
    pub fn read(&self, columns: &Columns, rule: IdRule, sink: Sink) -> Result<()> {
        match self {
            Self::File {
                file,
                length,
                is_csv,
            } => {
                let mut file = file;
                file.seek(SeekFrom::Start(0))?;
                match columns.id {
                    Some(id) => csv::read(file, id, columns.bucket, rule, sink)?,
                    None => text::read(file, rule, *is_csv, sink)?,
                }
                ensure!(
                    file.metadata()?.len() == *length,
                    "the file is still being written"
                );
                Ok(())
            }
            Self::Query(database, query) => database.read(query, columns, rule, sink),
        }
    }
}

/// Where the id and its bucket stand in a row.
#[derive(Clone, Copy)]
struct Positions {
    id: usize,
    bucket: Option<usize>,
}

/// Letter case and the space around a name do not count.
fn position_of(name: &str, header: &[impl AsRef<[u8]>]) -> Option<usize> {
    let folded = |name: &[u8]| String::from_utf8_lossy(cacheguard_ids::trim(name)).to_lowercase();
    let exact = header.iter().position(|it| it.as_ref() == name.as_bytes());
    exact.or_else(|| {
        header
            .iter()
            .position(|it| folded(it.as_ref()) == folded(name.as_bytes()))
    })
}

impl Positions {
    fn find(columns: &Columns, header: &[impl AsRef<[u8]>]) -> Result<Self> {
        let names = || {
            let names = header.iter().map(|it| Quoted::new(it.as_ref()).to_string());
            names.collect::<Vec<_>>().join(", ")
        };
        let named = |name: Option<&str>| {
            let find = |name| {
                position_of(name, header)
                    .with_context(|| format!("there is no column {name:?} among {}", names()))
            };
            name.map(find).transpose()
        };
        let bucket = named(columns.bucket)?;
        let others: Vec<_> = (0..header.len()).filter(|&at| Some(at) != bucket).collect();
        match (named(columns.id)?, others.as_slice()) {
            (Some(id), _) | (None, &[id]) => Ok(Self { id, bucket }),
            (None, []) => bail!("there is no column of ids"),
            (None, _) => bail!("say with --column which of {} holds the ids", names()),
        }
    }
}

fn check(rule: IdRule, id: &[u8]) -> Result<()> {
    ensure!(rule.allows(id), "{} {}", Quoted::new(id), Cause::Rule(rule));
    Ok(())
}
