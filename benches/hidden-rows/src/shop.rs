//! A table in SQLite behind a server that has the README's guard and nothing else.

use std::ops::Range;
use std::sync::Mutex;

use anyhow::Result;
use cacheguard_harness::{Client, Command, Server};
use rusqlite::{Connection, OptionalExtension};

/// The ids that the table and the filter start with.
pub const KNOWN: Range<u64> = 1..100_001;

pub struct Shop {
    pub server: Server,
    database: Mutex<Connection>,
}

#[derive(Default)]
pub struct Tally {
    /// Reads that got their row.
    pub found: u64,
    pub queries: u64,
    /// The queries for ids that the filter rejects. The others are its false positives.
    pub checks: u64,
}

impl Shop {
    pub fn open() -> Result<Self> {
        let database = Connection::open_in_memory()?;
        database.execute(
            "CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT)",
            (),
        )?;
        let shop = Self {
            server: Server::start(),
            database: database.into(),
        };
        shop.insert(KNOWN)?;
        let mut client = shop.server.client();
        client
            .run("CACHE.GUARD product:* FILTER products TTL 5m")
            .ok();
        client
            .run(("BF.MADD products", Vec::from_iter(KNOWN)))
            .array();
        client.run("BF.SEAL products").ok();
        Ok(shop)
    }

    /// Tells the cache nothing.
    pub fn insert(&self, ids: Range<u64>) -> Result<()> {
        let database = self.database.lock().expect("no query panics");
        for id in ids {
            database.execute("INSERT INTO products VALUES (?, 'tea')", [id])?;
        }
        Ok(())
    }

    fn select(&self, id: u64) -> Result<Option<String>> {
        let database = self.database.lock().expect("no query panics");
        let sql = "SELECT name FROM products WHERE id = ?";
        Ok(database.query_row(sql, [id], |row| row.get(0)).optional()?)
    }

    /// Reads the ids in one pipeline, and loads what it is told to.
    pub fn read(&self, client: &mut Client, ids: &[u64], tally: &mut Tally) -> Result<()> {
        let key = |id| format!("product:{id}");
        let asks = ids
            .iter()
            .map(|&id| ("CACHE.GETORLOCK", key(id), "WAIT", "1s"));
        let mut fills = Vec::new();
        for (&id, reply) in ids.iter().zip(client.pipeline(asks)) {
            let reply = reply.triple();
            let Some(token) = reply.token() else {
                tally.found += u64::from(reply.value.is_some());
                continue;
            };
            let row = self.select(id)?;
            tally.queries += 1;
            tally.checks += u64::from(rejects(client, id));
            tally.found += u64::from(row.is_some());
            fills.push(match row {
                Some(name) => ("CACHE.SET", key(id), token, name).into_cmd(),
                None => ("CACHE.SETNULL", key(id), token).into_cmd(),
            });
        }
        client.pipeline(fills);
        Ok(())
    }
}

pub fn rejects(client: &mut Client, id: u64) -> bool {
    client.run(("BF.EXISTS products", id)).int() == 0
}
