//! Guards in snapshots, in the AOF and on the way to replicas.
//!
//! Everywhere a guard is the arguments of the `CACHE.GUARD` call that makes it. In a snapshot that
//! is the number of guards and, for each, the number of its arguments and then the arguments.

use std::ffi::CStr;

use crate::cache::guard::{Definition, GuardChange, OPTIONS, Pattern};
use crate::redis::{Ctx, Io, OwnedStr, Str};

pub(super) const FORMAT_VERSION: u64 = 1;

const GUARD: &CStr = c"CACHE.GUARD";
/// A pattern, `RESET`, and every option with its value.
const MAX_ARGS: u64 = 2 + 2 * OPTIONS.len() as u64;

fn with_args(definition: &Definition, send: impl FnOnce(&[&Str])) {
    let args = definition.to_args();
    let args: Vec<OwnedStr> = args.iter().map(|arg| OwnedStr::new(arg)).collect();
    send(&args.iter().map(|arg| &**arg).collect::<Vec<_>>());
}

pub fn replicate(ctx: Ctx<'_>, definition: &Definition) {
    with_args(definition, |args| ctx.replicate_without_key(GUARD, args));
}

pub fn replicate_removal(ctx: Ctx<'_>, pattern: &Pattern) {
    ctx.replicate_without_key(c"CACHE.UNGUARD", &[&OwnedStr::new(pattern.text())]);
}

pub(super) fn append_to_aof(ctx: Ctx<'_>, definition: &Definition) {
    with_args(definition, |args| ctx.append_to_aof(GUARD, args));
}

pub(super) fn save(io: &mut Io, definitions: &[Definition]) {
    io.save_number(definitions.len() as u64);
    for args in definitions.iter().map(Definition::to_args) {
        io.save_number(args.len() as u64);
        args.iter().for_each(|arg| io.save_bytes(arg));
    }
}

pub(super) fn load(io: &mut Io) -> Option<Vec<Definition>> {
    let count = io.load_number()?;
    let load_one = |_| {
        let count = io.load_number().filter(|&count| count <= MAX_ARGS)?;
        let args: Vec<_> = (0..count).map(|_| io.load_bytes()).collect::<Option<_>>()?;
        let change = Io::accept(GuardChange::parse(args.iter().map(|arg| &**arg)))?;
        Some(change.applied_to(None))
    };
    (0..count).map(load_one).collect()
}
