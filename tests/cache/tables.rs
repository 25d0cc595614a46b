//! The module's own tables cannot be evicted, so they must not crowd out the keyspace.

use crate::support::*;

fn start_small(guards: &[&str]) -> (Server, Client) {
    let options = Server::with().config("maxmemory 12mb\nmaxmemory-policy allkeys-lru");
    start_with(options, guards)
}

fn batch(round: usize) -> Vec<String> {
    (0..500).map(|id| format!("k:{round}:{id}")).collect()
}

#[test]
fn the_cooldowns_of_many_keys_neither_fill_the_server_nor_stop_other_loads() {
    let (_server, mut client) = start_small(&["k:* COOLDOWN 1h"]);
    for keys in (0..70).map(batch) {
        let replies = client.run(("CACHE.MGETORLOCK", &keys)).triples();
        let fills = keys.iter().zip(replies);
        client.pipeline(fills.map(|(key, reply)| ("CACHE.SET", key, reply.lock(), "v")));
    }
    client.run("SET plain v").ok();
    assert!(client.run("DBSIZE").int() > 10_000);
}

#[test]
fn tokens_that_never_come_back_do_not_fill_the_server() {
    let (server, mut client) = start_small(&[]);
    for keys in (0..70).map(batch) {
        server.client().run(("CACHE.MGETORLOCK", &keys)).triples();
    }
    client.run("SET plain v").ok();
    assert_eq!(client.info("stats").int("evicted_keys"), 0);
}
