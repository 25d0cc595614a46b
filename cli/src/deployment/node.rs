//! One server.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use redis::{
    Client, Cmd, Connection, ConnectionAddr, ConnectionInfo, FromRedisValue, RedisError, Value, cmd,
};

/// For connecting, and for each reply.
const PATIENCE: Duration = Duration::from_secs(10);

/// An address, with the credentials and TLS settings for it.
#[derive(Clone)]
pub struct Endpoint(pub(super) ConnectionInfo);

impl Endpoint {
    pub fn host(&self) -> &str {
        match self.0.addr() {
            ConnectionAddr::Tcp(host, _) | ConnectionAddr::TcpTls { host, .. } => host,
            _ => "127.0.0.1",
        }
    }

    pub fn uses_tls(&self) -> bool {
        matches!(self.0.addr(), ConnectionAddr::TcpTls { .. })
    }

    /// Another node of the same deployment. One that does not know its own host shares this one's.
    pub fn sibling(&self, host: &str, port: u16) -> Self {
        let host = if matches!(host, "" | "?") {
            self.host()
        } else {
            host
        };
        let mut address = self.0.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls {
                host: old_host,
                port: old_port,
                ..
            } => {
                (*old_host, *old_port) = (host.into(), port);
            }
            plain => *plain = ConnectionAddr::Tcp(host.into(), port),
        }
        Self(self.0.clone().set_addr(address))
    }
}

/// Connects when it is first used.
pub struct Node {
    pub endpoint: Endpoint,
    connection: Option<Connection>,
}

impl Node {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            connection: None,
        }
    }

    pub fn is_at(&self, endpoint: &Endpoint) -> bool {
        self.endpoint.0.addr() == endpoint.0.addr()
    }

    /// Never connects a second time: what was sent on a broken connection may be lost.
    fn connection(&mut self) -> Result<&mut Connection, RedisError> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let client = Client::open(self.endpoint.0.clone())?;
                let connection = client.get_connection_with_timeout(PATIENCE)?;
                connection.set_read_timeout(Some(PATIENCE))?;
                connection.set_write_timeout(Some(PATIENCE))?;
                connection
            }
        };
        Ok(self.connection.insert(connection))
    }

    fn failed(&self, error: &RedisError) -> anyhow::Error {
        if error.is_timeout() {
            anyhow!("{self} did not answer within {PATIENCE:?}")
        } else {
            anyhow!("cannot talk to {self}: {error}")
        }
    }

    pub fn send(&mut self, packed_commands: &[u8]) -> Result<()> {
        let sent = self
            .connection()
            .and_then(|it| it.send_packed_command(packed_commands));
        sent.map_err(|error| self.failed(&error))
    }

    /// The server's refusal is a value like any other.
    pub fn receive(&mut self) -> Result<Value> {
        let reply = self.connection().and_then(Connection::recv_response);
        reply.map_err(|error| self.failed(&error))
    }

    pub fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        self.send(&command.get_packed_command())?;
        parse(self.receive()?).with_context(|| self.to_string())
    }

    /// `HELLO` tells what a server is, and no ACL can forbid it.
    pub fn greet(&mut self) -> Result<Greeting> {
        let mut hello: Fields = self.ask(&cmd("HELLO"))?;
        let mut module_version = None;
        for mut module in hello.take::<Vec<Fields>>("modules")? {
            if module.take::<String>("name")? == "cacheguard" {
                module_version = Some(module.take("ver")?);
            }
        }
        let mode: String = hello.take("mode")?;
        Ok(Greeting {
            is_replica: mode != "sentinel" && hello.take::<String>("role")? != "master",
            mode,
            module_version,
        })
    }

    pub fn info(&mut self, section: &str) -> Result<HashMap<String, String>> {
        let text: String = self.ask(cmd("INFO").arg(section))?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(fields
            .map(|(name, value)| (name.into(), value.into()))
            .collect())
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.endpoint.0.addr().fmt(f)
    }
}

pub struct Greeting {
    pub mode: String,
    pub is_replica: bool,
    /// 1.2.3 is 10203.
    pub module_version: Option<u32>,
}

/// A reply as the type that is expected, or the server's error in its own words.
pub fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => Err(anyhow!(
            "{} {}",
            error.code(),
            error.details().unwrap_or("")
        )),
        reply => Ok(T::from_redis_value(reply)?),
    }
}

/// A reply that is a map.
pub struct Fields(HashMap<String, Value>);

impl Fields {
    /// A field that is missing reads as nil.
    pub fn take<T: FromRedisValue>(&mut self, name: &str) -> Result<T> {
        let value = self.0.remove(name).unwrap_or(Value::Nil);
        parse(value).with_context(|| format!("a reply has no proper {name}"))
    }
}

impl FromRedisValue for Fields {
    fn from_redis_value(value: Value) -> Result<Self, redis::ParsingError> {
        HashMap::from_redis_value(value).map(Self)
    }
}
