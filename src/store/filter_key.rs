//! An open key that should hold a filter.

use std::ffi::CStr;

use super::filter_type::{OURS, REDISBLOOM, REDISBLOOM_NAME};
use crate::filter::Filter;
use crate::redis::{Ctx, KeyKind, OpenKey, Reading, Str, Writing};

/// What a key holds in place of a filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoFilter {
    Missing,
    WrongType,
    /// A filter of a RedisBloom that is loaded beside us.
    RedisBloom,
}

pub struct FilterKey<'a, Mode = Writing> {
    ctx: Ctx<'a>,
    name: &'a Str,
    key: OpenKey<'a, Mode, Box<Filter>>,
    /// The filter came under RedisBloom's type name, and has not changed since.
    borrowed_type: bool,
}

impl<'a, Mode> FilterKey<'a, Mode> {
    #[inline(always)]
    fn new(ctx: Ctx<'a>, name: &'a Str, mut key: OpenKey<'a, Mode, Box<Filter>>) -> Self {
        let borrowed_type = key.value().is_none() && key.accept(&REDISBLOOM);
        Self {
            ctx,
            name,
            key,
            borrowed_type,
        }
    }

    #[inline(always)]
    pub fn name(&self) -> &'a Str {
        self.name
    }

    #[inline(always)]
    pub fn filter(&self) -> Result<&Filter, NoFilter> {
        self.key
            .value()
            .map(|filter| &**filter)
            .ok_or_else(|| self.instead())
    }

    #[cold]
    fn instead(&self) -> NoFilter {
        let is_theirs = |found: &[u8]| found == REDISBLOOM_NAME.to_bytes();
        match self.key.kind() {
            KeyKind::Missing => NoFilter::Missing,
            KeyKind::Other if self.ctx.call_on_key(c"type", self.name, is_theirs) == Some(true) => {
                NoFilter::RedisBloom
            }
            KeyKind::Other | KeyKind::String => NoFilter::WrongType,
        }
    }
}

impl<'a> FilterKey<'a, Reading> {
    #[inline(always)]
    pub fn read(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, OpenKey::read(ctx, name, &OURS))
    }

    /// Stays out of the server's hit and miss counts.
    #[inline(always)]
    pub fn consult(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, OpenKey::consult(ctx, name, &OURS))
    }

    /// Shows `look` the filter without any effect on the server, so it serves `INFO` too.
    pub fn observe<T>(ctx: Ctx<'a>, name: &'a Str, look: impl FnOnce(&Filter) -> T) -> Option<T> {
        let this = Self::new(ctx, name, OpenKey::observe(ctx, name, &OURS));
        this.key.value().map(|filter| look(filter))
    }

    /// Keeps eviction from taking the filter for idle, also under the policies that count only writes.
    pub fn touch(ctx: Ctx<'a>, name: &'a Str) {
        OpenKey::consult(ctx, name, &OURS).set_idle_time(0);
    }
}

impl<'a> FilterKey<'a> {
    /// Whoever changes the filter ends with [`Self::changed`].
    #[inline(always)]
    pub fn write(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, OpenKey::write(ctx, name, &OURS))
    }

    #[inline(always)]
    pub fn filter_mut(&mut self) -> Result<&mut Filter, NoFilter> {
        self.filter()?;
        self.key
            .value_mut()
            .map(|filter| &mut **filter)
            .ok_or(NoFilter::Missing)
    }

    /// In place of whatever the key held, expiry and all.
    pub fn store(&mut self, filter: Filter) {
        self.key.set_value(&OURS, Box::new(filter));
        self.borrowed_type = false;
    }

    /// Closes the key and announces the change.
    #[inline(always)]
    pub fn changed(self, event: &CStr) {
        let (ctx, name) = (self.ctx, self.name);
        self.close_changed();
        ctx.notify(event, name);
    }

    /// The same, but leaves the keyspace event to the caller.
    #[inline(always)]
    pub fn close_changed(mut self) {
        if self.borrowed_type {
            self.take_over();
        }
        drop(self.key);
        self.ctx.signal_modified(self.name);
    }

    /// A filter that has changed is saved in our format from now on.
    #[cold]
    fn take_over(&mut self) {
        let expiry = self.key.expires_at();
        if let Ok(filter) = self.filter_mut().map(Filter::take) {
            self.store(filter);
            self.key.set_expiry(expiry);
        }
    }
}
