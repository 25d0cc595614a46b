//! The servers behind `--redis`: a primary with its replicas, or a cluster.

mod access;
mod filter;
mod guard;
mod node;
mod routing;

pub use access::Access;
pub use filter::{Filter, FilterState};
pub use guard::{Guard, Placement};
pub use node::{Fields, Node, parse};
pub use routing::Deployment;
