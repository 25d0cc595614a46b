//! `cacheguard filter load`.
//!
//! The ids are read twice. The first reading checks and counts them, so that a bad list changes
//! nothing and each part gets the right size. The second begins once the builds are under way:
//! a row is then either in its result, or announced to the builds by `CACHE.INVALIDATE`.

mod arguments;
mod build;
mod outbox;
mod parts;
mod progress;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use cacheguard_ids::{IdRule, Quoted};
use indicatif::{DecimalBytes, HumanCount};

pub use arguments::Arguments;
use build::Start;
use outbox::Outbox;
use parts::Parts;
use progress::Progress;

use crate::deployment::{Access, Deployment, Filter, FilterState, Guard};
use crate::source::{Database, Source, ends_with_line_break};

/// What a pipe is taken to hold until it ends, unless there is a reason to expect more.
const GUESSED_IDS: u64 = 1_000_000;
/// A program writes to a pipe in blocks of at least this size, and so dies in the middle of a line.
const PIPE_BLOCK_BYTES: u64 = 4096;

pub fn run(access: &Access, arguments: &Arguments) -> Result<ExitCode> {
    let began = Instant::now();
    let mut redis = Deployment::connect(access)?;
    let guard = find_guard(&mut redis, arguments.pattern.as_encoded_bytes())?;
    let filter = Quoted::new(guard.filter().unwrap_or_default());
    let mut load = Load {
        rule: guard.rule()?,
        parts: Parts::of(guard, redis.is_cluster(), arguments.buckets())?,
        redis,
        arguments,
    };
    let ids = load.fill().context("nothing was sealed")?;
    let bytes = load.seal()?;
    let parts = match load.parts.all.len() {
        1 => String::new(),
        count => format!(" in {} parts", HumanCount(count as u64)),
    };
    let (ids, bytes, time) = (HumanCount(ids), DecimalBytes(bytes), began.elapsed());
    writeln!(
        io::stdout(),
        "Sealed {filter} with {ids} ids: {bytes}{parts}, after {time:.1?}."
    )?;
    Ok(ExitCode::SUCCESS)
}

fn find_guard(redis: &mut Deployment, pattern: &[u8]) -> Result<Guard> {
    let primary = redis.owner(0);
    let node = &mut redis.nodes[primary];
    ensure!(
        node.greet()?.module_version.is_some(),
        "{node} runs without the cacheguard module"
    );
    let guards = Guard::all_on(node)?;
    let found = guards.iter().find(|guard| guard.pattern == pattern);
    found.cloned().with_context(|| {
        let known = guards
            .iter()
            .take(20)
            .map(|it| Quoted::new(&it.pattern).to_string());
        let known = known.collect::<Vec<_>>().join(", ");
        format!(
            "no guard has the pattern {}; there are {known}",
            Quoted::new(pattern)
        )
    })
}

struct Load<'a> {
    arguments: &'a Arguments,
    redis: Deployment,
    rule: IdRule,
    parts: Parts,
}

