//! Runs of replies that the server encodes once, and then sends as bytes.
//!
//! Each `ReplyWith…` call costs more than looking an id up in a filter. The API has no call for raw
//! bytes, but `ReplyWithCallReply` passes on whatever a command has said. So at the start we have the
//! server run `CACHE.PHRASE`, which says one phrase each time, and keep what it said.

use std::cell::{Cell, OnceCell};
use std::ffi::CStr;
use std::ptr::NonNull;

use redis_module::raw::RedisModuleCallReply;

use super::ctx::Ctx;
use super::main_thread::MainThread;
use crate::cache::Status;

const RESP2: &CStr = c"";
const RESP3: &CStr = c"3";

#[derive(Clone, Copy)]
pub enum Phrase {
    /// A triple up to its value, which is the same in both protocols.
    Opening(Status),
    /// Eight booleans, from the lowest bit up.
    Flags { bits: u8, resp3: bool },
}

/// Never freed, and never parsed, since parsing would cut it down to its first reply.
#[derive(Clone, Copy)]
struct Recording(NonNull<RedisModuleCallReply>);

struct Book {
    openings: [Recording; Status::ALL.len()],
    /// In RESP2 and in RESP3.
    flags: [[Recording; 256]; 2],
}

static BOOK: MainThread<OnceCell<Book>> = MainThread::new(OnceCell::new());
static CUE: MainThread<Cell<Option<Cue>>> = MainThread::new(Cell::new(None));

/// What `CACHE.PHRASE` is to say.
#[derive(Clone, Copy)]
enum Cue {
    SpellOut(Phrase),
    Play(Recording),
}

impl Phrase {
    #[inline]
    pub(super) fn say(self, ctx: Ctx<'_>) {
        match (BOOK.get(), self) {
            (Some(book), Self::Opening(status)) => book.openings[status as usize].play(ctx),
            (Some(book), Self::Flags { bits, resp3 }) => {
                book.flags[usize::from(resp3)][usize::from(bits)].play(ctx);
            }
            (None, _) => self.spell_out(ctx),
        }
    }

    #[cold]
    fn spell_out(self, ctx: Ctx<'_>) {
        match self {
            Self::Opening(status) => ctx.open_triple(status.name()),
            Self::Flags { bits, .. } => (0..8).for_each(|bit| ctx.reply_bool(bits >> bit & 1 == 1)),
        }
    }
}

impl Recording {
    fn new(ctx: Ctx<'_>, cue: Cue, protocol: &CStr) -> Option<Self> {
        CUE.set(Some(cue));
        let (name, format) = (c"cache.phrase".as_ptr(), protocol.as_ptr());
        // SAFETY: a live context; the format takes no arguments.
        let reply = unsafe { api!(RedisModule_Call(ctx.raw(), name, format)) };
        let was_said = CUE.take().is_none();
        NonNull::new(reply).filter(|_| was_said).map(Self)
    }

    #[inline]
    fn play(self, ctx: Ctx<'_>) {
        // SAFETY: a live context and a live reply, whose bytes the server copies.
        unsafe { api!(RedisModule_ReplyWithCallReply(ctx.raw(), self.0.as_ptr())) };
    }

    fn bytes(self) -> &'static [u8] {
        let mut length = 0;
        // SAFETY: the reply is never freed; the server gives the length with the bytes.
        unsafe {
            let bytes = api!(RedisModule_CallReplyProto(self.0.as_ptr(), &mut length));
            std::slice::from_raw_parts(bytes.cast(), length)
        }
    }
}

impl Book {
    fn record(ctx: Ctx<'_>) -> Option<Self> {
        let flags = |resp3| {
            let protocol = if resp3 { RESP3 } else { RESP2 };
            let record =
                |bits| Recording::new(ctx, Cue::SpellOut(Phrase::Flags { bits, resp3 }), protocol);
            let all: Option<Vec<_>> = (0..=u8::MAX).map(record).collect();
            <[_; 256]>::try_from(all?).ok()
        };
        let flags = [flags(false)?, flags(true)?];
        // A server that parsed a recording would send only part of it, and overrun an opening.
        let played = Recording::new(ctx, Cue::Play(flags[0][0]), RESP2)?;
        if played.bytes() != b":0\r\n".repeat(8) {
            return None;
        }
        let record = |status| Recording::new(ctx, Cue::SpellOut(Phrase::Opening(status)), RESP2);
        let openings: Option<Vec<_>> = Status::ALL.into_iter().map(record).collect();
        let openings = openings?.try_into().ok()?;
        Some(Self { openings, flags })
    }
}

/// False if this server cannot play phrases back; they are then spelled out each time.
pub(super) fn record_all(ctx: Ctx<'_>) -> bool {
    Book::record(ctx).is_some_and(|book| BOOK.set(book).is_ok())
}

impl Ctx<'_> {
    /// `CACHE.PHRASE`. False if it is not the module that calls.
    pub fn say_cued_phrase(self) -> bool {
        match CUE.take() {
            Some(Cue::SpellOut(phrase)) => phrase.spell_out(self),
            Some(Cue::Play(recording)) => recording.play(self),
            None => return false,
        }
        true
    }
}
