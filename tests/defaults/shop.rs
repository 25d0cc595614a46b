//! An application that reads through the cache, and the table behind it.

use std::collections::HashSet;

use crate::cache_support::*;
use crate::filter_support::{Filters, ids};

pub struct Shop {
    pub client: Client,
    /// The keys of the rows that exist. Inserting here is SQL that tells the cache nothing.
    pub rows: HashSet<String>,
    pub queries: usize,
    _server: Server,
}

impl Shop {
    /// The README's guard with these further options, and a sealed filter of the ids 1 to 3.
    pub fn open(options: &str) -> Self {
        let mut shop = Self::on(Server::start());
        shop.client
            .guard(&format!("product:* FILTER products TTL 5m {options}"));
        shop.client.sealed("products", &ids(1..4));
        shop
    }

    pub fn on(server: Server) -> Self {
        Self {
            client: server.client(),
            rows: HashSet::new(),
            queries: 0,
            _server: server,
        }
    }

    /// Reads the keys in one pipeline and loads what it is told to. Says which reads got a row.
    pub fn read(&mut self, keys: &[String]) -> Vec<bool> {
        let asks = keys.iter().map(|key| ("CACHE.GETORLOCK", key));
        let (mut found, mut fills) = (Vec::new(), Vec::new());
        for (key, reply) in keys.iter().zip(self.client.pipeline(asks)) {
            let (reply, exists) = (reply.triple(), self.rows.contains(key));
            // One who is told to wait gets what the load finds.
            found.push(reply.value.is_some() || (exists && matches!(reply.status, Lock | Wait)));
            fills.extend(reply.token().map(|token| match exists {
                true => ("CACHE.SET", key, token, "row").into_cmd(),
                false => ("CACHE.SETNULL", key, token).into_cmd(),
            }));
        }
        self.queries += fills.len();
        self.client.pipeline(fills);
        found
    }

    pub fn finds(&mut self, key: &str) -> bool {
        self.read(&[key.into()])[0]
    }
}
