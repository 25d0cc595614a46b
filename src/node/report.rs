//! The figures in `CACHE.STATS` and `INFO cacheguard`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::state::{inspect, with_node};
use crate::cache::guard::GuardId;
use crate::cache::{FilterState, Report};
use crate::redis::{self, Ctx, InfoSection, OwnedStr, server};
use crate::store::FilterKey;

/// All but what patterns are usually made of, so that none can forge a field or a line.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'*')
    .remove(b':')
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b'{')
    .remove(b'}');

fn filter_state(ctx: Ctx<'_>, guard: GuardId) -> Option<FilterState> {
    let (own_db, now) = (ctx.db(), server::live_time());
    let (db, question) = with_node(|node| {
        (!node.is_loading).then(|| node.engine.filter_to_report(guard, own_db, now))?
    })?;
    let name = OwnedStr::new(&question.filter);
    let state = ctx.in_db(db, || {
        FilterKey::observe(ctx, &name, |filter| filter.state(question.fed_since))
    });
    Some(
        state
            .flatten()
            .map_or(FilterState::Missing, FilterState::from),
    )
}

fn all_guards() -> Vec<GuardId> {
    inspect(|engine| engine.guards().iter().map(|guard| guard.id).collect())
}

fn report_with(guard: Option<GuardId>, filters: &[FilterState]) -> Report {
    let mut report = inspect(|engine| engine.report(guard, filters));
    report.extend(guard.is_none().then(|| ("panics", redis::panics())));
    if guard.is_none() {
        with_node(|node| report.extend(node.link.iter().flat_map(|link| link.report())));
    }
    report
}

/// Of one guard, or of the whole node.
pub fn report(ctx: Ctx<'_>, guard: Option<GuardId>) -> Report {
    let guards = guard
        .map_or_else(all_guards, |guard| vec![guard])
        .into_iter();
    let filters: Vec<_> = guards
        .filter_map(|guard| filter_state(ctx, guard))
        .collect();
    report_with(guard, &filters)
}

pub(super) fn write_info(section: &InfoSection) {
    let state =
        |guard| (!section.for_crash_report).then(|| filter_state(Ctx::detached(), guard))?;
    let guards: Vec<_> = all_guards()
        .into_iter()
        .map(|guard| (guard, state(guard)))
        .collect();
    let filters: Vec<_> = guards.iter().filter_map(|(_, state)| *state).collect();
    for (name, number) in report_with(None, &filters) {
        section.add(name, number);
    }
    for (index, (guard, state)) in guards.into_iter().enumerate() {
        let pattern = inspect(|engine| engine.guards()[guard].definition.pattern.clone());
        let pattern = percent_encode(pattern.text(), ESCAPED);
        let fields = report_with(Some(guard), state.as_slice()).into_iter();
        let fields: String = fields.map(|(name, n)| format!(",{name}={n}")).collect();
        section.add(
            format_args!("guard_{index}"),
            format_args!("pattern={pattern}{fields}"),
        );
    }
}
