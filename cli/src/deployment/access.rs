//! Where Redis is, and how to be let in.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use redis::{Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, TlsCertificates, cmd};

use super::node::{Endpoint, Node};
use crate::secrets::parse_url;

#[derive(clap::Args)]
#[command(next_help_heading = "Reaching Redis")]
pub struct Access {
    /// A server or any node of a cluster: redis://user:password@host:port/db, or rediss:// for TLS
    #[arg(
        long,
        global = true,
        value_name = "URL",
        default_value = "redis://127.0.0.1:6379"
    )]
    #[arg(env = "CACHEGUARD_REDIS", hide_env_values = true)]
    redis: String,
    /// A Sentinel to ask for the primary, whose name then stands for the host in --redis; may repeat
    #[arg(long, global = true, value_name = "URL")]
    #[arg(env = "CACHEGUARD_SENTINEL", hide_env_values = true)]
    sentinel: Vec<String>,
    /// The certificate authority to trust, in place of the system's (PEM)
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A client certificate (PEM)
    #[arg(long, global = true, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its private key (PEM)
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl Access {
    /// The server that `--redis` names, or the primary that a Sentinel knows by that name.
    pub fn entry_point(&self) -> Result<Endpoint> {
        let named = self.endpoint("--redis", &self.redis)?;
        let mut failures = Vec::new();
        for url in &self.sentinel {
            match ask_sentinel(self.endpoint("--sentinel", url)?, named.host()) {
                Ok((host, port)) => return Ok(named.sibling(&host, port)),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        if failures.is_empty() {
            Ok(named)
        } else {
            Err(anyhow!(failures.join("; ")).context("no Sentinel named the primary"))
        }
    }

    fn endpoint(&self, option: &str, url: &str) -> Result<Endpoint> {
        let info: ConnectionInfo = (parse_url(option, url)?.as_str().parse())
            .with_context(|| format!("{option} takes a URL like redis://127.0.0.1:6379/0"))?;
        if !matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            return Ok(Endpoint(info));
        }
        let read = |path: &Option<PathBuf>| {
            let read = |path| std::fs::read(path).with_context(|| format!("cannot read {path:?}"));
            path.as_ref().map(read).transpose()
        };
        let identity = read(&self.cert)?.zip(read(&self.key)?);
        let certificates = TlsCertificates {
            client_tls: identity.map(|(client_cert, client_key)| ClientTlsConfig {
                client_cert,
                client_key,
            }),
            root_cert: read(&self.cacert)?,
        };
        let client = Client::build_with_tls(info, certificates)?;
        Ok(Endpoint(client.get_connection_info().clone()))
    }
}

fn ask_sentinel(sentinel: Endpoint, name: &str) -> Result<(String, u16)> {
    let mut sentinel = Node::new(sentinel);
    let address: Option<_> =
        sentinel.ask(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name))?;
    address.ok_or_else(|| {
        let primaries: Vec<HashMap<String, String>> = sentinel
            .ask(cmd("SENTINEL").arg("MASTERS"))
            .unwrap_or_default();
        let names: Vec<_> = primaries.iter().filter_map(|it| it.get("name")).collect();
        anyhow!("{sentinel} watches {names:?}, and not {name:?}, the host in --redis")
    })
}
