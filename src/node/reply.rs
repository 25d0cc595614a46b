//! The reply of the read commands.

use crate::redis::Ctx;

#[inline(always)]
pub fn reply_triple(ctx: Ctx<'_>, status: &str, value: Option<&[u8]>, number: u64) {
    ctx.reply_array(3);
    ctx.reply_bytes(status.as_bytes());
    ctx.reply_bytes_or_nil(value);
    ctx.reply_integer(number as i64);
}
