//! What guards do with a filter.

use super::effects::{self, Payload};
use crate::cache::{FilterState, Verdict};
use crate::filter::State;
use crate::host::filter_config::with_limits;
use crate::host::{self, Ctx, FilterKey, NoFilter, OwnedStr, Str};

#[inline]
pub fn judge(ctx: Ctx<'_>, filter: &Str, id: &[u8]) -> Verdict {
    let id = FilterKey::anticipate(id);
    let (state, may_contain) = match FilterKey::consult(ctx, filter).filter() {
        Ok(filter) => match filter.state(host::trust_epoch()) {
            State::Sealed => (FilterState::Sealed, filter.contains(id)),
            State::Suspect => (FilterState::Suspect, filter.contains(id)),
            State::Open => (FilterState::Open, true),
        },
        Err(NoFilter::Missing) => (FilterState::Missing, true),
        Err(NoFilter::WrongType) => (FilterState::WrongType, true),
        Err(NoFilter::RedisBloom) => (FilterState::RedisBloom, true),
    };
    Verdict { state, may_contain }
}

/// Adds the id if the filter exists. A filter that has no room for it opens.
pub fn teach(ctx: Ctx<'_>, filter: &Str, id: &[u8]) {
    let item = FilterKey::anticipate(id);
    let mut key = FilterKey::write(ctx, filter);
    let Ok(filter) = key.filter() else { return };
    let added = with_limits(ctx, |limits| filter.add(item, limits));
    if added.changed {
        let id = OwnedStr::new(id);
        effects::added(
            ctx,
            key,
            added,
            Payload::Items(std::slice::from_ref(&id), None),
        );
    }
}
