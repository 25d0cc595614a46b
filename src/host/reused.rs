//! Strings of the server's that serve many commands in turn.

use std::cell::Cell;
use std::rc::Rc;

use super::main_thread::MainThread;
use super::string::{OwnedStr, Str};

/// The server retains a replicated string until the script or transaction ends, and Redis 8 aborts
/// at 2^23 references to one.
const MOST_USES: u32 = 1 << 16;
/// Bounds what stays behind; a hash tag can be as long as a key.
const LONGEST_KEPT: usize = 1024;

/// A string, and how often it has been handed out.
type Last = (Rc<OwnedStr>, u32);

pub struct Reused(MainThread<Cell<Option<Last>>>);

impl Reused {
    pub const fn new() -> Self {
        Self(MainThread::new(Cell::new(None)))
    }

    /// For bytes that are the same each time.
    #[inline(always)]
    pub fn constant(&self, bytes: &[u8]) -> Rc<OwnedStr> {
        self.reuse_if(bytes, |_| true)
    }

    /// For bytes that are likely to be the same as last time.
    #[inline]
    pub fn holding(&self, bytes: &[u8]) -> Rc<OwnedStr> {
        self.reuse_if(bytes, |last| last.bytes() == bytes)
    }

    #[inline(always)]
    fn reuse_if(&self, bytes: &[u8], fits: impl FnOnce(&Str) -> bool) -> Rc<OwnedStr> {
        let last = self.0.take();
        let last = last.filter(|(last, uses)| *uses < MOST_USES && fits(last));
        let (string, uses) = last.unwrap_or_else(|| (Rc::new(OwnedStr::new(bytes)), 0));
        if bytes.len() <= LONGEST_KEPT {
            self.0.set(Some((string.clone(), uses + 1)));
        }
        string
    }
}
