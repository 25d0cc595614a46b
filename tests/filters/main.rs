//! The filter commands as a client sees them, in a real server.
//!
//! Each filter draws its own seed here, so a test that needs a "no" asks for a tiny error rate.
//! The error rate itself is tested beside the code, under fixed seeds.

mod copies;
mod guarding;
mod importing;
mod lines;
mod neighbours;
mod protocol;
mod rebuilding;
mod sizes;
mod support;
