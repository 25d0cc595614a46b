//! Three ways for an application to read through Redis.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use cacheguard_harness::Server;
use cacheguard_recipe::{Cache, Row};
use redis::{Connection, cmd};

use crate::lua;

/// How long a request may wait for a load or for its turn.
const PATIENCE: Duration = Duration::from_secs(10);
/// Milliseconds between the polls of a client that lacks the Lua lock.
const POLL_MS: std::ops::Range<u64> = 50..150;
/// As in the recipe, a key rests this long after a failed load.
const BACKOFF_MS: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Strategy {
    /// `GET`; on a miss, query and `SET`. Writers `DEL`.
    CacheAside,
    /// The scripts of [`lua`], with null markers, jitter, back-off and polling. Writers `DEL`.
    LuaLock,
    /// The Rust recipe, unchanged.
    Cacheguard,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::CacheAside, Self::LuaLock, Self::Cacheguard];

    pub fn name(self) -> &'static str {
        match self {
            Self::CacheAside => "plain cache-aside",
            Self::LuaLock => "Lua lock",
            Self::Cacheguard => "cacheguard",
        }
    }

    /// Whether clients send this command, as opposed to a script calling it.
    pub fn sends(self, command: &str) -> bool {
        match self {
            Self::CacheAside => matches!(command, "get" | "set" | "del"),
            Self::LuaLock => matches!(command, "evalsha" | "del"),
            Self::Cacheguard => command.starts_with("cache."),
        }
    }

    /// Clients with a connection each. cacheguard takes its `ttl` from the guard instead.
    pub fn readers(self, server: &Server, count: usize, ttl: Duration) -> Vec<Reader> {
        let ttl_ms = ttl.as_millis() as u64;
        let [lock, fill] =
            [lua::LOCK, lua::FILL].map(|script| lua::load(&mut server.client(), script));
        let client = redis::Client::open(server.url()).expect("a valid URL");
        let reader = |_| match self {
            Self::CacheAside => Reader::CacheAside(CacheAside {
                redis: server.connection(),
                ttl_ms,
            }),
            Self::LuaLock => Reader::LuaLock(LuaLock {
                redis: server.connection(),
                ttl_ms,
                lock: lock.clone(),
                fill: fill.clone(),
            }),
            Self::Cacheguard => {
                let mut cache = Cache::new(client.clone(), PATIENCE);
                // The recipe connects on first use, and the others are connected by now.
                cache.invalidate("unused").expect("the module is loaded");
                Reader::Cacheguard(cache)
            }
        };
        (0..count).map(reader).collect()
    }
}

pub enum Reader {
    CacheAside(CacheAside),
    LuaLock(LuaLock),
    Cacheguard(Cache),
}

impl Reader {
    pub fn get_or_load(&mut self, key: &str, load: impl FnOnce() -> Result<Row>) -> Result<Row> {
        match self {
            Self::CacheAside(cache) => cache.get_or_load(key, load),
            Self::LuaLock(cache) => cache.get_or_load(key, load),
            Self::Cacheguard(cache) => cache
                .get_or_load(key, load)
                .map_err(|error| anyhow!("{error}")),
        }
    }

    pub fn invalidate(&mut self, key: &str) -> Result<()> {
        match self {
            Self::CacheAside(CacheAside { redis, .. }) | Self::LuaLock(LuaLock { redis, .. }) => {
                cmd("DEL").arg(key).exec(redis)?
            }
            Self::Cacheguard(cache) => cache.invalidate(key)?,
        }
        Ok(())
    }
}

pub struct CacheAside {
    redis: Connection,
    ttl_ms: u64,
}

impl CacheAside {
    fn get_or_load(&mut self, key: &str, load: impl FnOnce() -> Result<Row>) -> Result<Row> {
        if let Some(value) = cmd("GET").arg(key).query(&mut self.redis)? {
            return Ok(Some(value));
        }
        let row = load()?;
        if let Some(value) = &row {
            cmd("SET")
                .arg(key)
                .arg(value)
                .arg("PX")
                .arg(self.ttl_ms)
                .exec(&mut self.redis)?;
        }
        Ok(row)
    }
}

pub struct LuaLock {
    redis: Connection,
    ttl_ms: u64,
    lock: String,
    fill: String,
}

impl LuaLock {
    fn get_or_load(&mut self, key: &str, load: impl FnOnce() -> Result<Row>) -> Result<Row> {
        let deadline = Instant::now() + PATIENCE;
        let token = [&[lua::LOCK_TAG][..], &fastrand::u64(..).to_le_bytes()].concat();
        loop {
            let held: Row = cmd("EVALSHA")
                .arg((&self.lock, 1, key, &token))
                .query(&mut self.redis)?;
            match held.as_deref() {
                None => break,
                Some([lua::VALUE_TAG, value @ ..]) => return Ok(Some(value.to_vec())),
                Some([lua::NULL_TAG]) => return Ok(None),
                Some(_) => ensure!(Instant::now() < deadline, "the deadline passed"),
            }
            sleep(Duration::from_millis(fastrand::u64(POLL_MS)));
        }
        let row = load();
        let life = self.ttl_ms - fastrand::u64(..=self.ttl_ms / 10);
        let (contents, life) = match &row {
            Ok(Some(value)) => ([&[lua::VALUE_TAG][..], value].concat(), life),
            Ok(None) => (vec![lua::NULL_TAG], life),
            Err(_) => (token.clone(), BACKOFF_MS),
        };
        cmd("EVALSHA")
            .arg((&self.fill, 1, key, token, contents, life))
            .exec(&mut self.redis)?;
        row
    }
}
