//! Tags, whole guards, and loaders that see the past, in real servers.

mod access;
mod arguments;
mod batches;
mod crowds;
mod format_v2;
mod invalidating;
mod loading;
mod moving;
mod past;
mod persistence;
mod replication;
mod scene;
mod stale;
mod strings;
mod support;
