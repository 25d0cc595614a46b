//! The two data types of filters: ours, and RedisBloom's for filters that came from it.
//!
//! A value of either is a boxed [`Filter`]. They differ only in how they are saved.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;

use redis_module::raw::{
    RedisModuleDefragCtx, RedisModuleDigest, RedisModuleIO, RedisModuleString,
    RedisModuleTypeMethods,
};

use super::barrier::contain;
use super::ctx::{Ctx, Level, log, number_str};
use super::defrag::Defrag;
use super::filter_config::with_load_limits;
use super::io::{self, Io, Loaded};
use super::key::DataType;
use super::string::{OwnedStr, Str};
use crate::filter::{Error, Field, Filter, Format, Relocate, Source};

pub(super) static OURS: DataType = DataType::new();
pub(super) static REDISBLOOM: DataType = DataType::new();
pub(super) const REDISBLOOM_NAME: &CStr = c"MBbloom--";

/// The internal command that carries what no public one can; `command::filter::effects` has its forms.
pub const APPLY: &CStr = c"CACHE.BFAPPLY";

/// The server frees a value in the background from an effort of 65, which this makes 1 MiB.
const BYTES_PER_EFFORT: usize = 16 << 10;

/// False if another module has the name.
pub(super) fn register(ctx: Ctx<'_>, format: Format) -> bool {
    let mut methods = RedisModuleTypeMethods {
        rdb_load: Some(load::<false>),
        rdb_save: Some(save::<false>),
        aof_rewrite: Some(rewrite),
        mem_usage: Some(memory_usage),
        digest: Some(digest),
        free: Some(free),
        free_effort: Some(free_effort),
        copy: Some(copy),
        defrag: Some(defrag),
        ..DataType::no_methods()
    };
    let version = format.version() as u8;
    if format == Format::Ours {
        return OURS.register(ctx, c"cg-filter", version, methods);
    }
    methods.rdb_load = Some(load::<true>);
    methods.rdb_save = Some(save::<true>);
    methods.aof_rewrite = Some(rewrite_as_redisbloom);
    REDISBLOOM.register(ctx, REDISBLOOM_NAME, version, methods)
}

const fn format(theirs: bool) -> Format {
    if theirs {
        Format::RedisBloom
    } else {
        Format::Ours
    }
}

/// # Safety
/// The server has passed `value` to a method of one of these types.
unsafe fn filter<'a>(value: *const c_void) -> &'a Filter {
    // SAFETY: the caller's contract.
    unsafe { &*value.cast() }
}

fn into_value(filter: Option<Option<Filter>>) -> *mut c_void {
    let boxed = filter.flatten().map(Box::new);
    boxed.map_or(ptr::null_mut(), |filter| Box::into_raw(filter).cast())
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
        self.load_bytes().map(Loaded::into_box).ok_or(CUT_SHORT)
    }
}

unsafe extern "C" fn load<const THEIRS: bool>(
    io: *mut RedisModuleIO,
    version: c_int,
) -> *mut c_void {
    // SAFETY: the server's stream.
    let mut io = unsafe { Io::new(io) };
    into_value(contain(|| {
        Io::accept(with_load_limits(|limits| {
            Filter::load(format(THEIRS), version as u64, &mut io, limits)
        }))
    }))
}

unsafe extern "C" fn save<const THEIRS: bool>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server's stream and value.
    let (mut io, filter) = unsafe { (Io::new(io), filter(value)) };
    contain(|| {
        filter.save(format(THEIRS), |field| match field {
            Field::Unsigned(number) => io.save_number(number),
            Field::Double(number) => io.save_double(number),
            Field::Bytes(bytes) => io.save_bytes(bytes),
        });
    });
}

unsafe extern "C" fn rewrite(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the server's stream, string and value.
    let (mut io, key, filter) = unsafe { (Io::new(io), Str::bytes_of(key), filter(value)) };
    contain(|| {
        // The server's own string is on its stack, and must not be retained.
        let key = &*OwnedStr::new(key);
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
                &[key, &verb, &number_str(offset), &OwnedStr::new(piece)],
            );
        }
    });
}

/// Whoever owns `BF.*` when the file is read gets the filter, as with a snapshot.
unsafe extern "C" fn rewrite_as_redisbloom(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the server's stream, string and value.
    let (mut io, key, filter) = unsafe { (Io::new(io), Str::bytes_of(key), filter(value)) };
    contain(|| {
        let key = &*OwnedStr::new(key);
        for (iterator, chunk) in filter.chunks() {
            io.emit(
                c"BF.LOADCHUNK",
                &[key, &number_str(iterator), &OwnedStr::new(&chunk)],
            );
        }
    });
}

unsafe extern "C" fn memory_usage(value: *const c_void) -> usize {
    // SAFETY: the server's value.
    contain(|| unsafe { filter(value) }.memory() as usize).unwrap_or(0)
}

unsafe extern "C" fn digest(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the server's digest and value.
    contain(|| unsafe {
        let (header, pieces) = (filter(value).header(), filter(value).pieces());
        io::digest(
            digest,
            [&header[..]]
                .into_iter()
                .chain(pieces.map(|(_, piece)| piece)),
        );
    });
}

unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the server's value, which it is done with.
    contain(|| drop(unsafe { Box::<Filter>::from_raw(value.cast()) }));
}

unsafe extern "C" fn free_effort(_key: *mut RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: the server's value.
    1 + unsafe { memory_usage(value) } / BYTES_PER_EFFORT
}

unsafe extern "C" fn copy(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server's value.
    let filter = unsafe { filter(value) };
    into_value(contain(|| {
        let explain = |cause| log(Level::Warning, format_args!("cannot copy: {cause}"));
        with_load_limits(|limits| filter.try_clone(limits))
            .map_err(explain)
            .ok()
    }))
}

impl Relocate for Defrag {
    fn one<T>(&mut self, allocation: Box<T>) -> Box<T> {
        // Only such a box is a whole allocation of the server's.
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 8) };
        // SAFETY: the box is ours, and its bytes move unchanged.
        unsafe { Box::from_raw(self.moved(Box::into_raw(allocation))) }
    }

    fn slice<T>(&mut self, allocation: Box<[T]>) -> Box<[T]> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 8) };
        let length = allocation.len();
        if length == 0 {
            return allocation;
        }
        // SAFETY: the box is ours, and its bytes move unchanged.
        unsafe {
            let start = self.moved(Box::into_raw(allocation).cast::<T>());
            Box::from_raw(ptr::slice_from_raw_parts_mut(start, length))
        }
    }
}

unsafe extern "C" fn defrag(
    ctx: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the server's value, which no open key points to.
    contain(|| unsafe {
        let mut mover = Defrag::new(ctx);
        *value = mover.moved(*value);
        (*(*value).cast::<Filter>()).relocate(&mut mover);
    });
    0
}
