//! Entries with tags, and invalidations of tags that no entry has.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use cacheguard_harness::Server;

use super::cache::{Way, stocked, token_in};
use super::preload;
use crate::data::{Id, VALUE_BYTES};
use crate::generator::Traffic;
use crate::rig::Side;
use crate::wire::Wire;

/// How many invalidated tags a node remembers.
pub const REMEMBERED: u64 = 1_000_000;
pub const INVALIDATIONS_A_SECOND: u64 = 10_000;
/// The first tag of every tagged entry. Its others are its own.
pub const COMMON_TAG: &str = "catalogue";

/// Misses and fills the key that has the operation's number. The values go through `sizes` in turn.
pub struct Fills {
    pub tags: u64,
    pub sizes: RangeInclusive<usize>,
}

impl Fills {
    pub fn tagged(tags: u64) -> Self {
        let sizes = VALUE_BYTES..=VALUE_BYTES;
        Self { tags, sizes }
    }
}

pub fn own_tag(entry: u64, position: u64) -> String {
    format!("row:{entry}:{position}")
}

impl Traffic for Fills {
    fn request(&self, operation: u64, wire: &mut Wire) {
        wire.command(&["CACHE.GETORLOCK"], 1)
            .key(&Id::new(operation));
    }

    fn reply(&self, operation: u64, reply: &[u8], next: &mut Wire) -> Option<()> {
        let (id, token) = (Id::new(operation), token_in(reply)?);
        let (least, most) = self.sizes.clone().into_inner();
        let bytes = least + operation as usize % (most - least + 1);
        next.command(&["CACHE.SET"], 3 + 2 * self.tags);
        next.key(&id).arg(&[token]).arg(&id.value(bytes));
        for position in 0..self.tags {
            let tag = match position {
                0 => COMMON_TAG.into(),
                _ => own_tag(operation, position),
            };
            next.arg(&[b"TAG"]).arg(&[tag.as_bytes()]);
        }
        Some(())
    }
}

/// Numbers for tags that this run has not used yet.
pub fn unused(count: u64) -> Range<u64> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let first = NEXT.fetch_add(count, Relaxed);
    first..first + count
}

/// Invalidates the tag that has the operation's number.
struct OtherTags;

impl Traffic for OtherTags {
    fn request(&self, operation: u64, wire: &mut Wire) {
        wire.command(&["CACHE.INVALIDATETAG"], 1)
            .arg(&[Id::new(operation).bytes()]);
    }

    fn reply(&self, _: u64, reply: &[u8], _: &mut Wire) -> Option<()> {
        (reply == b"+OK\r\n").then_some(())
    }
}

pub fn invalidate_other_tags(server: &Server, count: u64) {
    preload(server, OtherTags, unused(count));
}

/// A server whose table of tags is full, and which has since stored `keys` entries.
pub fn stamped_and_stocked(keys: u64, tags: u64) -> Rc<Server> {
    let server = stocked(Side::Ours, Way::Cacheguard, 0, 0);
    invalidate_other_tags(&server, REMEMBERED);
    preload(&server, Fills::tagged(tags), 0..keys);
    server
}

/// A client that invalidates something new [`INVALIDATIONS_A_SECOND`] times a second.
pub struct Invalidator {
    stop: Sender<()>,
    thread: JoinHandle<u64>,
}

impl Invalidator {
    /// `command` takes one tag or key.
    pub fn start(server: &Server, command: &'static str) -> Self {
        let (mut client, (stop, stopped)) = (server.client(), channel());
        let thread = thread::spawn(move || {
            let (start, mut sent) = (Instant::now(), 0);
            while stopped.recv_timeout(Duration::from_millis(1)) == Err(RecvTimeoutError::Timeout) {
                let due = (start.elapsed().as_secs_f64() * INVALIDATIONS_A_SECOND as f64) as u64;
                let calls = unused(due - sent).map(|number| (command, number));
                for reply in client.pipeline(calls) {
                    assert!(!reply.is_error(), "{reply:?}");
                }
                sent = due;
            }
            sent
        });
        Self { stop, thread }
    }

    /// Returns how many it sent.
    pub fn stop(self) -> u64 {
        drop(self.stop);
        self.thread.join().expect("the server takes invalidations")
    }
}
