//! Read-through caching with cacheguard. Paste this file; it needs `redis` and `thiserror`.
//!
//! ```no_run
//! # use {cacheguard_recipe::Cache, std::time::Duration};
//! # fn select_product(_: u64) -> std::io::Result<Option<Vec<u8>>> { Ok(None) }
//! # fn update_product(_: u64) -> std::io::Result<()> { Ok(()) }
//! let client = redis::Client::open("redis://127.0.0.1")?;
//! let mut cache = Cache::new(client, Duration::from_secs(3));
//!
//! let product = cache.get_or_load("product:1", || select_product(1))?;
//!
//! update_product(1)?;
//! cache.invalidate("product:1")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Give each thread its own [`Cache`]: `WAIT` blocks the connection, as `BLPOP` does. On a
//! multiplexed async connection, leave `WAIT` out and the same loop polls.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use redis::{
    Client, Cmd, Connection, ConnectionLike, FromRedisValue, RedisError, RedisResult, cmd,
};

/// How long a key rests after a failed load.
const BACKOFF: &str = "100ms";
/// Loads that this process runs at once while Redis cannot limit them.
pub const LOCAL_LOADS: usize = 4;

/// A row's bytes, or `None` if there is no such row.
pub type Row = Option<Vec<u8>>;
/// The rows that exist, by key.
pub type Rows = HashMap<String, Vec<u8>>;
/// A status, a value, and a token or a delay.
type Reply = (String, Row, u64);

#[derive(Debug, thiserror::Error)]
pub enum Error<E> {
    #[error("the deadline passed while waiting for a load")]
    Deadline,
    #[error("the load failed: {0}")]
    Load(E),
    /// A fault that loading would only hide, such as `WRONGTYPE` or a missing module.
    #[error(transparent)]
    Redis(RedisError),
}

pub struct Cache<C = Connection> {
    connect: Box<dyn Fn() -> RedisResult<C> + Send>,
    connection: Option<C>,
    patience: Duration,
}

impl Cache {
    /// A call waits up to `patience` for its turn or for someone else's load.
    /// Its own loader is not interrupted, so give the query a timeout too.
    pub fn new(client: Client, patience: Duration) -> Self {
        // The socket must outlast the longest WAIT.
        let timeout = patience + Duration::from_secs(1);
        Self::with_connector(patience, move || {
            let connection = client.get_connection_with_timeout(patience)?;
            connection.set_read_timeout(Some(timeout))?;
            connection.set_write_timeout(Some(timeout))?;
            Ok(connection)
        })
    }
}

impl<C: ConnectionLike> Cache<C> {
    /// For a cluster or Sentinel. The connection's read timeout must exceed `patience`.
    pub fn with_connector(
        patience: Duration,
        connect: impl Fn() -> RedisResult<C> + Send + 'static,
    ) -> Self {
        Self {
            connect: Box::new(connect),
            connection: None,
            patience,
        }
    }

    /// Returns the cached row, calling `load` only if this caller is the one to fetch it.
    pub fn get_or_load<E>(
        &mut self,
        key: &str,
        load: impl FnOnce() -> Result<Row, E>,
    ) -> Result<Row, Error<E>> {
        let deadline = Instant::now() + self.patience;
        loop {
            let wait = format!("{}ms", time_left(deadline).as_millis());
            let reply = self.query(cmd("CACHE.GETORLOCK").arg(key).arg("WAIT").arg(wait));
            let (status, value, number): Reply = match reply {
                Err(error) if is_outage(&error) => return load_locally(deadline, load),
                reply => reply.map_err(Error::Redis)?,
            };
            match status.as_str() {
                "lock" | "refresh" => {
                    return match self.fill(&[(key, number)], load, |row, _| row.as_ref()) {
                        Err(_) if status == "refresh" => Ok(value),
                        loaded => loaded.map_err(Error::Load),
                    };
                }
                "wait" | "limited" => pause(number, deadline)?,
                // hit and stale carry the value; null, absent and invalid carry none.
                _ => return Ok(value),
            }
        }
    }

    /// Reads up to 10,000 keys (in a cluster, of one slot). `load` gets the keys to fetch in one
    /// query and returns the rows that exist. Keys without a row are left out of the result.
    pub fn get_many_or_load<E>(
        &mut self,
        keys: &[&str],
        mut load: impl FnMut(&[&str]) -> Result<Rows, E>,
    ) -> Result<Rows, Error<E>> {
        let deadline = Instant::now() + self.patience;
        let mut found = Rows::new();
        let mut pending = keys.to_vec();
        while !pending.is_empty() {
            let replies: Vec<Reply> = match self.query(cmd("CACHE.MGETORLOCK").arg(&pending)) {
                Err(error) if is_outage(&error) => {
                    found.extend(load_locally(deadline, || load(&pending))?);
                    break;
                }
                replies => replies.map_err(Error::Redis)?,
            };
            let (mut leases, mut delay) = (Vec::new(), u64::MAX);
            for (key, (status, value, number)) in
                std::mem::take(&mut pending).into_iter().zip(replies)
            {
                found.extend(value.map(|value| (key.to_owned(), value)));
                match status.as_str() {
                    "lock" | "refresh" => leases.push((key, number)),
                    "wait" | "limited" => {
                        pending.push(key);
                        delay = delay.min(number);
                    }
                    _ => {}
                }
            }
            // Load before waiting, or two overlapping batches would wait for each other.
            let leased: Vec<&str> = leases.iter().map(|&(key, _)| key).collect();
            if !leased.is_empty() {
                match self.fill(&leases, || load(&leased), |rows, key| rows.get(key)) {
                    Ok(rows) => {
                        for key in leased {
                            found.remove(key);
                        }
                        found.extend(rows);
                    }
                    Err(_) if leased.iter().all(|&key| found.contains_key(key)) => {}
                    Err(error) => return Err(Error::Load(error)),
                }
            } else if !pending.is_empty() {
                pause(delay, deadline)?;
            }
        }
        Ok(found)
    }

