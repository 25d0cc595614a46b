//! `BF.EXISTS` and `BF.MEXISTS`.

use crate::command::Error;
use crate::filter::Filter;
use crate::host::{Ctx, FilterKey, NoFilter, Str};

/// As in RedisBloom, a key of another type holds no item. But a filter that we cannot read may.
#[inline]
fn filter_if_any<'a>(key: &'a mut FilterKey<'_>) -> Result<Option<&'a Filter>, NoFilter> {
    match key.filter() {
        Ok(filter) => Ok(Some(filter)),
        Err(NoFilter::Missing | NoFilter::WrongType) => Ok(None),
        Err(NoFilter::RedisBloom) => Err(NoFilter::RedisBloom),
    }
}

pub fn exists(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let item = FilterKey::anticipate(args[1].bytes());
    let mut key = FilterKey::read(ctx, &args[0]);
    let filter = filter_if_any(&mut key)?;
    ctx.reply_bool(filter.is_some_and(|filter| filter.contains(item)));
    Ok(())
}

pub fn exists_many(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let mut key = FilterKey::read(ctx, &args[0]);
    let (filter, items) = (filter_if_any(&mut key)?, &args[1..]);
    ctx.reply_array(items.len());
    match filter {
        Some(filter) => {
            filter.contains_each(items.iter().map(Str::bytes), ctx.flag_replier(items.len()))
        }
        None => items.iter().for_each(|_| ctx.reply_bool(false)),
    }
    Ok(())
}
