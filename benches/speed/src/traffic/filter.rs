//! Lookups and adds on the filter `products`, and the filters to run them on.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use cacheguard_harness::{Client, Server};

use super::preload;
use crate::data::{Id, scatter};
use crate::generator::Traffic;
use crate::rig::Side;
use crate::wire::{Wire, elements};

pub const FILTER: &str = "products";
/// Ids from here on are never added.
pub const STRANGERS: u64 = 4_000_000_000;
/// The most ids that are looked up as members. They are spread over the whole of any filter.
const KNOWN_MEMBERS: u64 = 2_000_000;

/// Counts false positives, which must stay near the filters' 1%.
#[derive(Default)]
pub struct FalsePositives {
    seen: Cell<u64>,
    chances: Cell<u64>,
}

impl FalsePositives {
    fn allow(&self, seen: u64, chances: u64) -> Option<()> {
        self.seen.update(|total| total + seen);
        self.chances.update(|total| total + chances);
        (self.seen.get() <= 100 + self.chances.get() / 50).then_some(())
    }
}

/// One yes or no for each id of a batch.
fn answers(reply: &[u8], batch: u64) -> Option<impl Iterator<Item = bool>> {
    let (answers, rest) = if batch > 1 { elements(reply)? } else { reply }.as_chunks();
    let valid = |answer: &[u8; 4]| matches!(answer, b":0\r\n" | b":1\r\n");
    let whole = rest.is_empty() && answers.len() as u64 == batch && answers.iter().all(valid);
    whole.then(|| answers.iter().map(|answer| answer[1] == b'1'))
}

fn batch_of(operation: u64, batch: u64) -> Range<u64> {
    operation * batch..(operation + 1) * batch
}

/// `BF.EXISTS` or `BF.MEXISTS`, for members and strangers half and half, in random order.
pub struct Lookups {
    members: u64,
    batch: u64,
    mistakes: FalsePositives,
}

impl Lookups {
    pub fn new(members: u64, batch: u64) -> Self {
        Self {
            members: members.min(KNOWN_MEMBERS),
            batch,
            mistakes: FalsePositives::default(),
        }
    }

    fn id(&self, item: u64) -> u64 {
        let drawn = scatter(item, 2 * self.members);
        if drawn < self.members {
            drawn
        } else {
            STRANGERS + item
        }
    }
}

impl Traffic for Lookups {
    fn items(&self) -> u64 {
        self.batch
    }

    fn request(&self, operation: u64, wire: &mut Wire) {
        let command = if self.batch > 1 {
            "BF.MEXISTS"
        } else {
            "BF.EXISTS"
        };
        wire.command(&[command, FILTER], self.batch);
        for item in batch_of(operation, self.batch) {
            wire.arg(&[Id::new(self.id(item)).bytes()]);
        }
    }

    fn reply(&self, operation: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        let (mut missed, mut strangers, mut let_in) = (false, 0, 0);
        for (item, present) in batch_of(operation, self.batch).zip(answers(reply, self.batch)?) {
            let stranger = self.id(item) >= STRANGERS;
            missed |= !stranger & !present;
            strangers += u64::from(stranger);
            let_in += u64::from(stranger & present);
        }
        self.mistakes.allow(let_in, strangers).filter(|()| !missed)
    }
}

/// Ids to remove from a set that does not exist. The server reads them, looks at none and sends one
/// short reply, so no command that takes as many arguments can cost less.
pub struct Floor {
    pub batch: u64,
}

impl Traffic for Floor {
    fn items(&self) -> u64 {
        self.batch
    }

    fn request(&self, operation: u64, wire: &mut Wire) {
        wire.command(&["SREM", FILTER], self.batch);
        for id in batch_of(operation, self.batch) {
            wire.arg(&[Id::new(id).bytes()]);
        }
    }

    fn reply(&self, _: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        (reply == b":0\r\n").then_some(())
    }
}

/// `BF.ADD`, `BF.MADD` or `BF.ADDLINES` of new ids, counting up from `first`.
#[derive(Default)]
pub struct Adds {
    pub first: u64,
    pub batch: u64,
    pub as_lines: bool,
    pub mistakes: FalsePositives,
}

