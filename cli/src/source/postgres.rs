//! PostgreSQL.

use anyhow::{Context, Result};
use postgres::config::SslMode;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;
use postgres::{Client, Config, NoTls};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{CONNECT_TIMEOUT, Database, KEEPALIVE, RowSink, Tls};
use super::{Columns, Positions};

const FAILED: &str = "the query failed";

pub fn run(database: &Database, query: &str, columns: &Columns, sink: RowSink) -> Result<()> {
    let mut client = connect(database).context("cannot connect to the database")?;
    client
        .batch_execute("START TRANSACTION READ ONLY")
        .context(FAILED)?;
    let statement = client.prepare(query).context(FAILED)?;
    let names: Vec<_> = statement.columns().iter().map(|it| it.name()).collect();
    let positions = Positions::find(columns, &names)?;

    // Values arrive in each type's binary form, so the server is asked to spell them out.
    let as_bytes = |at: usize| match *statement.columns()[at].type_() {
        Type::BYTEA => format!("c{at}"),
        _ => format!("convert_to(c{at}::text, 'UTF8')"),
    };
    let (id, bucket) = (as_bytes(positions.id), positions.bucket.map(as_bytes));
    let bucket = bucket.as_deref().unwrap_or("NULL::bytea");
    let aliases: Vec<_> = (0..names.len()).map(|at| format!("c{at}")).collect();
    let spelled = format!(
        "SELECT {id}, {bucket} FROM ({query}\n) AS ids ({})",
        aliases.join(", ")
    );

    let mut rows = client.query_raw(&spelled, [""; 0]).context(FAILED)?;
    while let Some(row) = rows.next().context(FAILED)? {
        sink(row.try_get(0)?, row.try_get(1)?)?;
    }
    Ok(())
}

fn connect(database: &Database) -> Result<Client> {
    let mut config: Config = database.url.as_str().parse()?;
    config
        .connect_timeout(CONNECT_TIMEOUT)
        .keepalives_idle(KEEPALIVE);
    Ok(match &database.tls {
        Some(tls) => config.ssl_mode(SslMode::Require).connect(connector(tls)?)?,
        None => config.connect(NoTls)?,
    })
}

fn connector(tls: &Tls) -> Result<MakeRustlsConnect> {
    let authorities = match &tls.authority {
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read {path:?}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities);
    #[allow(
        deprecated,
        reason = "it takes ring, as the clients for Redis and MySQL do"
    )]
    let config = ClientConfig::builder().with_root_certificates(roots);
    Ok(MakeRustlsConnect::new(config.with_no_client_auth()))
}
