//! Entry points for fuzzers and property tests. Each takes any bytes, and panics if what they
//! are accepted as breaks a promise.

use cacheguard_ids::IdRule;

use super::wire::{Reader, put};
use super::{Error, Field, Filter, Format, Limits, Lines, Source};

/// Small, so that a made-up size is refused rather than allocated.
const LIMITS: Limits = Limits::new(1 << 20, &|_| true);

/// Loads the fields that [`packed_snapshot`] writes, as our type and as RedisBloom's.
pub fn snapshot(data: &[u8]) {
    for format in [Format::Ours, Format::RedisBloom] {
        if let Ok(filter) = load_packed(format, data, &LIMITS) {
            assert_survives_saving(&filter, format);
            exercise(filter);
        }
    }
}

/// Loads the calls that [`packed_dump`] writes, under either kind of header.
pub fn dump(data: &[u8]) {
    let mut calls = Reader(data);
    let Ok(mut filter) = calls
        .bytes()
        .and_then(|header| Filter::begin_load(&header, &LIMITS))
    else {
        return;
    };
    while let (Ok(iterator), Ok(chunk)) = (calls.u64(), calls.bytes()) {
        let before = filter.header();
        if filter.load_chunk(iterator, &chunk).is_err() {
            assert_eq!(filter.header(), before);
        }
        let _ = filter.scan(iterator);
    }
    exercise(filter);
}

/// Reads a file of ids.
pub fn lines(data: &[u8]) {
    for (_, rule) in IdRule::NAMED {
        let Ok(mut lines) = Lines::from_client(data) else {
            return;
        };
        if lines.clean(rule).is_ok() {
            for id in lines.ids() {
                assert!(!id.is_empty() && id == id.trim_ascii() && rule.allows(id));
                assert!(!id.iter().any(|byte| b"\0\r\n".contains(byte)));
            }
        }
    }
}

/// A valid input for [`snapshot`]: numbers in 8 bytes, strings after their length in 4.
pub fn packed_snapshot(filter: &Filter, format: Format) -> Vec<u8> {
    let mut out = Vec::new();
    filter.save(format, |field| match field {
        Field::Unsigned(number) => put!(out, number),
        Field::Double(number) => put!(out, number),
        Field::Bytes(bytes) => put_bytes(&mut out, bytes),
    });
    out
}

/// A valid input for [`dump`]: the header, then each chunk after its iterator.
pub fn packed_dump(filter: &Filter) -> Vec<u8> {
    let mut out = Vec::new();
    for (iterator, chunk) in filter.chunks() {
        if iterator != Filter::HEADER_ITERATOR {
            put!(out, iterator);
        }
        put_bytes(&mut out, &chunk);
    }
    out
}

pub(super) fn load_packed(format: Format, data: &[u8], limits: &Limits) -> Result<Filter, Error> {
    Filter::load(format, format.version(), &mut Reader(data), limits)
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put!(out, bytes.len() as u32);
    out.extend(bytes);
}

impl Source for Reader<'_> {
    fn unsigned(&mut self) -> Result<u64, Error> {
        self.u64()
    }

    fn double(&mut self) -> Result<f64, Error> {
        self.f64()
    }

    fn bytes(&mut self) -> Result<Box<[u8]>, Error> {
        let len = self.u32()? as usize;
        self.0
            .split_off(..len)
            .map(Box::from)
            .ok_or(Error::BadData("cut short"))
    }
}

fn assert_survives_saving(filter: &Filter, format: Format) {
    let saved = packed_snapshot(filter, format);
    let again =
        load_packed(format, &saved, &Limits::NONE).map(|filter| packed_snapshot(&filter, format));
    assert_eq!(again, Ok(saved));
}

/// Whatever was let in must keep what it is given, describe itself, and save and load again.
fn exercise(mut filter: Filter) {
    let items: Vec<[u8; 1]> = (0..100).map(|byte| [byte]).collect();
    let items = || items.iter().map(|item| &item[..]);
    let mut accepted = 0;
    filter.add_each(items(), &LIMITS, |new| accepted += new.len());
    assert!(items().take(accepted).all(|item| filter.contains(item)));
    assert!((0.0..=1.0).contains(&filter.estimated_error()));
    assert_eq!(
        filter.layers().map(|layer| layer.capacity).sum::<u64>(),
        filter.capacity()
    );
    assert_survives_saving(&filter, Format::Ours);

    let header = filter.scan(0).map(|(_, header)| header.into_owned());
    assert!(
        header
            .and_then(|header| Filter::begin_load(&header, &Limits::NONE))
            .is_ok()
    );
    let _ = filter.seal(filter.build().map(|(id, _)| id), None, 0);
    assert_survives_saving(&filter, Format::Ours);
}
