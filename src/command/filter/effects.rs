//! What replicas and the AOF get, so that they end with the same bits.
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

use super::values;
use crate::command::Error;
use crate::filter::{Added, Filter, Limits, Lines, Spec};
use crate::host::filter_type::APPLY;
use crate::host::{self, Ctx, Echo, FilterKey, OwnedStr, Reused, Str, number_str};
use crate::syntax::Value;

pub const RESERVED: &CStr = c"bf.reserve";
pub const REBUILT: &CStr = c"bf.rebuild";
const ADDED: &CStr = c"bf.add";

pub enum Payload<'a> {
    /// With the running command, if that is just the key and these items.
    Items(&'a [Str], Option<Echo<'a>>),
    Text(&'a Str),
}

fn replicate(ctx: Ctx<'_>, command: &CStr, key: &Str, made: &[OwnedStr], given: &[Str]) {
    let made = made.iter().map(|arg| &**arg);
    let args: SmallVec<[_; 8]> = [key].into_iter().chain(made).chain(given).collect();
    ctx.replicate(command, &args);
}

/// Replicates and announces a run of adds, if it changed anything.
#[inline(always)]
pub fn added(ctx: Ctx<'_>, mut key: FilterKey<'_>, added: Added, payload: Payload<'_>) {
    if !added.changed {
        return;
    }
    static MADD: Reused = Reused::new();
    let name = key.name();
    match payload {
        _ if added.ran_out => replicate_shortage(ctx, &mut key, payload),
        Payload::Items(_, Some(echo)) => {
            echo.replicate_with([(0, &MADD.constant(b"CACHE.BFMADD"))])
        }
        Payload::Items(items, None) => replicate(ctx, c"CACHE.BFMADD", name, &[], items),
        Payload::Text(text) => ctx.replicate(c"CACHE.BFADDLINES", &[name, text]),
    }
    key.changed(ADDED);
}

#[cold]
fn replicate_shortage(ctx: Ctx<'_>, key: &mut FilterKey<'_>, payload: Payload<'_>) {
    let (verb, given) = match payload {
        Payload::Items(items, _) => (OwnedStr::new(b"ADD"), items),
        Payload::Text(text) => (OwnedStr::new(b"LINES"), std::slice::from_ref(text)),
    };
    let counts = key.filter().map_or([0; 2], |filter| filter.layer_counts());
    let [current, next] = counts.map(|layers| number_str(layers as u64));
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
        number_str(id),
        number_str(seed),
        OwnedStr::new(spec.rate.get().to_string().as_bytes()),
        number_str(spec.capacity.get()),
        number_str(spec.expansion.get().into()),
    ];
    replicate(ctx, APPLY, key, &args, &[]);
}

/// The count has been checked here, and expects nothing there.
pub fn replicate_seal(ctx: Ctx<'_>, key: &Str, build: Option<u64>) {
    let mut args = vec![OwnedStr::new(b"EXPECT"), number_str(0)];
    args.extend(
        build
            .into_iter()
            .flat_map(|id| [OwnedStr::new(b"BUILD"), number_str(id)]),
    );
    replicate(ctx, c"CACHE.BFSEAL", key, &args, &[]);
}

pub fn apply(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    if !ctx.is_replayed() {
        return Err(Error::Internal);
    }
    let mut key = FilterKey::write(ctx, &args[0]);
    let event = match (args[1].bytes(), &args[2..]) {
        (b"NEW", [header]) => {
            key.store(Filter::from_header(header.bytes(), &Limits::NONE)?);
            RESERVED
        }
        (b"BITS", [offset, piece]) => {
            key.filter()?
                .merge(values::whole(value(offset))?, piece.bytes())?;
            ADDED
        }
        (b"BUILD", [id, seed, rate, capacity, expansion]) => {
            let spec = Spec {
                rate: values::error_rate(value(rate))?,
                capacity: values::capacity(value(capacity))?,
                expansion: values::expansion(value(expansion))?,
            };
            let id = value(id).integer(0..=Filter::MAX_BUILD_ID)?;
            let seed = value(seed).integer(0..=u64::MAX)?;
            key.filter()?
                .rebuild(spec, seed, id, host::trust_epoch(), &Limits::NONE)?;
            REBUILT
        }
        (b"ADD", [current, next, items @ ..]) => {
            let limits = replaying(current, next)?;
            key.filter()?
                .add_each(items.iter().map(Str::bytes), &limits, |_| {});
            ADDED
        }
        (b"LINES", [current, next, text]) => {
            let (limits, lines) = (replaying(current, next)?, Lines::decode(text.bytes())?);
            key.filter()?.add_each(lines.ids(), &limits, |_| {});
            ADDED
        }
        _ => {
            return Err(value(&args[1])
                .must_be("an effect that this build knows")
                .into());
        }
    };
    ctx.replicate_verbatim();
    key.changed(event);
    ctx.reply_ok();
    Ok(())
}

fn value(arg: &Str) -> Value<'_> {
    Value::new("the argument", arg.bytes())
}

fn replaying(current: &Str, next: &Str) -> Result<Limits<'static>, Error> {
    let layers = |arg| values::whole(value(arg)).map(|count| count as usize);
    Ok(Limits::replaying([layers(current)?, layers(next)?]))
}
