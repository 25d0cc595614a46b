//! Asks the server that the tests will run on for the features that some of them need.

use std::path::Path;
use std::{env, fs};

use cacheguard_harness::{Client, Server, redisbloom_path, server_path};

type Probe = fn(&mut Client) -> bool;

const FEATURES: [(&str, Probe); 9] = [
    // Or Valkey. It brought ACL categories for modules, and snapshots that omit an idle module.
    ("redis_7_2", |client| {
        let version = client.info("server").text("redis_version");
        !version.starts_with("7.0.")
    }),
    ("active_defrag", |client| {
        !client.run("CONFIG SET activedefrag yes").is_error()
    }),
    ("array_type", |client| knows(client, "arset")),
    ("atomic_slot_migration", |client| {
        knows(client, "cluster|migrateslots") || knows(client, "cluster|migration")
    }),
    ("tls", |client| {
        !client.run("CONFIG GET tls-port").array().is_empty()
    }),
    ("earlier_release", |_| {
        env::var_os("CACHEGUARD_EARLIER").is_some()
    }),
    ("lrm_eviction", |client| {
        !client
            .run("CONFIG SET maxmemory-policy allkeys-lrm")
            .is_error()
    }),
    ("not_valkey", |client| {
        client.info("server").get("valkey_version").is_none()
    }),
    // A build of RedisBloom loads only into servers of about its own age.
    ("redisbloom", |_| {
        let bare = Server::with().without_module();
        redisbloom_path().is_some() && bare.redisbloom_before().try_start().is_ok()
    }),
];

fn knows(client: &mut Client, command: &str) -> bool {
    !client.run(("COMMAND INFO", command)).array()[0].is_nil()
}

fn main() {
    // Relative paths are to mean what they mean to the tests.
    env::set_current_dir("../..").expect("the repository's root");
    println!("cargo::rerun-if-env-changed=REDIS_SERVER");
    println!("cargo::rerun-if-env-changed=REDISBLOOM");
    println!("cargo::rerun-if-env-changed=CACHEGUARD_EARLIER");
    let on_path = env::var_os("PATH").unwrap_or_default();
    let mut places = env::split_paths(&on_path).map(|folder| folder.join(server_path()));
    let binary = places.find(|path| path.is_file());
    if server_path().is_relative() {
        println!("cargo::rerun-if-env-changed=PATH");
    }
    for file in binary.iter().chain(&redisbloom_path()) {
        println!("cargo::rerun-if-changed={}", file.display());
    }

    // Linting needs no server. Without one nothing is skipped, and each test says what is missing.
    let server = binary.map(|_| Server::with().without_module().start());
    let features = FEATURES.map(|(name, probe)| {
        let is_there = server.as_ref().is_none_or(|it| probe(&mut it.client()));
        (name, is_there)
    });
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(
        Path::new(&out).join("features.rs"),
        format!("&{features:?}"),
    )
    .expect("a writable folder");
}
