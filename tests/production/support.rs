//! The vocabulary that the tests share.

use std::collections::BTreeSet;

pub use cacheguard_harness::Status::*;
pub use cacheguard_harness::{
    Client, Cluster, Command, Options, Reply, Server, Triple, eventually, eventually_some,
};
pub use cacheguard_needs::needs;
pub use cacheguard_soak::{Contents, Plan, Traffic, await_drained, await_same_contents};

/// No lease lapses unless the test asks for that.
pub fn patient() -> Options {
    Server::with().module_args("guard * LEASE 1h TTL 1h NULLTTL 1h")
}

/// A new client, blocked on `key` for an hour.
#[track_caller]
pub fn waiter(server: &Server, key: &str) -> Client {
    let (mut client, mut observer) = (server.client(), server.client());
    let blocked = observer.info("clients").int("blocked_clients") as usize;
    client.send(("CACHE.GETORLOCK", key, "WAIT", "1h"));
    observer.await_blocked(blocked + 1);
    client
}

/// A wait that was cut short says "ask again", or gives the server's reason for going elsewhere.
#[track_caller]
pub fn assert_sent_away(waiter: &mut Client) {
    let reply = waiter.recv();
    if reply.is_error() {
        assert!(matches!(&*code(&reply), "UNBLOCKED" | "MOVED"), "{reply:?}");
    } else {
        reply.triple().is(Wait);
    }
}

/// The first word of an error.
#[track_caller]
pub fn code(reply: &Reply) -> String {
    reply.error().split(' ').next().unwrap().into()
}

pub fn names(reply: &Reply) -> BTreeSet<String> {
    reply.array().iter().map(Reply::text).collect()
}

pub trait Operator {
    fn call(&mut self, command: impl Command) -> Reply;

    /// Asserts that none of these is an error.
    #[track_caller]
    fn all(&mut self, commands: &[&str]) {
        for command in commands {
            let reply = self.call(*command);
            assert!(!reply.is_error(), "{command}: {reply:?}");
        }
    }

    /// `CACHE.GETORLOCK` with these arguments.
    #[track_caller]
    fn ask(&mut self, args: &str) -> Triple {
        self.call(format!("CACHE.GETORLOCK {args}")).triple()
    }

    #[track_caller]
    fn fill(&mut self, key: &str, token: i64, value: &str) -> bool {
        self.call(("CACHE.SET", key, token, value)).parse()
    }

    #[track_caller]
    fn seal_with(&mut self, filter: &str, ids: &str) {
        self.all(&[
            &format!("BF.MADD {filter} {ids}"),
            &format!("BF.SEAL {filter}"),
        ]);
    }

    #[track_caller]
    fn filter_state(&mut self, filter: &str) -> String {
        self.call(("BF.STATE", filter)).fields().text("state")
    }

    #[track_caller]
    fn patterns(&mut self) -> Vec<String> {
        self.call("CACHE.GUARDS").fields().0.into_keys().collect()
    }

    /// One number from `INFO`.
    #[track_caller]
    fn gauge(&mut self, name: &str) -> i64 {
        self.call("INFO").fields().int(name)
    }

    /// Whether the server has this command, or `command|subcommand`.
    fn knows(&mut self, command: &str) -> bool {
        !self.call(("COMMAND INFO", command)).array()[0].is_nil()
    }

    #[track_caller]
    fn await_rewrite(&mut self) {
        eventually("the AOF is rewritten", || {
            self.gauge("aof_rewrite_scheduled") + self.gauge("aof_rewrite_in_progress") == 0
        });
        let persistence = self.call("INFO persistence").fields();
        assert_eq!(persistence.text("aof_last_bgrewrite_status"), "ok");
    }

    #[track_caller]
    fn rewrite_aof(&mut self) {
        self.all(&["BGREWRITEAOF"]);
        self.await_rewrite();
    }
}

impl Operator for Client {
    #[track_caller]
    fn call(&mut self, command: impl Command) -> Reply {
        self.run(command)
    }
}

/// The header and the chunks of `BF.SCANDUMP`; none if the key is no filter.
pub fn scan_dump(client: &mut Client, filter: &str) -> Vec<(i64, Vec<u8>)> {
    let (mut iterator, mut chunks) = (0, Vec::new());
    loop {
        let reply = client.run(("BF.SCANDUMP", filter, iterator));
        if reply.is_error() || reply.array()[0].int() == 0 {
            return chunks;
        }
        iterator = reply.array()[0].int();
        chunks.push((iterator, reply.array()[1].bytes().into()));
    }
}

pub fn is_redis_7_0(client: &mut Client) -> bool {
    client
        .info("server")
        .text("redis_version")
        .starts_with("7.0.")
}
