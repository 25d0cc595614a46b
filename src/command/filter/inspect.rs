//! The commands that describe a filter.

use std::ffi::CStr;

use crate::command::Error;
use crate::filter::{Filter, LayerInfo};
use crate::node;
use crate::redis::{Ctx, Str};
use crate::store::{FilterKey, NoFilter};
use crate::syntax::Value;

pub fn card(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let items = match FilterKey::read(ctx, &args[0]).filter() {
        Err(NoFilter::Missing) => 0,
        filter => filter?.items(),
    };
    ctx.reply_integer(items as i64);
    Ok(())
}

/// A field's name in the reply, and how to read it.
type InfoField = (&'static CStr, fn(&Filter) -> Option<u64>);

const INFO: [(&str, InfoField); 5] = [
    ("CAPACITY", (c"Capacity", |filter| Some(filter.capacity()))),
    ("SIZE", (c"Size", |filter| Some(filter.memory()))),
    (
        "FILTERS",
        (c"Number of filters", |filter| {
            Some(filter.layers().len() as u64)
        }),
    ),
    (
        "ITEMS",
        (c"Number of items inserted", |filter| Some(filter.items())),
    ),
    (
        "EXPANSION",
        (c"Expansion rate", |filter| {
            let expansion = filter.expansion();
            expansion.scales().then_some(expansion.get().into())
        }),
    ),
];

pub fn info(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let asked = match args {
        [_] => None,
        [_, field] => Some(Value::new("the field", field.bytes()).one_of(&INFO)?),
        _ => return Err(Error::Arity("bf.info")),
    };
    let key = FilterKey::read(ctx, &args[0]);
    let filter = key.filter()?;
    let reply_value = |(_, read): InfoField| match read(filter) {
        Some(number) => ctx.reply_integer(number as i64),
        None => ctx.reply_nil(),
    };
    let reply_pair = |field: InfoField| {
        ctx.reply_simple(field.0);
        reply_value(field);
    };
    match asked {
        None => {
            ctx.reply_map(INFO.len());
            INFO.into_iter().for_each(|(_, field)| reply_pair(field));
        }
        Some(field) if ctx.speaks_resp3() => {
            ctx.reply_map(1);
            reply_pair(field);
        }
        Some(field) => {
            ctx.reply_array(1);
            reply_value(field);
        }
    }
    Ok(())
}

pub fn debug(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let key = FilterKey::read(ctx, &args[0]);
    let filter = key.filter()?;
    ctx.reply_array(1 + filter.layers().len());
    ctx.reply_bytes(format!("size:{}", filter.items()).as_bytes());
    for LayerInfo {
        bytes,
        probes,
        hash_bits,
        capacity,
        items,
        rate,
    } in filter.layers()
    {
        let bits = bytes * 8;
        let line = format!(
            "bytes:{bytes} bits:{bits} hashes:{probes} hashwidth:{hash_bits} capacity:{capacity} size:{items} ratio:{rate:?}"
        );
        ctx.reply_bytes(line.as_bytes());
    }
    Ok(())
}

pub fn state(ctx: Ctx<'_>, args: &[Str]) -> Result<(), Error> {
    let key = FilterKey::read(ctx, &args[0]);
    let filter = key.filter()?;
    let counts = [
        ("rebuilding", filter.build().is_some().into()),
        (
            "rebuild_items",
            filter.build().map_or(0, |(_, items)| items),
        ),
        ("items", filter.items()),
        ("capacity", filter.capacity()),
        ("layers", filter.layers().len() as u64),
        ("bytes", filter.memory()),
    ];
    let rates = [
        ("error_rate", filter.error_rate().get()),
        ("estimated_error", filter.estimated_error()),
    ];
    ctx.reply_map(1 + counts.len() + rates.len());
    ctx.reply_bytes(b"state");
    ctx.reply_bytes(
        filter
            .state(node::trust(ctx, &args[0]).since)
            .name()
            .as_bytes(),
    );
    for (name, count) in counts {
        ctx.reply_bytes(name.as_bytes());
        ctx.reply_integer(count as i64);
    }
    for (name, rate) in rates {
        ctx.reply_bytes(name.as_bytes());
        ctx.reply_double(rate);
    }
    Ok(())
}
