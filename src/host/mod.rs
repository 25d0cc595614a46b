//! Everything that knows Redis.
//!
//! The server calls in on its main thread, or on another that holds its global lock; only a data
//! type's `free` may run elsewhere. Pointers that it passes are valid for the length of the call.

/// Calls a function of the module API that every supported server has.
macro_rules! api {
    ($function:ident($($argument:expr),* $(,)?)) => {
        ({ redis_module::raw::$function }.expect("the module API is loaded"))($($argument),*)
    };
}

/// A function of the module API that only newer servers have.
macro_rules! optional_api {
    ($function:ident) => {
        // SAFETY: the API's pointers are written once, before any callback can run.
        unsafe { redis_module::raw::$function }
    };
}

mod acl;
mod alloc;
mod barrier;
mod blocking;
mod cached_key;
pub mod config;
mod ctx;
mod defrag;
mod echo;
mod entry_block;
mod entry_effects;
mod entry_type;
mod events;
pub mod filter_config;
mod filter_key;
mod filter_names;
pub mod filter_type;
mod guard_store;
mod info;
mod io;
mod key;
mod load;
mod main_thread;
mod node;
mod options;
mod phrase;
mod plain_get;
pub mod registry;
mod reply;
mod reused;
mod string;
mod timer;

pub use acl::Caller;
pub use barrier::panics;
pub use cached_key::CachedKey;
pub use ctx::{Ctx, Level, log, number_str};
pub use echo::Echo;
pub use entry_effects::Given;
pub use filter_key::{FilterKey, NoFilter};
pub use guard_store::replicate_guard;
pub use key::Key;
pub use node::{Busy, change_guards, clustered, now, trust_epoch, unique_id, with_engine};
pub use reused::Reused;
pub use string::{OwnedStr, Str};
