//! The module among replicas, failovers, clusters, full memory, ACLs and damaged input.

mod acl;
mod aof;
mod cluster;
mod command_table;
mod damage;
mod failover;
mod format_v1;
mod history;
mod host;
mod large_commands;
mod memory_limit;
mod memory_upkeep;
mod notifications;
mod pause;
mod payload;
mod persistence;
mod promises_page;
mod reentry;
mod replication;
mod resharding;
mod slots;
mod support;
