//! What replicas and the AOF get when an entry is stored.

use std::ffi::CStr;

use super::ctx::{Ctx, number_str};
use super::echo::Echo;
use super::reused::Reused;
use super::string::{OwnedStr, Str};
use crate::cache::entry::{Header, Kind};
use crate::cache::time::Millis;

/// `CACHE.APPLY key header value [expires-at]` stores any entry.
pub const APPLY: &CStr = c"CACHE.APPLY";

/// A fill as the client sent it, with the header in its token's place.
const APPLY_FILL: &[u8] = b"CACHE.APPLYFILL";
const TOKEN_POSITION: usize = 2;

/// The server's strings that are at hand to replicate a write with.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Nothing,
    Value(&'a Str),
    Set { value: &'a Str, call: Echo<'a> },
    SetNull { call: Echo<'a> },
}

impl<'a> Given<'a> {
    #[inline]
    pub fn value(self) -> Option<&'a Str> {
        match self {
            Self::Value(value) | Self::Set { value, .. } => Some(value),
            Self::Nothing | Self::SetNull { .. } => None,
        }
    }

    /// The call, if it is a fill that has asked for an entry of this kind and value.
    fn fill_for(self, kind: Kind, stored: &[u8]) -> Option<Echo<'a>> {
        match (self, kind) {
            (Self::Set { value, call }, Kind::Value) if is(value, stored) => Some(call),
            (Self::SetNull { call }, Kind::Null) => Some(call),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn replicate(
        self,
        ctx: Ctx<'_>,
        key: &Str,
        (header, value): (Header, &[u8]),
        expires_at: Millis,
    ) {
        if header.kind == Kind::Empty {
            return replicate_empty(ctx, key, expires_at);
        }
        let encoded = OwnedStr::new(&header.encode());
        if let Some(call) = self.fill_for(header.kind, value)
            && expires_at == header.life.stale_until
        {
            static NAME: Reused = Reused::new();
            let name = NAME.constant(APPLY_FILL);
            return call.replicate_with([(0, &name), (TOKEN_POSITION, &encoded)]);
        }
        let copy;
        let value = match self.value() {
            Some(given) if is(given, value) => given,
            _ => {
                copy = OwnedStr::new(value);
                &copy
            }
        };
        ctx.replicate(APPLY, &[key, &encoded, value, &number_str(expires_at)]);
    }
}

/// The very same bytes, not just equal ones.
fn is(arg: &Str, bytes: &[u8]) -> bool {
    std::ptr::eq(arg.bytes(), bytes)
}

/// Every lease on a missing key comes this way.
fn replicate_empty(ctx: Ctx<'_>, key: &Str, expires_at: Millis) {
    static HEADER: Reused = Reused::new();
    static VALUE: Reused = Reused::new();
    static EXPIRY: Reused = Reused::new();
    let header = HEADER.constant(&Header::empty().encode());
    let expiry = EXPIRY.holding(itoa::Buffer::new().format(expires_at).as_bytes());
    ctx.replicate(APPLY, &[key, &header, &VALUE.constant(&[]), &expiry]);
}
