//! What replicas and the AOF get when an entry is stored.

use std::ffi::CStr;

use super::ctx::{Ctx, number_str};
use super::echo::Echo;
use super::string::{Constant, OwnedStr, Str, constant};
use crate::cache::entry::{Header, Kind};
use crate::cache::time::Millis;

/// `CACHE.APPLY key header value [expires-at]` stores any entry.
pub const APPLY: &CStr = c"CACHE.APPLY";

/// A fill as the client sent it, with the header in its token's place.
static APPLY_FILL: Constant = constant(|| OwnedStr::new(b"CACHE.APPLYFILL"));
const TOKEN_POSITION: usize = 2;

static EMPTY_HEADER: Constant = constant(|| OwnedStr::new(&Header::empty().encode()));
pub static NO_VALUE: Constant = constant(|| OwnedStr::new(b""));

/// What the running command has that a write can be replicated with, to spare copies.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    /// The argument that holds the value to store.
    pub value: Option<&'a Str>,
    /// The command itself, if it is `CACHE.SET` or `CACHE.SETNULL`.
    pub fill: Option<Echo<'a>>,
}

impl<'a> Given<'a> {
    /// The fill that has asked for exactly this entry.
    fn fill_for(self, header: Header, value: &Str, expires_at: Millis) -> Option<Echo<'a>> {
        let same_row = match self.value {
            Some(given) => header.kind == Kind::Value && std::ptr::eq(given, value),
            None => header.kind == Kind::Null,
        };
        self.fill
            .filter(|_| same_row && expires_at == header.life.stale_until)
    }

    #[inline]
    pub(super) fn replicate(
        self,
        ctx: Ctx<'_>,
        key: &Str,
        (header, value): (Header, &Str),
        expires_at: Millis,
    ) {
        if header.kind == Kind::Empty {
            return ctx.replicate(APPLY, &[key, &EMPTY_HEADER, value, &number_str(expires_at)]);
        }
        let encoded = OwnedStr::new(&header.encode());
        match self.fill_for(header, value, expires_at) {
            Some(fill) => fill.replicate_with([(0, &APPLY_FILL), (TOKEN_POSITION, &encoded)]),
            None => ctx.replicate(APPLY, &[key, &encoded, value, &number_str(expires_at)]),
        }
    }
}
