//! An open key that should hold a filter.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::NonNull;

use super::ctx::Ctx;
use super::filter_type::{self, OURS, REDISBLOOM};
use super::key::{Key, KeyKind};
use super::main_thread::MainThread;
use super::string::Str;
use crate::filter::{Filter, Hint, Item};

static LAST_OPENED: MainThread<Cell<Option<Hint>>> = MainThread::new(Cell::new(None));

/// What a key holds in place of a filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoFilter {
    Missing,
    WrongType,
    /// A filter of a RedisBloom that is loaded beside us.
    RedisBloom,
}

pub struct FilterKey<'a> {
    ctx: Ctx<'a>,
    name: &'a Str,
    key: Key<'a>,
    filter: Option<NonNull<Filter>>,
    /// The filter came under RedisBloom's type name, and has not changed since.
    borrowed_type: bool,
}

impl<'a> FilterKey<'a> {
    #[inline(always)]
    fn new(ctx: Ctx<'a>, name: &'a Str, key: Key<'a>) -> Self {
        let ours = key.value(&OURS);
        let value = ours.or_else(|| key.value(&REDISBLOOM));
        let filter = value.map(NonNull::cast::<Filter>);
        // SAFETY: the value of a key that is open.
        LAST_OPENED.set(filter.and_then(|filter| unsafe { filter.as_ref() }.hint()));
        Self {
            ctx,
            name,
            key,
            filter,
            borrowed_type: ours != value,
        }
    }

    /// Guesses that the next filter is the last one again, and fetches the item's block from memory
    /// while the server looks for the key.
    #[inline(always)]
    pub fn anticipate(item: &[u8]) -> Item<'_> {
        Item::new(item, LAST_OPENED.get())
    }

    #[inline(always)]
    pub fn read(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, Key::read(ctx, name))
    }

    /// Stays out of the server's hit and miss counts.
    #[inline(always)]
    pub fn consult(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, Key::consult(ctx, name))
    }

    /// Whoever changes the filter ends with [`Self::changed`].
    #[inline(always)]
    pub fn write(ctx: Ctx<'a>, name: &'a Str) -> Self {
        Self::new(ctx, name, Key::write(ctx, name))
    }

    #[inline(always)]
    pub fn name(&self) -> &'a Str {
        self.name
    }

    #[inline(always)]
    pub fn filter(&mut self) -> Result<&mut Filter, NoFilter> {
        match &mut self.filter {
            // SAFETY: the value of a key that is open, and open only here.
            Some(filter) => Ok(unsafe { filter.as_mut() }),
            None => Err(Self::instead(self.ctx, self.name, &self.key)),
        }
    }

    #[cold]
    fn instead(ctx: Ctx<'_>, name: &Str, key: &Key<'_>) -> NoFilter {
        match key.kind() {
            KeyKind::Missing => NoFilter::Missing,
            KeyKind::Other if is_redisblooms(ctx, name) => NoFilter::RedisBloom,
            KeyKind::Other | KeyKind::String => NoFilter::WrongType,
        }
    }

    /// In place of whatever the key held, expiry and all.
    pub fn store(&mut self, filter: Filter) {
        let filter = Box::into_raw(Box::new(filter));
        // SAFETY: our type's values are boxed filters.
        let stored = unsafe { self.key.set_value(&OURS, filter.cast()) };
        assert!(
            stored,
            "a filter is stored through a key that is open for writing"
        );
        (self.filter, self.borrowed_type) = (NonNull::new(filter), false);
    }

    /// Makes the filter ours if it was not, closes the key and announces the change.
    #[inline(always)]
    pub fn changed(self, event: &CStr) {
        let (ctx, name) = (self.ctx, self.name);
        let key = if self.borrowed_type {
            self.take_over()
        } else {
            self.key
        };
        key.announce(ctx, name, event);
    }

    #[cold]
    fn take_over(mut self) -> Key<'a> {
        let expiry = self.key.expires_at();
        if let Ok(filter) = self.filter().map(Filter::take) {
            self.store(filter);
            self.key.set_expiry(expiry);
        }
        self.key
    }
}

fn is_redisblooms(ctx: Ctx<'_>, name: &Str) -> bool {
    let theirs = filter_type::REDISBLOOM_NAME.to_bytes();
    ctx.call_on_key(c"type", name, |found| found == theirs) == Some(true)
}