pub fn lines(ids: Range<u64>) -> Vec<u8> {
    let mut text = Vec::new();
    for id in ids {
        text.extend_from_slice(Id::new(id).bytes());
        text.push(b'\n');
    }
    text
}

impl Traffic for Adds {
    fn items(&self) -> u64 {
        self.batch
    }

    fn request(&self, operation: u64, wire: &mut Wire) {
        let items = batch_of(operation, self.batch);
        let ids = self.first + items.start..self.first + items.end;
        if self.as_lines {
            wire.command(&["BF.ADDLINES", FILTER], 1)
                .arg(&[&lines(ids)]);
            return;
        }
        wire.command(
            &[if self.batch > 1 { "BF.MADD" } else { "BF.ADD" }, FILTER],
            self.batch,
        );
        for id in ids {
            wire.arg(&[Id::new(id).bytes()]);
        }
    }

    fn reply(&self, _: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        let new = match self.as_lines {
            true => str::from_utf8(reply.strip_prefix(b":")?)
                .ok()?
                .trim_end()
                .parse()
                .ok()?,
            false => answers(reply, self.batch)?.map(u64::from).sum(),
        };
        self.mistakes
            .allow(self.batch.checked_sub(new)?, self.batch)
    }
}

/// Replaces the filter with an empty one at 1%, or leaves it to the first add and the defaults.
pub fn reset(admin: &mut Client, capacity: Option<u64>) {
    admin.run(("DEL", FILTER)).int();
    if let Some(capacity) = capacity {
        admin.run(("BF.RESERVE", FILTER, 0.01, capacity)).ok();
    }
}

pub fn add(server: &Server, ids: u64) {
    preload(
        server,
        Adds {
            batch: 1000,
            ..Adds::default()
        },
        0..ids / 1000,
    );
}

/// A server whose filter holds the ids below `ids`.
pub fn holding(side: Side, ids: u64, capacity: Option<u64>) -> Rc<Server> {
    let server = side.start();
    reset(&mut server.client(), capacity);
    add(&server, ids);
    server
}

/// A server with a large filter that is nine tenths full, which leaves room to time adds.
pub fn nearly_full(side: Side, capacity: u64) -> Rc<Server> {
    let server = side.start();
    let mut admin = server.client();
    reset(&mut admin, Some(capacity));
    if side == Side::Ours {
        let adds = Adds {
            batch: 100_000,
            as_lines: true,
            ..Adds::default()
        };
        let batches = capacity / 10 * 9 / adds.batch;
        preload(&server, adds, 0..batches);
    } else {
        // Adding 90 million ids would take RedisBloom half a minute. Its bits are independent, so it
        // gets the share that those ids would set instead, and then only the known members.
        let unknown = (capacity / 10 * 9 - KNOWN_MEMBERS) as f64 / capacity as f64;
        set_random_bits(&mut admin, 1.0 - 0.5f64.powf(unknown));
        add(&server, KNOWN_MEMBERS);
    }
    server
}

/// Pairs of an iterator and a chunk, as `BF.LOADCHUNK` takes them.
pub fn scandump(admin: &mut Client) -> Vec<(i64, Vec<u8>)> {
    let mut chunks: Vec<(i64, Vec<u8>)> = Vec::new();
    loop {
        let iterator = chunks.last().map_or(0, |chunk| chunk.0);
        let reply = admin.run(("BF.SCANDUMP", FILTER, iterator)).array();
        match reply[0].int() {
            0 => return chunks,
            next => chunks.push((next, reply[1].bytes().into())),
        }
    }
}

fn set_random_bits(admin: &mut Client, share: f64) {
    let bit = |place| u8::from(fastrand::f64() < share) << place;
    let pattern: Vec<u8> = (0..1 << 20).map(|_| (0..8).map(bit).sum()).collect();
    let mut chunks = scandump(admin);
    // The first chunk is the header.
    for piece in chunks[1..]
        .iter_mut()
        .flat_map(|(_, bits)| bits.chunks_mut(pattern.len()))
    {
        piece.copy_from_slice(&pattern[..piece.len()]);
    }
    reset(admin, None);
    for (iterator, chunk) in chunks {
        admin.run(("BF.LOADCHUNK", FILTER, iterator, chunk)).ok();
    }
}
