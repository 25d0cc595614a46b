//! Where the server, its command-line client and the modules are.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::env::var_os;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

fn path_from(variable: &str) -> Option<PathBuf> {
    let path = var_os(variable).filter(|path| !path.is_empty())?;
    let found = std::fs::canonicalize(&path);
    Some(found.unwrap_or_else(|error| panic!("{variable} names {path:?}: {error}")))
}

/// The server binary.
pub fn server_path() -> PathBuf {
    let named = var_os("REDIS_SERVER").filter(|path| !path.is_empty());
    let path = named.map_or_else(|| "redis-server".into(), PathBuf::from);
    // A bare name is left to the PATH. Links stay unresolved: the server acts on its own name.
    if path.components().count() == 1 {
        return path;
    }
    std::path::absolute(path).expect("the working directory exists")
}

/// The command-line client that stands next to the server.
pub fn cli_path() -> PathBuf {
    let server = server_path();
    let name = server.file_name().unwrap_or_default().to_string_lossy();
    server.with_file_name(name.replace("server", "cli"))
}

/// RedisBloom, if `REDISBLOOM` names a build of it.
pub fn redisbloom_path() -> Option<PathBuf> {
    path_from("REDISBLOOM")
}

/// The module under test. `cargo test` does not rebuild the release library, so this does.
pub fn module_path() -> &'static Path {
    static MODULE: OnceLock<PathBuf> = OnceLock::new();
    MODULE.get_or_init(|| path_from("CACHEGUARD_MODULE").unwrap_or_else(|| build("cacheguard")))
}

/// The module in `tests/neighbour`, brought up to date first.
pub fn neighbour_path() -> &'static Path {
    static MODULE: OnceLock<PathBuf> = OnceLock::new();
    MODULE.get_or_init(|| build("cacheguard-neighbour"))
}

fn build(package: &str) -> PathBuf {
    let build = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--lib", "-p", package])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
        .stderr(Stdio::inherit())
        .output()
        .expect("cargo runs");
    assert!(build.status.success(), "{package} does not build");
    let library = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", package.replace('-', "_"));
    String::from_utf8_lossy(&build.stdout)
        .split('"')
        .find(|text| text.ends_with(&library))
        .expect("cargo names the library that it built")
        .into()
}
