//! Guards: which keys they cover, and what they are set to.

mod definition;
mod error;
mod filters;
mod id;
mod index;
mod options;
mod pattern;
mod table;
mod trie;
mod values;

pub use cacheguard_ids::IdRule;
pub use definition::{Definition, GuardChange};
pub use error::{GuardError, MAX_GUARDS};
pub use id::{GuardId, PerGuard};
pub use index::{Index, Match};
pub use options::{OPTIONS, Options, Settings};
pub use pattern::Pattern;
pub use table::{Guard, Guards};
pub use values::Verify;
