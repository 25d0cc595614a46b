//! The defaults of new filters, and how much memory a filter may take.

use std::cell::Cell;

use cacheguard_ids::cluster::slot_of;

use super::room;
use crate::filter::{Capacity, ErrorRate, Expansion, Limits, MAX_BYTES, Need, Spec};
use crate::redis::config::{Number, Text};
use crate::redis::{Ctx, MainThread, server};
use crate::syntax::parse;

static MAX_FILTER_BYTES: Number =
    Number::new(c"max-filter-bytes", 4 << 30, 0..=MAX_BYTES as i64).in_bytes();
static CAPACITY: Number = Number::new(
    c"bf-initial-size",
    Capacity::DEFAULT.get() as i64,
    1..=Capacity::MAX as i64,
);
static EXPANSION: Number = Number::new(
    c"bf-expansion-factor",
    Expansion::DEFAULT.get() as i64,
    0..=Expansion::MAX as i64,
);
static ERROR_RATE: MainThread<Cell<ErrorRate>> = MainThread::new(Cell::new(ErrorRate::DEFAULT));
static ERROR_RATE_TEXT: Text = Text::new(
    c"bf-error-rate",
    || ERROR_RATE.get().get().to_string().into(),
    |text| {
        let rate = ErrorRate::new(parse(text).unwrap_or(f64::NAN));
        rate.map(|rate| ERROR_RATE.set(rate))
            .map_err(|cause| cause.to_string())
    },
);

/// A filter up to this size is like any small value: allowed whenever the server takes writes.
const SMALL_BYTES: u64 = 64 << 10;

pub fn defaults() -> Spec {
    Spec {
        rate: ERROR_RATE.get(),
        capacity: Capacity::new(CAPACITY.get()).unwrap_or(Capacity::DEFAULT),
        expansion: Expansion::new(EXPANSION.get()).unwrap_or(Expansion::DEFAULT),
    }
}

/// Runs `work` under the limits of the running command. One that is replayed has none.
#[inline(always)]
pub fn with_limits<T>(ctx: Ctx<'_>, work: impl FnOnce(&Limits) -> T) -> T {
    let takes_writes =
        || server::used_memory_share() < room::SURELY_FITS || room::refusal(ctx).is_none();
    let has_room = |need| takes_writes() && fits_maxmemory(ctx, need);
    work(&Limits::new(MAX_FILTER_BYTES.get(), &has_room).unless(&|| ctx.is_replayed()))
}

/// The same for a data type's methods. They serve `RESTORE` and `COPY`, which the server refuses
/// when it is full, but also a snapshot or a primary, whose filters must load whatever their size.
/// So must those of a slot that is moving here, since the move completes even if they are refused.
pub(super) fn with_load_limits<T>(key: &[u8], work: impl FnOnce(&Limits) -> T) -> T {
    let ctx = Ctx::detached();
    let has_room = |need| fits_maxmemory(ctx, need);
    let is_obliged = || ctx.takes_data_as_given() || server::is_closed_to_clients(slot_of(key));
    work(&Limits::new(MAX_FILTER_BYTES.get(), &has_room).unless(&is_obliged))
}

/// The server checks `maxmemory` only between commands, and a filter is one huge allocation.
fn fits_maxmemory(ctx: Ctx<'_>, need: Need) -> bool {
    let used = f64::from(server::used_memory_share());
    if need.total <= SMALL_BYTES || used == 0.0 {
        return true;
    }
    let maxmemory = server::info(c"memory", c"maxmemory").unwrap_or(u64::MAX);
    // A cache that evicts is always full. It makes room, but a filter may not push everything out.
    need.extra as f64 <= (1.0 - used) * maxmemory as f64
        || (need.total <= maxmemory / 2 && ctx.evicts())
}

pub fn register(ctx: Ctx<'_>) -> bool {
    let numbers = [&MAX_FILTER_BYTES, &CAPACITY, &EXPANSION];
    ERROR_RATE_TEXT.register(ctx) && numbers.into_iter().all(|number| number.register(ctx))
}
