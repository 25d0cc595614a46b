//! The cluster's protocol on virtual time, over a bus that loses, delays and repeats messages.

mod ledger;
mod node;
mod schedules;
mod timelines;
mod topology;
mod world;
