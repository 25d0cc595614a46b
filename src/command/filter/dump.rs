//! `BF.SCANDUMP` and `BF.LOADCHUNK`.

use super::{build, values};
use crate::command::Error;
use crate::filter::Filter;
use crate::redis::{Ctx, Str};
use crate::store::FilterKey;
use crate::store::filter_config::with_limits;
use crate::syntax::Value;

pub fn scan(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let iterator = values::whole(Value::new("iterator", args[1].bytes()))?;
    let key = FilterKey::read(ctx, &args[0]);
    let (next, chunk) = key.filter()?.scan(iterator)?;
    ctx.reply_array(2);
    ctx.reply_integer(next as i64);
    ctx.reply_bytes(&chunk);
    Ok(())
}

pub fn load(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let iterator = values::whole(Value::new("iterator", args[1].bytes()))?;
    let (mut key, data) = (FilterKey::write(ctx, &args[0]), args[2].bytes());
    let changed = if iterator == Filter::HEADER_ITERATOR {
        build::require_missing(&key)?;
        key.store(with_limits(ctx, |limits| Filter::begin_load(data, limits))?);
        true
    } else {
        key.filter_mut()?.load_chunk(iterator, data)?
    };
    if changed {
        ctx.replicate(c"CACHE.BFLOADCHUNK", &[&args[0], &args[1], &args[2]]);
        key.changed(c"bf.loadchunk");
    }
    ctx.reply_ok();
    Ok(())
}
