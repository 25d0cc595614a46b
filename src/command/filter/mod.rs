//! The filter commands.

mod add;
mod build;
mod dump;
mod inspect;
mod lookup;
mod names;
mod replay;
mod table;
mod values;

pub use names::register;
