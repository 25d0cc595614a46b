//! One server process in a scratch folder.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::process::{Port, Process};
use crate::{Client, Options, eventually, eventually_some};

const CONFIG: &str = "redis.conf";
const LOG: &str = "server.log";
const READY: [&str; 2] = ["Ready to accept connections", "Sentinel ID is"];
const FAULTS: [&str; 2] = ["BUG REPORT START", "panic"];
const OPEN_FILES: u64 = 16_384;

/// Killed on drop, which fails the test if the server crashed or the module logged a panic.
pub struct Server {
    process: Option<Process>,
    options: Options,
    port: Port,
    bus_port: Port,
    dir: TempDir,
}

impl Server {
    /// A server with the default [`Options`].
    #[track_caller]
    pub fn start() -> Self {
        Self::with().start()
    }

    /// The default options, to be changed and then started.
    pub fn with() -> Options {
        Options::default()
    }

    pub(crate) fn launch(options: Options) -> Result<Self, String> {
        rlimit::increase_nofile_limit(OPEN_FILES).expect("the soft limit on files can be raised");
        let mut retries = 0..10;
        loop {
            let mut server = Self {
                process: None,
                options: options.clone(),
                port: Port::claim(),
                bus_port: Port::claim(),
                dir: TempDir::with_prefix("cacheguard-").expect("a scratch folder"),
            };
            server.write_files();
            match server.try_start_again() {
                Err(log) if log.contains("already in use") && retries.next().is_some() => {}
                outcome => return outcome.map(|()| server),
            }
        }
    }

    fn write_files(&self) {
        let config = self.options.render(self.port(), self.bus_port());
        fs::write(self.dir().join(CONFIG), config).expect("the folder is writable");
        for (name, contents) in &self.options.files {
            let path = self.dir().join(name);
            fs::create_dir_all(path.parent().expect("inside the folder"))
                .and_then(|()| fs::write(&path, contents))
                .expect("the folder is writable");
        }
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The port of the cluster bus.
    pub fn bus_port(&self) -> u16 {
        self.bus_port.number
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the server runs").id()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Everything logged in this folder, over all restarts.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.dir().join(LOG)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// A new RESP2 connection.
    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port())
    }

    /// A new RESP3 connection.
    #[track_caller]
    pub fn client3(&self) -> Client {
        let mut client = self.client();
        client.run("HELLO 3").fields();
        client
    }

    /// A new connection of the `redis` crate.
    pub fn connection(&self) -> redis::Connection {
        redis::Client::open(self.url())
            .and_then(|client| client.get_connection())
            .expect("the server accepts connections")
    }

    /// A new replica with the default options, already in step.
    pub fn replica(&self) -> Self {
        let replica = Self::with().replica_of(self).start();
        replica.sync_with(self);
        replica
    }

    /// Waits until this replica has applied all that `primary` has written so far.
    #[track_caller]
    pub fn sync_with(&self, primary: &Self) {
        let (mut replica, mut primary) = (self.client(), primary.client());
        eventually("the replica is linked", || {
            let (ours, theirs) = (replica.info("replication"), primary.info("replication"));
            ours.get("master_link_status") == Some("up")
                && ours.get("master_replid") == theirs.get("master_replid")
        });
        let written = primary.info("replication").int("master_repl_offset");
        eventually("the replica has caught up", || {
            replica.info("replication").int("master_repl_offset") >= written
        });
    }

    /// Rewrites the AOF, and waits until that is done.
    #[track_caller]
    pub fn rewrite_aof(&self) {
        self.client().run("BGREWRITEAOF").text();
        self.await_rewrite();
    }

    #[track_caller]
    pub fn await_rewrite(&self) {
        let mut client = self.client();
        eventually("the AOF is rewritten", || {
            let info = client.info("persistence");
            assert_eq!(info.text("aof_last_bgrewrite_status"), "ok");
            info.int("aof_rewrite_scheduled") + info.int("aof_rewrite_in_progress") == 0
        });
    }

    /// `SHUTDOWN`, which flushes the AOF. Without save points it writes no snapshot.
    #[track_caller]
    pub fn stop(&mut self) {
        self.client().send("SHUTDOWN");
        let process = self.process.as_mut().expect("the server runs");
        let status = eventually_some("the server has shut down", || process.exit_status());
        self.process = None;
        assert!(status.success(), "the server ended with {status}");
    }

    /// Stops the process, so that it answers nothing while its connections stay open.
    pub fn freeze(&self) {
        self.signal("-STOP");
    }

    pub fn thaw(&self) {
        self.signal("-CONT");
    }

    fn signal(&self, signal: &str) {
        let mut kill = Command::new("sh");
        kill.args(["-c", r#"kill "$0" "$1""#, signal, &self.pid().to_string()]);
        assert!(kill.status().expect("sh runs").success());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts a stopped or killed server on its old port, from its old folder.
    #[track_caller]
    pub fn start_again(&mut self) {
        if let Err(log) = self.try_start_again() {
            panic!("the server did not start again:\n{log}");
        }
    }

    /// Like [`Server::start_again`], but gives the log of a server that refuses to start.
    pub fn try_start_again(&mut self) -> Result<(), String> {
        assert!(self.process.is_none(), "the server still runs");
        let earlier = self.log().len();
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.dir().join(LOG))
            .expect("the folder is writable");
        let mut command = Command::new(self.options.program());
        command
            .arg(self.dir().join(CONFIG))
            .args(self.options.sentinel.then_some("--sentinel"))
            .current_dir(self.dir())
            .stdout(log.try_clone().expect("a spare descriptor"))
            .stderr(log);
        let mut process = Process::spawn(&mut command, self.dir());
        // The log, unlike a PING, cannot be answered by a stranger who holds the port.
        eventually_some("the server is ready", || {
            let ended = process.exit_status().is_some();
            let log = self.log().split_off(earlier);
            if ended {
                return Some(Err(log));
            }
            READY
                .iter()
                .any(|line| log.contains(line))
                .then_some(Ok(()))
        })?;
        self.process = Some(process);
        Ok(())
    }

    /// [`Server::stop`], then [`Server::start_again`].
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        self.start_again();
    }

    /// Replaces the options, for the next start.
    pub fn reconfigure(&mut self, options: Options) {
        self.options = options;
        self.write_files();
    }

    /// Lets the server handle the test's last disconnects, which could crash it too.
    fn settle(&self) -> std::io::Result<usize> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port()))?;
        stream.set_read_timeout(Some(Duration::from_secs(1)))?;
        stream.write_all(b"PING\r\n")?;
        stream.read(&mut [0; 64])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut ended = self.process.as_mut().and_then(Process::exit_status);
        if self.process.is_some() && ended.is_none() {
            let _ = self.settle();
            ended = self.process.as_mut().and_then(Process::exit_status);
        }
        self.kill();
        let log = self.log();
        let crashed = ended.is_some_and(|status| !status.success());
        if std::thread::panicking() {
            eprintln!("log of the server on port {}:\n{log}", self.port());
        } else if crashed || FAULTS.iter().any(|fault| log.contains(fault)) {
            panic!("the server crashed or the module panicked:\n{log}");
        }
    }
}
