//! The built tool, against real servers and databases. `make test-tool` gets those.

mod access;
mod cluster;
mod databases;
mod files;
mod loading;
mod queries;
mod status;
mod support;
