//! Ids on their way to their parts.

use anyhow::Result;
use cacheguard_ids::fits_a_line;
use redis::Value;

use super::parts::Part;
use crate::deployment::{Deployment, parse};

/// The server does nothing else during one command, so each carries only this much.
const COMMAND_BYTES: usize = 16 << 10;
const MAX_BATCH_BYTES: usize = 8 << 20;

pub struct Outbox {
    /// For each part.
    waiting: Vec<Waiting>,
    /// Commands: the name, the index of the part, and the other arguments.
    packed: Vec<(&'static str, usize, Vec<Vec<u8>>)>,
    bytes: usize,
    /// How much is gathered before it is sent.
    batch_bytes: usize,
}

#[derive(Clone, Default)]
struct Waiting {
    lines: Vec<u8>,
    /// Those that a line would change, which take the slower `BF.MADD`.
    odd_ids: Vec<Vec<u8>>,
    bytes: usize,
}

impl Outbox {
    pub fn new(parts: usize) -> Self {
        Self {
            waiting: vec![Waiting::default(); parts],
            packed: Vec::new(),
            bytes: 0,
            // Nearly each of the first ids touches a new page of the server's memory, which takes a
            // hundred times as long as adding it. So batches start small: a few ids for each part.
            batch_bytes: 2048 + 64 * parts,
        }
    }

    #[inline]
    pub fn add(&mut self, part: usize, id: &[u8]) {
        // A bucket that is newer than the builds has none, and keeps the filter that it has.
        let Some(waiting) = self.waiting.get_mut(part) else {
            return;
        };
        let bytes = if fits_a_line(id) {
            waiting.lines.extend_from_slice(id);
            waiting.lines.push(b'\n');
            id.len() + 1
        } else {
            waiting.odd_ids.push(id.into());
            id.len() + size_of::<Vec<u8>>()
        };
        waiting.bytes += bytes;
        self.bytes += bytes;
        if waiting.bytes >= COMMAND_BYTES {
            self.pack(part);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= self.batch_bytes
    }

    fn pack(&mut self, part: usize) {
        let Waiting { lines, odd_ids, .. } = std::mem::take(&mut self.waiting[part]);
        if !lines.is_empty() {
            self.packed.push(("CACHE.BFADDLINES", part, vec![lines]));
        }
        if !odd_ids.is_empty() {
            self.packed.push(("CACHE.BFMADD", part, odd_ids));
        }
    }

    /// Returns once the servers hold every id so far.
    pub fn flush(&mut self, redis: &mut Deployment, parts: &[Part]) -> Result<()> {
        (0..self.waiting.len()).for_each(|part| self.pack(part));
        self.bytes = 0;
        self.batch_bytes = (self.batch_bytes + self.batch_bytes / 32).min(MAX_BATCH_BYTES);
        let commands = self.packed.drain(..);
        let commands = commands.map(|(name, part, ids)| (name, &*parts[part].name, ids));
        redis.on_filters(commands, all_were_added).map(drop)
    }
}

fn all_were_added(reply: Value) -> Result<()> {
    match reply {
        // The reply to `BF.MADD` ends with its error.
        Value::Array(mut answers) => answers.pop().map_or(Ok(()), parse),
        count => parse(count),
    }
}
