//! A cluster's versions of its guards and invalidations: in snapshots, in the AOF and on the way to
//! replicas.
//!
//! They only say what is newer. The guards and invalidations themselves travel as on any server.

use std::ffi::CStr;

use crate::cluster::Records;
use crate::redis::{Ctx, Io, OwnedStr};

pub(super) const FORMAT_VERSION: u64 = 1;

const APPLY: &CStr = c"CACHE.APPLYRECORDS";

pub fn replicate(ctx: Ctx<'_>, records: &Records) {
    ctx.replicate_without_key(APPLY, &[&OwnedStr::new(&records.to_bytes())]);
}

pub(super) fn append_to_aof(ctx: Ctx<'_>, records: &Records) {
    if !records.is_empty() {
        ctx.append_to_aof(APPLY, &[&OwnedStr::new(&records.to_bytes())]);
    }
}

pub(super) fn save(io: &mut Io, records: &Records) {
    io.save_bytes(&records.to_bytes());
}

pub(super) fn load(io: &mut Io) -> Option<Records> {
    let records = Records::from_bytes(&io.load_bytes()?);
    Io::accept(records.ok_or("the cluster's records are damaged"))
}
