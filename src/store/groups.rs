//! Group invalidations in snapshots, in the AOF and on the way to replicas.
//!
//! A group is a word for its kind and some bytes. `CACHE.APPLYGROUP kind bytes stale-until`
//! invalidates it. Without the last argument, it says that this happened before the data was saved.

use std::ffi::CStr;

use crate::cache::guard::Pattern;
use crate::cache::time::Millis;
use crate::cache::{Db, Group};
use crate::redis::{Ctx, Io, OwnedStr};
use crate::syntax::{SyntaxError, Value};

pub(super) const FORMAT_VERSION: u64 = 1;

const APPLY: &CStr = c"CACHE.APPLYGROUP";

pub fn encode(group: &Group) -> [&[u8]; 2] {
    match group {
        Group::Tags(tags) => [b"TAGS", tags.as_flattened()],
        Group::Tagged => [b"TAGGED", b""],
        Group::Pattern(pattern) => [b"PATTERN", pattern.text()],
        Group::Everything => [b"EVERYTHING", b""],
    }
}

pub fn decode(kind: &[u8], bytes: &[u8]) -> Result<Group, SyntaxError> {
    Ok(match (kind, bytes.as_chunks()) {
        (b"TAGS", (tags, [])) => Group::Tags(tags.to_vec()),
        (b"TAGGED", _) => Group::Tagged,
        (b"PATTERN", _) => Group::Pattern(Pattern::parse(bytes)?),
        (b"EVERYTHING", _) => Group::Everything,
        _ => return Err(Value::new("the group", kind).must_be("one that this build knows")),
    })
}

pub fn replicate(ctx: Ctx<'_>, group: &Group, stale_until: Millis) {
    let [kind, bytes] = encode(group).map(OwnedStr::new);
    ctx.replicate_without_key(APPLY, &[&kind, &bytes, &OwnedStr::of_number(stale_until)]);
}

pub(super) fn append_to_aof(ctx: Ctx<'_>, group: &Group) {
    let [kind, bytes] = encode(group).map(OwnedStr::new);
    ctx.append_to_aof(APPLY, &[&kind, &bytes]);
}

pub(super) fn save(io: &mut Io, groups: &[(Db, Group)]) {
    io.save_number(groups.len() as u64);
    for (db, group) in groups {
        io.save_number(*db as u64);
        encode(group).iter().for_each(|part| io.save_bytes(part));
    }
}

pub(super) fn load(io: &mut Io) -> Option<Vec<(Db, Group)>> {
    let count = io.load_number()?;
    let load_one = |_| {
        let (db, kind, bytes) = (io.load_number()?, io.load_bytes()?, io.load_bytes()?);
        Some((db.try_into().ok()?, Io::accept(decode(&kind, &bytes))?))
    };
    (0..count).map(load_one).collect()
}
