//! What replicas and the AOF get of a change to a filter, so that they end with the same bits.
//!
//! A change goes out as a public command, under its `CACHE.*` name, where that draws no number
//! and meets no limit; a replayed command has no limits. The rest goes out as `CACHE.BFAPPLY key`:
//!
//! | effect | meaning |
//! |---|---|
//! | `NEW header` | the key holds this filter, with no bit set |
//! | `BITS offset data` | these bits are set too (in an AOF rewrite) |
//! | `BUILD id seed rate capacity expansion` | a rebuild starts |
//! | `ADD layers layers item...` | adds that ran out of room, with these many layers in each generation |
//! | `LINES layers layers text` | the same for `BF.ADDLINES` |

use std::ffi::CStr;

use smallvec::SmallVec;

use super::filter_key::FilterKey;
use super::filter_type::APPLY;
use crate::filter::{Added, Spec};
use crate::redis::{Ctx, OwnedStr, Str};

pub const RESERVED: &CStr = c"bf.reserve";
pub const REBUILT: &CStr = c"bf.rebuild";
pub const ADDED: &CStr = c"bf.add";

#[derive(Clone, Copy)]
pub enum Ids<'a> {
    Items(&'a [Str]),
    Text(&'a Str),
}

fn replicate(ctx: Ctx<'_>, command: &CStr, key: &Str, made: &[OwnedStr], given: &[Str]) {
    let made = made.iter().map(|arg| &**arg);
    let args: SmallVec<[_; 8]> = [key].into_iter().chain(made).chain(given).collect();
    ctx.replicate(command, &args);
}

/// For a run of adds that has changed the filter.
#[inline(always)]
pub fn replicate_adds(ctx: Ctx<'_>, key: &FilterKey<'_>, added: Added, ids: Ids<'_>) {
    match ids {
        _ if added.ran_out => replicate_shortage(ctx, key, ids),
        Ids::Items([item]) => ctx.replicate(c"CACHE.BFMADD", &[key.name(), item]),
        Ids::Items(items) => replicate(ctx, c"CACHE.BFMADD", key.name(), &[], items),
        Ids::Text(text) => ctx.replicate(c"CACHE.BFADDLINES", &[key.name(), text]),
    }
}

#[cold]
fn replicate_shortage(ctx: Ctx<'_>, key: &FilterKey<'_>, ids: Ids<'_>) {
    let (verb, given) = match ids {
        Ids::Items(items) => (OwnedStr::new(b"ADD"), items),
        Ids::Text(text) => (OwnedStr::new(b"LINES"), std::slice::from_ref(text)),
    };
    let counts = key.filter().map_or([0; 2], |filter| filter.layer_counts());
    let [current, next] = counts.map(|layers| OwnedStr::of_number(layers as u64));
    replicate(ctx, APPLY, key.name(), &[verb, current, next], given);
}

pub fn replicate_new(ctx: Ctx<'_>, key: &Str, header: &[u8]) {
    replicate(
        ctx,
        APPLY,
        key,
        &[OwnedStr::new(b"NEW"), OwnedStr::new(header)],
        &[],
    );
}

pub fn replicate_build(ctx: Ctx<'_>, key: &Str, spec: Spec, seed: u64, id: u64) {
    let args = [
        OwnedStr::new(b"BUILD"),
        OwnedStr::of_number(id),
        OwnedStr::of_number(seed),
        OwnedStr::new(spec.rate.get().to_string().as_bytes()),
        OwnedStr::of_number(spec.capacity.get()),
        OwnedStr::of_number(spec.expansion.get().into()),
    ];
    replicate(ctx, APPLY, key, &args, &[]);
}

/// The count has been checked here, and expects nothing there.
pub fn replicate_seal(ctx: Ctx<'_>, key: &Str, build: Option<u64>) {
    let mut args = vec![OwnedStr::new(b"EXPECT"), OwnedStr::of_number(0)];
    args.extend(
        build
            .into_iter()
            .flat_map(|id| [OwnedStr::new(b"BUILD"), OwnedStr::of_number(id)]),
    );
    replicate(ctx, c"CACHE.BFSEAL", key, &args, &[]);
}
