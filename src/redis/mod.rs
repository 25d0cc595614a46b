//! Safe bindings to the documented module API. Nothing here knows what cacheguard is for.
//!
//! The server calls in on its main thread, or on another that holds its global lock; only a data
//! type's `free` may run elsewhere. Pointers that it passes are valid for the length of the call.
//!
//! Opening, changing or announcing a key can run other modules' code, which may do anything to the
//! keyspace. So no key should stay open, and no value borrowed, while another is worked on.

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
pub mod alloc;
mod arg_docs;
mod barrier;
mod blocking;
mod bus;
mod call;
mod client;
mod command_filter;
pub mod config;
mod ctx;
mod data_type;
mod defrag;
mod events;
mod info;
mod io;
mod key;
mod log;
mod main_thread;
pub mod module;
pub mod registry;
mod replication;
mod reply;
pub mod server;
mod string;
mod timer;
mod value;

pub use acl::Caller;
pub use barrier::{is_saving, panics};
pub use blocking::{Blocked, Blocking};
pub use bus::NodeName;
pub use command_filter::{CommandFilter, FilteredCommand};
pub use ctx::Ctx;
pub use data_type::{DataType, KeyName, Methods};
pub use defrag::Defrag;
pub use events::ServerEvent;
pub use info::InfoSection;
pub use io::{Digest, Io};
pub use key::{KeyKind, OpenKey, Reading, Writing};
pub use log::{Level, log};
pub use main_thread::MainThread;
pub use replication::Payload;
pub use string::{OwnedStr, Str, c_text};
pub use timer::Timer;
pub use value::{Pointer, Sighting};
