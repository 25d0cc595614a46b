//! The two data types of filters: ours, and RedisBloom's for filters that came from it.
//!
//! A value of either is a [`Filter`]. They differ only in how they are saved.

use std::ffi::CStr;

use super::filter_config::with_load_limits;
use crate::filter::{Error, Field, Filter, Format, Relocate, Source};
use crate::redis::{Ctx, DataType, Defrag, Digest, Io, KeyName, Level, Methods, OwnedStr, log};

pub(super) static OURS: DataType<Box<Filter>> = DataType::new();
pub(super) static REDISBLOOM: DataType<Box<Filter>> = DataType::new();
pub(super) const REDISBLOOM_NAME: &CStr = c"MBbloom--";

/// The internal command that carries what no public one can; `filter_effects` has its forms.
pub(super) const APPLY: &CStr = c"CACHE.BFAPPLY";

/// Has the server free filters from 1 MiB on in the background.
const BYTES_PER_EFFORT: usize = 16 << 10;

/// False if another module has the name.
pub fn register(ctx: Ctx<'_>, format: Format) -> bool {
    let version = format.version() as u8;
    match format {
        Format::Ours => OURS.register::<Filters<false>>(ctx, c"cg-filter", version),
        Format::RedisBloom => REDISBLOOM.register::<Filters<true>>(ctx, REDISBLOOM_NAME, version),
    }
}

struct Filters<const THEIRS: bool>;

impl<const THEIRS: bool> Filters<THEIRS> {
    const FORMAT: Format = if THEIRS {
        Format::RedisBloom
    } else {
        Format::Ours
    };
}

impl<const THEIRS: bool> Methods for Filters<THEIRS> {
    type Value = Box<Filter>;

    fn load(io: &mut Io, key: KeyName<'_>, version: u64) -> Option<Box<Filter>> {
        let loaded = with_load_limits(key.name, |limits| {
            Filter::load(Self::FORMAT, version, io, limits)
        });
        Io::accept(loaded).map(Box::new)
    }

    fn save(io: &mut Io, _: KeyName<'_>, filter: &Box<Filter>) {
        filter.save(Self::FORMAT, |field| match field {
            Field::Unsigned(number) => io.save_number(number),
            Field::Double(number) => io.save_double(number),
            Field::Bytes(bytes) => io.save_bytes(bytes),
        });
    }

    fn rewrite(io: &mut Io, key: KeyName<'_>, filter: &Box<Filter>) {
        let key = &*OwnedStr::new(key.name);
        if THEIRS {
            // Whoever owns `BF.*` when the file is read gets the filter, as with a snapshot.
            for (iterator, chunk) in filter.chunks() {
                io.emit(
                    c"BF.LOADCHUNK",
                    &[key, &OwnedStr::of_number(iterator), &OwnedStr::new(&chunk)],
                );
            }
            return;
        }
        io.emit(
            APPLY,
            &[
                key,
                &OwnedStr::new(b"NEW"),
                &OwnedStr::new(&filter.header()),
            ],
        );
        let verb = OwnedStr::new(b"BITS");
        for (offset, piece) in filter.nonzero_pieces() {
            io.emit(
                APPLY,
                &[
                    key,
                    &verb,
                    &OwnedStr::of_number(offset),
                    &OwnedStr::new(piece),
                ],
            );
        }
    }

    fn digest(digest: Digest, _: KeyName<'_>, filter: &Box<Filter>) {
        let (header, pieces) = (filter.header(), filter.pieces());
        digest.add(
            [&header[..]]
                .into_iter()
                .chain(pieces.map(|(_, piece)| piece)),
        );
    }

    fn copy(from: KeyName<'_>, filter: &Box<Filter>) -> Option<Box<Filter>> {
        let explain = |cause| log(Level::Warning, format_args!("cannot copy: {cause}"));
        let copy = with_load_limits(from.name, |limits| filter.try_clone(limits));
        copy.map(Box::new).map_err(explain).ok()
    }

    fn unlink(_: KeyName<'_>, filter: &mut Box<Filter>) {
        filter.leave_key();
    }

    fn relocate(defrag: &mut Defrag, filter: Box<Filter>) -> Box<Filter> {
        let mut filter = defrag.boxed(filter);
        filter.relocate(defrag);
        filter
    }

    fn memory(filter: &Box<Filter>) -> usize {
        filter.memory() as usize
    }

    fn effort_to_free(filter: &Box<Filter>) -> usize {
        1 + Self::memory(filter) / BYTES_PER_EFFORT
    }
}

const CUT_SHORT: Error = Error::BadData("the filter is cut short");

impl Source for Io {
    fn unsigned(&mut self) -> Result<u64, Error> {
        self.load_number().ok_or(CUT_SHORT)
    }

    fn double(&mut self) -> Result<f64, Error> {
        self.load_double().ok_or(CUT_SHORT)
    }

    fn bytes(&mut self) -> Result<Box<[u8]>, Error> {
        self.load_bytes()
            .map(|bytes| bytes.into_box())
            .ok_or(CUT_SHORT)
    }
}

impl Relocate for Defrag {
    fn one<T>(&mut self, allocation: Box<T>) -> Box<T> {
        self.boxed(allocation)
    }

    fn slice<T>(&mut self, allocation: Box<[T]>) -> Box<[T]> {
        Defrag::slice(self, allocation)
    }
}
