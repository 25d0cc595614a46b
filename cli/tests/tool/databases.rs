//! Throw-away databases on loopback, with TLS on offer and an awkward character set.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use cacheguard_harness::{Port, Process, eventually};
use mysql::prelude::Queryable;
use tempfile::TempDir;

use crate::support::Certificates;

const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    MariaDb,
    PostgreSql,
}

pub struct Database {
    pub kind: Kind,
    pub url: String,
    pub certificates: Certificates,
    _process: Process,
    _port: Port,
    _folder: TempDir,
}

impl Database {
    pub fn start(kind: Kind) -> Self {
        let (folder, port) = (TempDir::with_prefix("cacheguard-").unwrap(), Port::claim());
        let certificates = Certificates::make_in(folder.path());
        let password = format!("{:x}", fastrand::u128(..));
        let (home, number) = (folder.path().display(), port.number);
        let (secret, install, serve, url) = match kind {
            Kind::MariaDb => (
                format!(
                    "DELETE FROM mysql.global_priv WHERE user IN ('root', '');\nFLUSH PRIVILEGES;
                     CREATE DATABASE shop;
                     GRANT ALL ON *.* TO ann@'127.0.0.1' IDENTIFIED BY '{password}';\n"
                ),
                format!("mariadb-install-db --no-defaults --datadir={home}/data --skip-test-db"),
                format!(
                    "mariadbd --no-defaults --datadir={home}/data --socket={home}/socket
                     --bind-address=127.0.0.1 --port={number} --skip-name-resolve
                     --init-file={home}/secret --ssl-cert={home}/leaf.pem --ssl-key={home}/leaf.key
                     --character-set-server=latin1 --skip-character-set-client-handshake"
                ),
                format!("mysql://ann:{password}@127.0.0.1:{number}/shop"),
            ),
            Kind::PostgreSql => (
                password.clone(),
                "initdb -D data -U ann -A scram-sha-256 --pwfile=secret -E UTF8 --no-locale --no-sync".into(),
                format!(
                    "postgres -D data -h 127.0.0.1 -p {number} -k {home} -F -l
                     -c ssl_cert_file={home}/leaf.pem -c ssl_key_file={home}/leaf.key
                     -c client_encoding=LATIN1"
                ),
                format!("postgres://ann:{password}@127.0.0.1:{number}/postgres"),
            ),
        };
        fs::write(folder.path().join("secret"), secret).unwrap();

        let log = folder.path().join("log");
        let output = File::create(&log).unwrap();
        // Neither runs as root.
        let is_root = output.metadata().unwrap().uid() == 0;
        if is_root {
            for path in [folder.path(), &certificates.key] {
                chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        let command = |line: &str| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(&folder);
            command
                .stdout(output.try_clone().unwrap())
                .stderr(output.try_clone().unwrap());
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let logged = || fs::read_to_string(&log).unwrap();
        let installed = command(&install)
            .status()
            .expect("`make test-tool` gets the databases");
        assert!(installed.success(), "{}", logged());
        let mut process = Process::spawn(&mut command(&serve), folder.path());
        eventually("the database is up", || {
            assert!(process.exit_status().is_none(), "{}", logged());
            Session::open(kind, &url).is_some()
        });
        Self {
            kind,
            url,
            certificates,
            _process: process,
            _port: port,
            _folder: folder,
        }
    }

    pub fn session(&self) -> Session {
        Session::open(self.kind, &self.url).unwrap()
    }
}

pub enum Session {
    MariaDb(mysql::Conn),
    PostgreSql(Box<postgres::Client>),
}

impl Session {
    fn open(kind: Kind, url: &str) -> Option<Self> {
        Some(match kind {
            Kind::MariaDb => {
                let mut connection =
                    mysql::Conn::new(&*format!("{url}?prefer_socket=false")).ok()?;
                connection.query_drop("SET NAMES utf8mb4").unwrap();
                Self::MariaDb(connection)
            }
            Kind::PostgreSql => {
                Self::PostgreSql(postgres::Client::connect(url, postgres::NoTls).ok()?.into())
            }
        })
    }

    pub fn run(&mut self, sql: &str) {
        match self {
            Self::MariaDb(connection) => connection.query_drop(sql).unwrap(),
            Self::PostgreSql(client) => client.batch_execute(sql).unwrap(),
        }
    }

    /// The first value of the result, which is a 64-bit integer.
    pub fn number(&mut self, sql: &str) -> Option<i64> {
        match self {
            Self::MariaDb(connection) => connection.query_first(sql).unwrap(),
            Self::PostgreSql(client) => client.query_opt(sql, &[]).unwrap().map(|row| row.get(0)),
        }
    }
}
