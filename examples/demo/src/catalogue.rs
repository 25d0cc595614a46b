//! The database: a table in SQLite that counts its queries.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

/// Added to every query, for the network and the disk that an embedded database lacks.
pub const QUERY_TIME: Duration = Duration::from_millis(20);

pub struct Catalogue {
    database: Mutex<Connection>,
    queries: AtomicU64,
}

pub fn description(id: &str) -> Vec<u8> {
    format!("All about {id}").into_bytes()
}

impl Catalogue {
    pub fn new(ids: &[String]) -> Result<Self> {
        let mut database = Connection::open_in_memory()?;
        let batch = database.transaction()?;
        batch.execute(
            "CREATE TABLE products (id TEXT PRIMARY KEY, description BLOB)",
            (),
        )?;
        let mut insert = batch.prepare("INSERT INTO products VALUES (?, ?)")?;
        for id in ids {
            insert.execute((id, description(id)))?;
        }
        drop(insert);
        batch.commit()?;
        Ok(Self {
            database: database.into(),
            queries: 0.into(),
        })
    }

    pub fn select(&self, id: &str) -> Result<Option<Vec<u8>>> {
        self.queries.fetch_add(1, Relaxed);
        std::thread::sleep(QUERY_TIME);
        let database = self.database.lock().expect("no query panics");
        let sql = "SELECT description FROM products WHERE id = ?";
        Ok(database.query_row(sql, [id], |row| row.get(0)).optional()?)
    }

    /// The number of queries since the last call.
    pub fn take_queries(&self) -> u64 {
        self.queries.swap(0, Relaxed)
    }
}