impl Load<'_> {
    /// Leaves a complete build in every part, and returns the number of ids.
    fn fill(&mut self) -> Result<u64> {
        let source = self.open_source()?;
        let counted = self.count(&source)?;
        let filters = self.filters()?;
        let trusted = filters.iter().filter(|old| old.state < FilterState::Open);
        let held = trusted.map(|old| old.items).sum();
        self.require_enough(counted, held)?;
        self.start_builds(&filters)?;
        let loaded = self.send(&source, counted)?;
        self.require_enough(loaded, held)?;
        Ok(loaded)
    }

    fn filters(&mut self) -> Result<Vec<Filter>> {
        self.redis
            .filters(self.parts.all.iter().map(|part| &*part.name))
    }

    fn open_source(&mut self) -> Result<Source> {
        let Arguments {
            file,
            database,
            query,
            ..
        } = self.arguments;
        let (Some(path), None) = (file, query) else {
            let database = Database::at(database.as_deref().unwrap_or_default())?;
            return Ok(Source::Query(
                database.into(),
                query.clone().unwrap_or_default(),
            ));
        };
        let file = match path == Path::new("-") {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(path),
        };
        let mut file = file.with_context(|| format!("cannot open {path:?}"))?;
        let kind = file.metadata()?.file_type();
        ensure!(!kind.is_dir(), "{path:?} is a folder");
        if !kind.is_file() {
            file = self.save_pipe(file)?;
        }
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Source::file(file, extension == "csv" || extension == "tsv")
    }

    /// A pipe can be read only once, so it goes to a temporary file. Its query is running already,
    /// so the builds must start now, at a guessed size, to hear of the rows that it will miss.
    fn save_pipe(&mut self, mut pipe: File) -> Result<File> {
        let filters = self.filters()?;
        let guess =
            self.arguments.expect.unwrap_or(0).max(GUESSED_IDS) / filters.len().max(1) as u64;
        let starts = self
            .parts
            .all
            .iter_mut()
            .zip(&filters)
            .map(|(part, old)| Start {
                part,
                state: old.state,
                ids: old.items.max(guess),
            });
        build::start(&mut self.redis, starts.collect(), self.arguments.error_rate)?;

        let failed = "cannot save the input to a temporary file (see TMPDIR)";
        let mut file = tempfile::tempfile().context(failed)?;
        let bytes =
            io::copy(&mut progress::of_pipe().wrap_read(&mut pipe), &mut file).context(failed)?;
        if bytes >= PIPE_BLOCK_BYTES
            && self.arguments.expect.is_none()
            && !ends_with_line_break(&file)?
        {
            bail!(
                "the input ends in the middle of a line, as if cut short; if it is whole, give its number of ids to --expect"
            );
        }
        Ok(file)
    }

    fn count(&mut self, source: &Source) -> Result<u64> {
        let mut progress = Progress::new("Counting", None);
        source.read(&self.arguments.columns(), self.rule, &mut |id, bucket| {
            let index = self.parts.place(id, bucket)?;
            self.parts.all[index].ids += 1;
            progress.count_one();
            Ok(())
        })?;
        Ok(progress.finish())
    }

    fn require_enough(&self, ids: u64, held: u64) -> Result<()> {
        let shown = HumanCount(ids);
        match self.arguments.expect {
            Some(least) => ensure!(
                ids >= least,
                "there are {shown} ids, and --expect asks for {}",
                HumanCount(least)
            ),
            None if ids == 0 => bail!("there are no ids; if the table is empty, say --expect 0"),
            None => ensure!(
                ids >= held.div_ceil(2),
                "there are {shown} ids, under half of the {} that the filter holds; if that is right, say --expect {ids}",
                HumanCount(held)
            ),
        }
        Ok(())
    }

    /// A build of a guessed size is replaced too, unless it has heard of a row.
    fn start_builds(&mut self, filters: &[Filter]) -> Result<()> {
        let starts = self
            .parts
            .all
            .iter_mut()
            .zip(filters)
            .filter_map(|(part, old)| {
                let has_heard = old.rebuild_items > 0;
                (part.build.is_none() || !has_heard).then_some(Start {
                    state: old.state,
                    ids: part.ids,
                    part,
                })
            });
        build::start(&mut self.redis, starts.collect(), self.arguments.error_rate)
    }

    fn send(&mut self, source: &Source, counted: u64) -> Result<u64> {
        let mut progress = Progress::new("Loading", Some(counted));
        let started = self.parts.all.len();
        let mut outbox = Outbox::new(started);
        source.read(&self.arguments.columns(), self.rule, &mut |id, bucket| {
            let index = self.parts.place(id, bucket)?;
            progress.count_one();
            outbox.add(index, id);
            if outbox.is_full() {
                outbox.flush(&mut self.redis, &self.parts.all)?;
            }
            Ok(())
        })?;
        self.parts.all.truncate(started);
        outbox.flush(&mut self.redis, &self.parts.all)?;
        Ok(progress.finish())
    }

    /// Returns the bytes that the filter takes.
    fn seal(&mut self) -> Result<u64> {
        build::seal(&mut self.redis, &self.parts.all).context("the load is not fully sealed")?;
        let filters = self.filters()?;
        ensure!(
            filters.iter().all(|it| it.state == FilterState::Sealed),
            "the ids are loaded, but a failover, a slot's move or a change of the guard may have kept new rows from the filter: load it again"
        );
        Ok(filters.iter().map(|part| part.bytes).sum())
    }
}
