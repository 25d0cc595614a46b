//! The result of a query, on any of the databases.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cacheguard_ids::IdRule;
use url::Url;

use super::{Columns, Sink, check, mysql, postgres};
use crate::secrets::parse_url;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A query may be silent for as long as it likes, so only probes can tell that its server is gone.
pub const KEEPALIVE: Duration = Duration::from_secs(30);

/// Takes a row's id and bucket, either of which may be NULL.
pub type RowSink<'a> = &'a mut dyn FnMut(Option<&[u8]>, Option<&[u8]>) -> Result<()>;

pub struct Database {
    /// Without the parameters for TLS, which are the same for every kind of database.
    pub(super) url: Url,
    pub(super) tls: Option<Tls>,
    run: fn(&Self, &str, &Columns, RowSink) -> Result<()>,
}

/// The server's certificate and name are always verified.
pub struct Tls {
    pub authority: Option<PathBuf>,
}

impl Database {
    pub fn at(url: &str) -> Result<Self> {
        let given = parse_url("--database", url)?;
        let mut url = given.clone();
        let run = match given.scheme() {
            "mysql" | "mariadb" => mysql::run,
            "postgres" | "postgresql" => postgres::run,
            _ => {
                bail!("--database takes a URL that starts with mysql://, mariadb:// or postgres://")
            }
        };
        let (mut uses_tls, mut authority) = (None, None);
        for (name, value) in given.query_pairs() {
            match (&*name, &*value) {
                ("sslmode", "disable") => uses_tls = Some(false),
                ("sslmode", "require" | "verify-ca" | "verify-full") => uses_tls = Some(true),
                ("sslmode", _) => bail!("sslmode must be disable, or require for verified TLS"),
                ("sslrootcert", path) => authority = Some(path.into()),
                _ => {}
            }
        }
        let is_for_driver =
            |it: &&str| !it.starts_with("sslmode=") && !it.starts_with("sslrootcert=");
        let others: Vec<_> = given
            .query()
            .unwrap_or("")
            .split('&')
            .filter(is_for_driver)
            .collect();
        url.set_query(Some(others.join("&").as_str()).filter(|query| !query.is_empty()));
        let tls = uses_tls
            .unwrap_or(authority.is_some())
            .then_some(Tls { authority });
        Ok(Self { url, tls, run })
    }

    pub(super) fn read(
        &self,
        query: &str,
        columns: &Columns,
        rule: IdRule,
        sink: Sink,
    ) -> Result<()> {
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let mut rows = 0u64;
        (self.run)(self, query, columns, &mut |id, bucket| {
            rows += 1;
            let Some(id) = id else { return Ok(()) };
            check(rule, id).with_context(|| format!("row {rows}"))?;
            sink(id, bucket)
        })
    }
}
