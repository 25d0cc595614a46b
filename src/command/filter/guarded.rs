//! What guards do with a filter.

use crate::cache::{FilterState, Verdict};
use crate::host::{Ctx, Str};

pub fn judge(_ctx: Ctx<'_>, _filter: &Str, _id: &[u8]) -> Verdict {
    Verdict {
        state: FilterState::Missing,
        may_contain: true,
    }
}

pub fn teach(_ctx: Ctx<'_>, _filter: &Str, _id: &[u8]) {}
