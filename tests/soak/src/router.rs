//! A client that finds the node which will take a write: after a failover, and in a cluster.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use cacheguard_harness::{Client, Command, Reply, eventually_some};
use redis::{Cmd, RedisResult};

/// Far beyond any `WAIT` that the traffic asks for, and any pause of a failover.
const HUNG: Duration = Duration::from_secs(15);
const TRY_ANOTHER: [&str; 6] = [
    "READONLY",
    "UNBLOCKED",
    "LOADING",
    "TRYAGAIN",
    "CLUSTERDOWN",
    "UNCONFIRMED",
];

struct Link {
    client: Client,
    run_id: String,
}

pub struct Router {
    ports: Vec<u16>,
    current: u16,
    links: HashMap<u16, Link>,
}

impl Router {
    pub fn new(ports: &[u16]) -> Self {
        Self {
            ports: ports.into(),
            current: ports[0],
            links: HashMap::new(),
        }
    }

    /// Repeats a command until a node takes it. Any other error, `OOM` too, is a panic.
    #[track_caller]
    pub fn run(&mut self, command: impl Command) -> Reply {
        let command = command.into_cmd();
        eventually_some("a node takes the command", || self.attempt(&command))
    }

    fn attempt(&mut self, command: &Cmd) -> Option<Reply> {
        let mut reply = self.run_here(command.clone());
        for _ in 0..self.ports.len() {
            let Some(error) = reply.as_ref().filter(|it| it.is_error()).map(Reply::error) else {
                break;
            };
            let code = error.split(' ').next().unwrap_or_default();
            if TRY_ANOTHER.contains(&code) {
                break;
            }
            let port = error.rsplit(':').next().and_then(|port| port.parse().ok());
            let port = port.filter(|port| self.ports.contains(port));
            self.current = match (code, port) {
                ("MOVED" | "ASK", Some(port)) => port,
                _ => panic!("{} got {error}", shown(command)),
            };
            if code == "ASK" {
                self.run_here("ASKING");
            }
            reply = self.run_here(command.clone());
        }
        let reply = reply.filter(|reply| !reply.is_error());
        if reply.is_none() {
            let next = self
                .ports
                .iter()
                .cycle()
                .skip_while(|&&port| port != self.current);
            self.current = next.copied().nth(1).expect("the cycle has no end");
        }
        reply
    }

    /// One attempt, on the connection that took the last command. `None` if that is broken.
    pub fn run_here(&mut self, command: impl Command) -> Option<Reply> {
        let command = command.into_cmd();
        let reply = self
            .link()
            .and_then(|link| link.client.try_run(command.clone()));
        if let Err(error) = &reply {
            assert!(
                !error.is_timeout(),
                "a wait did not end: {}",
                shown(&command)
            );
            self.links.remove(&self.current);
        }
        reply.ok()
    }

    fn link(&mut self) -> RedisResult<&mut Link> {
        Ok(match self.links.entry(self.current) {
            Entry::Occupied(link) => link.into_mut(),
            Entry::Vacant(vacant) => {
                let mut client = Client::try_connect(self.current)?;
                client.set_patience(HUNG);
                let run_id = client.try_run("INFO server")?.fields().text("run_id");
                vacant.insert(Link { client, run_id })
            }
        })
    }

    /// The run of the server that took the last command.
    pub fn run_id(&self) -> &str {
        &self.links[&self.current].run_id
    }

    /// Closes every connection.
    pub fn hang_up(&mut self) {
        self.links.clear();
    }

    /// Gives a command a moment to be answered, then hangs up whether it was or not.
    pub fn walk_away_from(&mut self, command: impl Command) {
        if let Ok(link) = self.link() {
            link.client.set_patience(Duration::from_millis(1));
            let _ = link.client.try_run(command);
        }
        self.hang_up();
    }
}

fn shown(command: &Cmd) -> String {
    let packed = command.get_packed_command();
    packed[..packed.len().min(200)].escape_ascii().to_string()
}
