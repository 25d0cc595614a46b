//! How a server is to be started.

use std::path::{Path, PathBuf};

use crate::{Server, module_path, neighbour_path, redisbloom_path, server_path};

/// A server's settings. By default: the module, `DEBUG` allowed, and no persistence.
#[derive(Clone, Default)]
pub struct Options {
    binary: Option<PathBuf>,
    module: Option<PathBuf>,
    config: Vec<String>,
    module_args: Vec<String>,
    without_module: bool,
    without_debug: bool,
    loaded_before: Option<String>,
    loaded_after: Option<String>,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) cluster: bool,
    pub(crate) sentinel: bool,
}

impl Options {
    /// Adds a line to `redis.conf`, which overrides the defaults.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.config.push(line.into());
        self
    }

    /// Adds load arguments, written as in `redis.conf`.
    pub fn module_args(mut self, args: impl Into<String>) -> Self {
        self.module_args.push(args.into());
        self
    }

    pub fn without_module(mut self) -> Self {
        self.without_module = true;
        self
    }

    /// Leaves `DEBUG` and `MODULE` disabled, as in production. Benchmarks need this.
    pub fn without_debug(mut self) -> Self {
        self.without_debug = true;
        self
    }

    /// Loads RedisBloom ahead of the module. Check [`redisbloom_path`] first.
    pub fn redisbloom_before(mut self) -> Self {
        self.loaded_before = Some(load(&redisbloom_path().expect("REDISBLOOM is set"), ""));
        self
    }

    /// Loads RedisBloom behind the module. Check [`redisbloom_path`] first.
    pub fn redisbloom_after(mut self) -> Self {
        self.loaded_after = Some(load(&redisbloom_path().expect("REDISBLOOM is set"), ""));
        self
    }

    /// Loads the module of `tests/neighbour` ahead of ours, with these arguments.
    pub fn neighbour_before(mut self, args: &str) -> Self {
        self.loaded_before = Some(load(neighbour_path(), args));
        self
    }

    /// Loads the module of `tests/neighbour` behind ours, with these arguments.
    pub fn neighbour_after(mut self, args: &str) -> Self {
        self.loaded_after = Some(load(neighbour_path(), args));
        self
    }

    /// Loads this build of the module instead of the one under test.
    pub fn module(mut self, path: impl Into<PathBuf>) -> Self {
        self.module = Some(path.into());
        self
    }

    /// Runs this binary instead of `REDIS_SERVER`.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.binary = Some(path.into());
        self
    }

    /// Puts a file, such as `dump.rdb`, into the server's folder before it starts.
    pub fn file(mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), contents.into()));
        self
    }

    /// Follows `primary`. See [`Server::sync_with`] to wait for it.
    pub fn replica_of(self, primary: &Server) -> Self {
        self.config(format!("replicaof 127.0.0.1 {}", primary.port()))
    }

    /// A cluster node that has no slots and knows no other node.
    pub fn cluster_node(mut self) -> Self {
        self.cluster = true;
        self
    }

    /// A Sentinel. Its `sentinel monitor` line goes through [`Options::config`].
    pub fn sentinel(mut self) -> Self {
        self.sentinel = true;
        self.without_module()
    }

    #[track_caller]
    pub fn start(self) -> Server {
        match self.try_start() {
            Ok(server) => server,
            Err(log) => panic!("the server did not start:\n{log}"),
        }
    }

    /// Gives the log of a server that refuses to start. A crash still panics.
    pub fn try_start(self) -> Result<Server, String> {
        Server::launch(self)
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.binary.clone().unwrap_or_else(server_path)
    }

    pub(crate) fn render(&self, port: u16, bus_port: u16) -> String {
        let mut lines = vec![format!("bind 127.0.0.1\nport {port}\ntcp-backlog 4096")];
        if !self.sentinel {
            lines.push("save \"\"\nrepl-diskless-sync-delay 0".into());
        }
        if !self.without_debug {
            lines.push("enable-debug-command yes\nenable-module-command yes".into());
        }
        if self.cluster {
            lines.push(format!("cluster-enabled yes\ncluster-port {bus_port}"));
        }
        lines.extend(self.loaded_before.clone());
        if !self.without_module {
            let module = self.module.as_deref().unwrap_or_else(|| module_path());
            lines.push(load(module, &self.module_args.join(" ")));
        }
        lines.extend(self.loaded_after.clone());
        lines.extend(self.config.iter().cloned());
        lines.join("\n") + "\n"
    }
}

fn load(module: &Path, args: &str) -> String {
    format!("loadmodule {module:?} {args}")
}
