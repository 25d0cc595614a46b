//! `BF.EXISTS` and `BF.MEXISTS`.

use crate::command::Error;
use crate::filter::Filter;
use crate::redis::{Ctx, Reading, Str};
use crate::store::{FilterKey, NoFilter};

/// As in RedisBloom, a key of another type holds no item. But a filter that we cannot read may.
#[inline]
fn filter_if_any<'a>(key: &'a FilterKey<'_, Reading>) -> Result<Option<&'a Filter>, NoFilter> {
    match key.filter() {
        Ok(filter) => Ok(Some(filter)),
        Err(NoFilter::Missing | NoFilter::WrongType) => Ok(None),
        Err(NoFilter::RedisBloom) => Err(NoFilter::RedisBloom),
    }
}

pub fn exists(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let key = FilterKey::read(ctx, &args[0]);
    let filter = filter_if_any(&key)?;
    ctx.reply_bool(filter.is_some_and(|filter| filter.contains(args[1].bytes())));
    Ok(())
}

pub fn exists_many(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let key = FilterKey::read(ctx, &args[0]);
    let (filter, items) = (filter_if_any(&key)?, &args[1..]);
    ctx.reply_array(items.len());
    match filter {
        Some(filter) => filter.contains_each(items.iter().map(Str::bytes), |answers| {
            answers.for_each(|yes| ctx.reply_bool(yes))
        }),
        None => items.iter().for_each(|_| ctx.reply_bool(false)),
    }
    Ok(())
}
