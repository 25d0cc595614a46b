//! MySQL and MariaDB.

use std::mem::ManuallyDrop;

use anyhow::{Result, anyhow, ensure};
use mysql::prelude::Queryable;
use mysql::{Conn, Error, Opts, OptsBuilder, SslOpts, Value};

use super::database::{CONNECT_TIMEOUT, Database, KEEPALIVE, RowSink};
use super::{Columns, Positions};

const SETTINGS: [&str; 3] = [
    // Keys are UTF-8, and any other character set would turn some ids into question marks.
    "SET NAMES utf8mb4",
    // A server's default limit would cut the result short without a word.
    "SET SESSION sql_select_limit = 18446744073709551615",
    "START TRANSACTION READ ONLY",
];

pub fn run(database: &Database, query: &str, columns: &Columns, sink: RowSink) -> Result<()> {
    let mut connection = connect(database).map_err(explain)?;
    for setting in SETTINGS {
        connection.query_drop(setting).map_err(explain)?;
    }
    // Dropping a result reads it to its end, which after an error could take minutes.
    let mut result = ManuallyDrop::new(connection.query_iter(query).map_err(explain)?);
    let names: Vec<_> = result
        .columns()
        .as_ref()
        .iter()
        .map(|it| it.name_ref().to_vec())
        .collect();
    let positions = Positions::find(columns, &names)?;
    for row in result.by_ref() {
        let row = row.map_err(explain)?;
        // Every value of a text query arrives as text, or as NULL.
        let value = |at| match row.as_ref(at) {
            Some(Value::Bytes(text)) => Some(text.as_slice()),
            _ => None,
        };
        sink(value(positions.id), positions.bucket.and_then(value))?;
    }
    ensure!(
        result.columns().as_ref().is_empty(),
        "the query has several results: join them with UNION ALL"
    );
    Ok(())
}

fn connect(database: &Database) -> mysql::Result<Conn> {
    let url = format!("mysql{}", &database.url[url::Position::AfterScheme..]);
    let tls = database.tls.as_ref();
    let options = OptsBuilder::from_opts(Opts::from_url(&url)?)
        .ssl_opts(tls.map(|tls| SslOpts::default().with_root_cert_path(tls.authority.clone())))
        // Behind a tunnel, the socket that the server names would be another database's.
        .prefer_socket(false)
        .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
        .tcp_keepalive_time_ms(Some(KEEPALIVE.as_millis() as u32));
    Conn::new(options)
}

/// The crate's own text wraps each cause in the name of a Rust type.
fn explain(error: Error) -> anyhow::Error {
    let cause: anyhow::Error = match error {
        Error::MySqlError(refusal) => return anyhow!("the database says: {refusal}"),
        Error::IoError(cause) => cause.into(),
        Error::CodecError(cause) => cause.into(),
        Error::DriverError(cause) => cause.into(),
        Error::UrlError(cause) => cause.into(),
        other => other.into(),
    };
    anyhow!("cannot talk to the database: {cause}")
}
