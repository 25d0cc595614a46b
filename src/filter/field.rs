//! What a value in a snapshot is made of.

use super::Error;

/// One field of a value in a snapshot.
pub enum Field<'a> {
    Unsigned(u64),
    Double(f64),
    Bytes(&'a [u8]),
}

/// The fields of a value in a snapshot, which a client may have made up.
pub trait Source {
    fn unsigned(&mut self) -> Result<u64, Error>;
    fn double(&mut self) -> Result<f64, Error>;
    fn bytes(&mut self) -> Result<Box<[u8]>, Error>;
}
