//! The commands. Each parses its arguments, asks for a decision, applies it and replies.

pub mod cache;
mod error;
pub mod filter;
mod load_args;
pub mod load_config;

pub use error::Error;
pub use load_args::LoadArgs;

use crate::redis::Str;
use crate::syntax::OptionReader;

fn options<'a>(
    args: &'a [Str],
    allowed: &'static [&'static str],
) -> OptionReader<impl Iterator<Item = &'a [u8]>> {
    OptionReader::new(args.iter().map(Str::bytes), allowed)
}