    /// Call this after every committed insert, update or delete. After an error, queue the key and
    /// call again: until then the old value is served, and a new row may be reported absent.
    pub fn invalidate(&mut self, key: &str) -> RedisResult<()> {
        let deadline = Instant::now() + self.patience;
        loop {
            match self.query(cmd("CACHE.INVALIDATE").arg(key)) {
                Err(error) if is_outage(&error) && pause::<()>(50, deadline).is_ok() => {}
                reply => return reply,
            }
        }
    }

    /// For a background job: reloads up to `count` keys of the guard `pattern` whose null marker
    /// is still being read, in case a row arrived unannounced. Returns how many now have a row.
    pub fn recheck_nulls<E>(
        &mut self,
        pattern: &str,
        count: usize,
        mut load: impl FnMut(&str) -> Result<Row, E>,
    ) -> Result<usize, Error<E>> {
        let keys: Vec<String> = self
            .query(cmd("CACHE.NULLS").arg(pattern).arg("COUNT").arg(count))
            .map_err(Error::Redis)?;
        let mut found = 0;
        for key in &keys {
            let (status, _, token): Reply = self
                .query(cmd("CACHE.GETORLOCK").arg(key).arg("FORCE"))
                .map_err(Error::Redis)?;
            if matches!(status.as_str(), "lock" | "refresh") {
                let row = self.fill(&[(key, token)], || load(key), |row, _| row.as_ref());
                found += usize::from(row.map_err(Error::Load)?.is_some());
            }
        }
        Ok(found)
    }

    /// Runs `load` and hands back every token, even if it fails or panics.
    fn fill<T, E>(
        &mut self,
        leases: &[(&str, u64)],
        load: impl FnOnce() -> Result<T, E>,
        value_of: impl for<'a> Fn(&'a T, &str) -> Option<&'a Vec<u8>>,
    ) -> Result<T, E> {
        let outcome = panic::catch_unwind(AssertUnwindSafe(load));
        for &(key, token) in leases {
            let reply: RedisResult<()> = match &outcome {
                Ok(Ok(loaded)) => match value_of(loaded, key) {
                    Some(value) => self.query(cmd("CACHE.SET").arg(key).arg(token).arg(value)),
                    None => self.query(cmd("CACHE.SETNULL").arg(key).arg(token)),
                },
                _ => self.query(
                    cmd("CACHE.UNLOCK")
                        .arg(key)
                        .arg(token)
                        .arg("BACKOFF")
                        .arg(BACKOFF),
                ),
            };
            // Stored or not, the row is good for this caller. Without Redis the leases just lapse.
            if reply.is_err() && self.connection.is_none() {
                break;
            }
        }
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        let reused = self.connection.is_some();
        let mut connection = self.connection.take().map_or_else(&self.connect, Ok)?;
        match command.query(&mut connection) {
            // The server may have closed it while it was idle.
            Err(error) if reused && error.is_connection_dropped() => self.query(command),
            Err(error) if is_outage(&error) && error.code() != Some("OOM") => Err(error),
            reply => {
                self.connection = Some(connection);
                reply
            }
        }
    }
}

/// Redis is unreachable, full, or between primaries.
fn is_outage(error: &RedisError) -> bool {
    const CODES: [&str; 9] = [
        "OOM",
        "LOADING",
        "BUSY",
        "MISCONF",
        "READONLY",
        "NOREPLICAS",
        "MASTERDOWN",
        "CLUSTERDOWN",
        "TRYAGAIN",
    ];
    error.is_io_error()
        || error.kind() == redis::ErrorKind::ClusterConnectionNotFound
        || error.code().is_some_and(|code| CODES.contains(&code))
}

fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

fn pause<E>(milliseconds: u64, deadline: Instant) -> Result<(), Error<E>> {
    let left = time_left(deadline);
    sleep(left.min(Duration::from_millis(milliseconds)));
    if left.is_zero() {
        Err(Error::Deadline)
    } else {
        Ok(())
    }
}

/// Loads under a semaphore, so that losing Redis does not send every request to the database.
fn load_locally<T, E>(
    deadline: Instant,
    load: impl FnOnce() -> Result<T, E>,
) -> Result<T, Error<E>> {
    static FREE: Mutex<usize> = Mutex::new(LOCAL_LOADS);
    static FREED: Condvar = Condvar::new();
    struct Permit;
    impl Drop for Permit {
        fn drop(&mut self) {
            *FREE.lock().unwrap() += 1;
            FREED.notify_one();
        }
    }

    let (mut free, _) = FREED
        .wait_timeout_while(FREE.lock().unwrap(), time_left(deadline), |free| *free == 0)
        .unwrap();
    *free = free.checked_sub(1).ok_or(Error::Deadline)?;
    drop(free);
    let _permit = Permit;
    load().map_err(Error::Load)
}
