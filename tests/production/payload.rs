//! `DUMP` payloads of module types, taken apart and put together with a valid checksum.

const MODULE_VALUE: u8 = 7;
/// Redis 7.0's, which every later server accepts.
const RDB_VERSION: u16 = 10;
const CHECKSUM: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_REDIS);
/// The version and the checksum.
pub const FOOTER_BYTES: usize = 10;
/// The opcode and the type's id, which only the server reads.
pub const OPENING_BYTES: usize = 10;
const END: u64 = 0;
const UNSIGNED: u64 = 2;
const DOUBLE: u64 = 4;
const BYTES: u64 = 5;

#[derive(Clone, Debug)]
pub enum Field {
    Unsigned(u64),
    Double(f64),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Payload {
    /// The type's name, and in the low ten bits its encoding version.
    pub type_id: u64,
    pub fields: Vec<Field>,
}

impl Payload {
    /// The server must have `rdbcompression no`.
    pub fn parse(dump: &[u8]) -> Self {
        let mut rest = dump;
        assert_eq!(take(&mut rest, 1), [MODULE_VALUE]);
        let (type_id, mut fields) = (take_number(&mut rest), Vec::new());
        loop {
            fields.push(match take_number(&mut rest) {
                END => return Self { type_id, fields },
                UNSIGNED => Field::Unsigned(take_number(&mut rest)),
                DOUBLE => Field::Double(f64::from_le_bytes(take(&mut rest, 8).try_into().unwrap())),
                BYTES => {
                    let length = take_number(&mut rest);
                    Field::Bytes(take(&mut rest, length as usize).into())
                }
                other => panic!("unknown opcode {other}"),
            });
        }
    }

    /// Everything before the version and the checksum.
    pub fn body(&self) -> Vec<u8> {
        let mut out = vec![MODULE_VALUE];
        out.extend(number(self.type_id));
        for field in &self.fields {
            out.extend(match field {
                Field::Unsigned(value) => [number(UNSIGNED), number(*value)].concat(),
                Field::Double(value) => [number(DOUBLE), value.to_le_bytes().into()].concat(),
                Field::Bytes(bytes) => {
                    [number(BYTES), number(bytes.len() as u64), bytes.clone()].concat()
                }
            });
        }
        out.extend(number(END));
        out
    }
}

pub fn signed(mut body: Vec<u8>) -> Vec<u8> {
    body.extend(RDB_VERSION.to_le_bytes());
    body.extend(CHECKSUM.checksum(&body).to_le_bytes());
    body
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> &'a [u8] {
    rest.split_off(..count).expect("the dump is whole")
}

fn take_number(rest: &mut &[u8]) -> u64 {
    let (high, more) = match take(rest, 1)[0] {
        first @ ..0x40 => (first, 0),
        first @ 0x40..0x80 => (first & 0x3f, 1),
        0x80 => (0, 4),
        0x81 => (0, 8),
        other => panic!("{other:#x} starts a compressed string or an integer"),
    };
    let append = |number, &byte| number << 8 | u64::from(byte);
    take(rest, more).iter().fold(high.into(), append)
}

fn number(value: u64) -> Vec<u8> {
    match value {
        ..0x40 => vec![value as u8],
        0x40..0x4000 => (0x4000 | value as u16).to_be_bytes().into(),
        _ => [&[0x81], &value.to_be_bytes()[..]].concat(),
    }
}

/// An empty scaling filter for 100 items at 0.01, in RedisBloom's two encodings.
pub mod redisbloom {
    use super::Field::{Bytes, Double, Unsigned};
    use super::Payload;

    /// `MBbloom--`, version 4.
    const TYPE_ID: u64 = 0x3016_e5a2_89be_f804;
    const OPTIONS: u32 = 5;
    const EXPANSION: u32 = 2;
    const CAPACITY: u64 = 100;
    const RATE: f64 = 0.005;
    const BITS_PER_ITEM: f64 = 11.027_753_418_256_4;
    const HASHES: u32 = 8;
    const BYTES: u64 = 144;

    pub fn payload() -> Payload {
        let filter = [0, 1, OPTIONS.into(), EXPANSION.into()].map(Unsigned);
        let layer = [
            Unsigned(CAPACITY),
            Double(RATE),
            Unsigned(HASHES.into()),
            Double(BITS_PER_ITEM),
            Unsigned(BYTES * 8),
            Unsigned(0),
            Bytes(vec![0; BYTES as usize]),
            Unsigned(0),
        ];
        let fields = filter.into_iter().chain(layer).collect();
        Payload {
            type_id: TYPE_ID,
            fields,
        }
    }

    pub fn chunks() -> Vec<(i64, Vec<u8>)> {
        let header: [&[u8]; 12] = [
            &0u64.to_le_bytes(),
            &1u32.to_le_bytes(),
            &OPTIONS.to_le_bytes(),
            &EXPANSION.to_le_bytes(),
            &BYTES.to_le_bytes(),
            &(BYTES * 8).to_le_bytes(),
            &0u64.to_le_bytes(),
            &RATE.to_le_bytes(),
            &BITS_PER_ITEM.to_le_bytes(),
            &HASHES.to_le_bytes(),
            &CAPACITY.to_le_bytes(),
            &[0],
        ];
        vec![
            (1, header.concat()),
            (1 + BYTES as i64, vec![0; BYTES as usize]),
        ]
    }
}
