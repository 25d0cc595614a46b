//! Promise 9 on real clusters: three primaries act as one server.

mod filters;
mod fleet;
mod groups;
mod guards;
mod seats;
#[allow(dead_code)]
#[path = "../production/slots.rs"]
mod slots;
#[allow(dead_code, unused_imports)]
#[path = "../production/support.rs"]
mod support;
mod upgrade;
