//! Why a guard cannot be changed as asked.

use crate::syntax::{Quoted, SyntaxError};

/// Not counting `*`.
pub const MAX_GUARDS: usize = 1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GuardError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("FILTER {0} has a {{}}, so the pattern needs one too, as in product:{{}}:*")]
    TagWithoutSource(Quoted),
    #[error("there are {MAX_GUARDS} guards already, which is the limit")]
    TooMany,
    #[error("the guard * always exists; CACHE.GUARD * RESET clears its options")]
    RemovingFallback,
    #[error("no guard has the pattern {0}; CACHE.GUARDS lists them")]
    NotFound(Quoted),
}
