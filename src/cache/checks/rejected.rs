//! How long and how often rejected ids have been asked for, in a table of fixed size.
//!
//! An id has one cache line that it can be in. A new id pushes out the one there that was asked for
//! least and longest ago, so a flood of ids that come once or twice only displaces itself.

use crate::cache::memory::Memory;
use crate::cache::time::Millis;
use crate::filter::prefetch;

const WAYS: usize = 5;
/// One more request keeps an id as well as being this much more recent.
const ASK_IS_WORTH: i64 = 4096;

/// Instants are the low 32 bits of the clock, so ages are right for 49 days.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line {
    /// 0 marks a free place.
    fingerprints: [u16; WAYS],
    asks: [u8; WAYS],
    checked: [bool; WAYS],
    /// The first rejection, or the latest check.
    since: [u32; WAYS],
    last: [u32; WAYS],
}

#[derive(Clone, Copy)]
pub struct Sighting {
    /// Since its first rejection or its latest check.
    pub age: Millis,
    /// This request included.
    pub asks: u8,
    pub checked: bool,
}

/// Takes its memory at the first rejection.
#[derive(Default)]
pub struct RejectedIds {
    lines: Vec<Line>,
}

fn fingerprint(hash: u64) -> u16 {
    ((hash >> 48) as u16).max(1)
}

impl Line {
    #[inline]
    fn find(&self, hash: u64) -> Option<usize> {
        let wanted = fingerprint(hash);
        self.fingerprints.iter().position(|&held| held == wanted)
    }

    #[inline]
    fn least_wanted(&self, now: u32) -> usize {
        let worth = |way: usize| {
            let idle = i64::from(now.wrapping_sub(self.last[way]));
            (i64::from(self.asks[way]) * ASK_IS_WORTH - idle) * 8 + way as i64
        };
        // The way rides in the low bits, so that choosing takes no branch.
        ((1..WAYS).fold(worth(0), |least, way| least.min(worth(way))) & 7) as usize
    }
}

impl RejectedIds {
    #[inline]
    fn position(&self, hash: u64) -> usize {
        ((u64::from(hash as u32) * self.lines.len() as u64) >> 32) as usize
    }

    #[inline]
    fn line(&mut self, hash: u64) -> &mut Line {
        let position = self.position(hash);
        &mut self.lines[position]
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.lines.as_ptr().wrapping_add(self.position(hash)).cast());
    }

    #[inline]
    pub fn note(&mut self, hash: u64, memory: &Memory, now: Millis) -> Sighting {
        let now = now as u32;
        if self.lines.is_empty() {
            self.allocate(memory, now);
        }
        let line = self.line(hash);
        let way = line.find(hash).unwrap_or_else(|| {
            let way = line.least_wanted(now);
            line.fingerprints[way] = fingerprint(hash);
            (line.asks[way], line.checked[way], line.since[way]) = (0, false, now);
            way
        });
        line.asks[way] = line.asks[way].saturating_add(1);
        line.last[way] = now;
        Sighting {
            age: now.wrapping_sub(line.since[way]).into(),
            asks: line.asks[way],
            checked: line.checked[way],
        }
    }

    #[cold]
    fn allocate(&mut self, memory: &Memory, now: u32) {
        // Free places must look idle for longer than any id.
        let free = Line {
            last: [now.wrapping_sub(u32::MAX / 2); WAYS],
            ..Line::default()
        };
        let count = memory.bytes_for_rejected_ids() as usize / size_of::<Line>();
        self.lines = vec![free; count.max(1)];
    }

    pub fn mark_checked(&mut self, hash: u64, now: Millis) {
        if self.lines.is_empty() {
            return;
        }
        let line = self.line(hash);
        if let Some(way) = line.find(hash) {
            (line.checked[way], line.since[way]) = (true, now as u32);
        }
    }
}
