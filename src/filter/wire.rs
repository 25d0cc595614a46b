//! Packed little-endian fields.

use super::Error;

pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    /// The next field, through a function such as `u64::from_le_bytes`.
    pub fn take<T, const N: usize>(&mut self, decode: fn([u8; N]) -> T) -> Result<T, Error> {
        let (field, rest) = self
            .0
            .split_first_chunk()
            .ok_or(Error::BadData("the header is cut short"))?;
        self.0 = rest;
        Ok(decode(*field))
    }

    pub fn u8(&mut self) -> Result<u8, Error> {
        self.take(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Error> {
        self.take(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Error> {
        self.take(u64::from_le_bytes)
    }

    pub fn f64(&mut self) -> Result<f64, Error> {
        self.take(f64::from_le_bytes)
    }

    pub fn flag(&mut self) -> Result<bool, Error> {
        match self.u8()? {
            flag @ 0..=1 => Ok(flag == 1),
            _ => Err(Error::BadData("a flag is neither 0 nor 1")),
        }
    }

    pub fn finish(self) -> Result<(), Error> {
        self.0
            .is_empty()
            .then_some(())
            .ok_or(Error::BadData("the header is too long"))
    }
}

/// Reads `count` things, of which there can be `most`. Memory follows what is really there.
pub fn list<T>(
    count: u64,
    most: usize,
    mut read: impl FnMut() -> Result<T, Error>,
) -> Result<Box<[T]>, Error> {
    if count > most as u64 {
        return Err(Error::BadData("a count is too large"));
    }
    (0..count).map(|_| read()).collect()
}

pub fn narrow<T: TryFrom<u64>>(field: u64) -> Result<T, Error> {
    field
        .try_into()
        .map_err(|_| Error::BadData("a field is out of range"))
}

/// Appends numbers to a `Vec<u8>`, each in the width of its type.
macro_rules! put {
    ($out:expr, $($field:expr),+) => {{ $($out.extend($field.to_le_bytes());)+ }};
}
pub(super) use put;
