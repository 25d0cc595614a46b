//! A MariaDB server in a scratch folder, on loopback, that reads no option file.

use std::fs::{self, File};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cacheguard_harness::{PATIENCE, Port, Process};
use mysql::prelude::Queryable;
use mysql::{Conn, Opts, OptsBuilder};
use tempfile::TempDir;

/// Ids run from 1 to this.
pub const ROWS: u64 = 100_000;
pub const QUERY_TIME: Duration = Duration::from_millis(200);

const TOO_MANY_CONNECTIONS: u16 = 1040;

pub struct Database {
    process: Option<Process>,
    /// What the server had counted when it was last killed.
    earlier_peak: u64,
    password: String,
    port: Port,
    dir: TempDir,
}

impl Database {
    pub fn create() -> Result<Self> {
        let dir = TempDir::with_prefix("cacheguard-drill-")?;
        let mut database = Self {
            process: None,
            earlier_peak: 0,
            password: format!("{:x}", fastrand::u128(..)),
            port: Port::claim(),
            dir,
        };
        let install = database
            .command("mariadb-install-db")
            .args(["--auth-root-authentication-method=normal", "--skip-test-db"])
            .output()
            .context("cannot run mariadb-install-db; install MariaDB, as `make drill` does")?;
        ensure!(
            install.status.success(),
            "mariadb-install-db failed:\n{}",
            String::from_utf8_lossy(&[install.stdout, install.stderr].concat())
        );
        // Other users of this machine can reach the port, so nobody gets in without the password.
        let password = &database.password;
        let accounts = format!(
            "DELETE FROM mysql.global_priv WHERE user IN ('root', '');
             FLUSH PRIVILEGES;
             CREATE DATABASE IF NOT EXISTS shop;
             CREATE OR REPLACE USER root@'127.0.0.1' IDENTIFIED BY '{password}';
             CREATE OR REPLACE USER app@'127.0.0.1' IDENTIFIED BY '{password}';
             GRANT ALL ON *.* TO root@'127.0.0.1';
             GRANT SELECT, UPDATE ON shop.* TO app@'127.0.0.1';\n"
        );
        fs::write(database.dir.path().join("accounts.sql"), accounts)?;
        database.start()?;
        database.admin()?.query_drop(format!(
            "CREATE TABLE products (id BIGINT PRIMARY KEY, version BIGINT NOT NULL)
             SELECT seq AS id, 1 AS version FROM seq_1_to_{ROWS}"
        ))?;
        Ok(database)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["--no-defaults", "--skip-name-resolve"]);
        command.arg(format!("--datadir={}/data", self.dir.path().display()));
        command
    }

    pub fn start(&mut self) -> Result<()> {
        let dir = self.dir.path();
        let log = dir.join("server.log");
        let mut command = self.command("mariadbd");
        command
            .args([
                "--bind-address=127.0.0.1",
                &format!("--port={}", self.port.number),
            ])
            .arg(format!("--socket={}/socket", dir.display()))
            .arg(format!("--init-file={}/accounts.sql", dir.display()))
            // Root has to ask for itself by name; for anyone else this is ignored.
            .arg("--user=root")
            // With the default backlog, the kernel would drop most of a burst before the server saw it.
            .args(["--back-log=4096", "--log-warnings=0"])
            .stderr(File::create(&log)?);
        let mut process = Process::spawn(&mut command, dir);
        let deadline = Instant::now() + PATIENCE;
        while let Err(error) = self.admin() {
            if process.exit_status().is_some() || Instant::now() > deadline {
                bail!(
                    "MariaDB did not start: {error}\n{}",
                    fs::read_to_string(log)?
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        self.process = Some(process);
        Ok(())
    }

    /// `kill -9`.
    pub fn kill(&mut self) -> Result<()> {
        self.earlier_peak = self.peak_connections()?;
        self.process = None;
        Ok(())
    }

    fn options(&self, user: &str) -> Opts {
        OptsBuilder::new()
            .ip_or_hostname(Some("127.0.0.1"))
            .tcp_port(self.port.number)
            .prefer_socket(false)
            .max_allowed_packet(Some(1 << 20))
            .read_timeout(Some(PATIENCE))
            .user(Some(user))
            .pass(Some(&self.password))
            .db_name(Some("shop"))
            .into()
    }

    /// Gets in even at the limit, for which the server keeps one more connection.
    fn admin(&self) -> Result<Conn> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match Conn::new(self.options("root")) {
                // That one connection also serves to turn the others away.
                Err(mysql::Error::MySqlError(error))
                    if error.code == TOO_MANY_CONNECTIONS && Instant::now() < deadline => {}
                outcome => return Ok(outcome?),
            }
        }
    }

    pub fn application(&self) -> Application {
        Application {
            options: self.options("app"),
            queries: AtomicU64::new(0),
        }
    }

    /// The version and the connection limit.
    pub fn describe(&self) -> Result<(String, u64)> {
        let sql = "SELECT SUBSTRING_INDEX(VERSION(), '-', 1), @@max_connections";
        self.admin()?.query_first(sql)?.context("no row")
    }

    pub fn ids(&self) -> Result<Vec<String>> {
        Ok(self.admin()?.query("SELECT id FROM products")?)
    }

    pub fn reset_peak(&mut self) -> Result<()> {
        self.earlier_peak = 0;
        Ok(self.admin()?.query_drop("FLUSH STATUS")?)
    }

    /// By the server's own count, which includes the connection that asks.
    pub fn peak_connections(&self) -> Result<u64> {
        let sql = "SHOW GLOBAL STATUS LIKE 'Max_used_connections'";
        let (_, peak): (String, u64) = self.admin()?.query_first(sql)?.context("no row")?;
        Ok(peak.max(self.earlier_peak))
    }
}

/// The database as the clients see it. They stand for separate processes, and so share no pool.
pub struct Application {
    options: Opts,
    queries: AtomicU64,
}

impl Application {
    pub fn connect(&self) -> Result<Conn> {
        Ok(Conn::new(self.options.clone())?)
    }

    /// Reads the row's version at once, and returns it after [`QUERY_TIME`].
    pub fn select(&self, id: u64) -> Result<Option<u64>> {
        self.queries.fetch_add(1, Relaxed);
        let seconds = QUERY_TIME.as_secs_f64();
        let sql =
            format!("SELECT (SELECT version FROM products WHERE id = {id}), SLEEP({seconds})");
        let (version, _): (Option<u64>, u8) =
            self.connect()?.query_first(sql)?.context("no row")?;
        Ok(version)
    }

    /// Those tried, whether or not the server took them.
    pub fn queries(&self) -> u64 {
        self.queries.load(Relaxed)
    }
}

/// Commits a new version of the row, and returns it.
pub fn update(connection: &mut Conn, id: u64) -> Result<u64> {
    connection.query_drop(format!(
        "UPDATE products SET version = LAST_INSERT_ID(version + 1) WHERE id = {id}"
    ))?;
    Ok(connection.last_insert_id())
}
