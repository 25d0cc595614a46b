//! Starts and seals the builds of many parts at a time.

use anyhow::Result;
use redis::Value;

use super::parts::Part;
use crate::deployment::{Deployment, FilterState, parse};

const MAX_CAPACITY: u64 = 1 << 30;

/// A part that is to get a new generation.
pub struct Start<'a> {
    pub part: &'a mut Part,
    pub state: FilterState,
    pub ids: u64,
}

pub fn start(redis: &mut Deployment, starts: Vec<Start>, error_rate: Option<f64>) -> Result<()> {
    // A rebuild would give a missing key two generations of the full size, and fill both.
    // An old generation that is tiny and may not grow costs nothing.
    let tiny = &["CAPACITY", "1", "NONSCALING", "ITEMS", ""];
    let missing = starts.iter().filter(|it| it.state == FilterState::Missing);
    let creations = missing.map(|it| ("CACHE.BFINSERT", &*it.part.name, tiny));
    redis.on_filters(creations, parse::<Value>)?;

    let rebuilds = starts.iter().map(|start| {
        // Room for the table to grow, since one id too many adds a layer of twice the size.
        let capacity = (start.ids + start.ids / 4 + 16).min(MAX_CAPACITY);
        let options = ("CAPACITY", capacity, error_rate.map(|rate| ("ERROR", rate)));
        ("CACHE.BFREBUILD", &*start.part.name, options)
    });
    let builds = redis.on_filters(rebuilds, parse)?;
    for (start, build) in starts.into_iter().zip(builds) {
        start.part.build = Some(build);
    }
    Ok(())
}

/// It fails for a part that was evicted meanwhile, or that someone else has begun to rebuild.
pub fn seal(redis: &mut Deployment, parts: &[Part]) -> Result<()> {
    // Every add was acknowledged, and a count would be wrong for a list that repeats ids.
    let seals = parts
        .iter()
        .map(|it| ("CACHE.BFSEAL", &*it.name, ("BUILD", it.build, "EXPECT", 0)));
    redis.on_filters(seals, parse::<()>).map(drop)
}
