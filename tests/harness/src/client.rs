//! A connection that can send now and read later, so that blocked clients need no threads.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use redis::{Cmd, Parser, RedisResult, ToRedisArgs};

use crate::{Fields, PATIENCE, Reply};

/// Text, split at spaces: `"GET k"`. Or a tuple of such text and further arguments, which are
/// taken whole: `("CACHE.SET k", token, b"a \0 b")`. A slice or `Vec` gives one per element.
pub trait Command {
    fn into_cmd(self) -> Cmd;
}

impl Command for Cmd {
    fn into_cmd(self) -> Cmd {
        self
    }
}

impl Command for &str {
    fn into_cmd(self) -> Cmd {
        let mut cmd = Cmd::new();
        for word in self.split_ascii_whitespace() {
            cmd.arg(word);
        }
        cmd
    }
}

impl Command for &String {
    fn into_cmd(self) -> Cmd {
        self.as_str().into_cmd()
    }
}

impl Command for String {
    fn into_cmd(self) -> Cmd {
        self.as_str().into_cmd()
    }
}

macro_rules! tuple_commands {
    ($(($($index:tt $arg:ident),+))+) => {$(
        impl<Head: Command, $($arg: ToRedisArgs),+> Command for (Head, $($arg),+) {
            fn into_cmd(self) -> Cmd {
                let mut cmd = self.0.into_cmd();
                $(cmd.arg(self.$index);)+
                cmd
            }
        }
    )+};
}

tuple_commands! {
    (1 A)
    (1 A, 2 B)
    (1 A, 2 B, 3 C)
    (1 A, 2 B, 3 C, 4 D)
    (1 A, 2 B, 3 C, 4 D, 5 E)
    (1 A, 2 B, 3 C, 4 D, 5 E, 6 F)
    (1 A, 2 B, 3 C, 4 D, 5 E, 6 F, 7 G)
}

/// Disconnects on drop. An error reply is a [`Reply`] like any other.
pub struct Client {
    stream: TcpStream,
    parser: Parser,
}

impl Client {
    #[track_caller]
    pub fn connect(port: u16) -> Self {
        Self::try_connect(port).expect("the server accepts connections")
    }

    pub fn try_connect(port: u16) -> RedisResult<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let parser = Parser::new();
        Ok(Self { stream, parser })
    }

    #[track_caller]
    pub fn run(&mut self, command: impl Command) -> Reply {
        self.send(command);
        self.recv()
    }

    /// For a server that may go away: a broken connection is an `Err`.
    pub fn try_run(&mut self, command: impl Command) -> RedisResult<Reply> {
        let packed = command.into_cmd().get_packed_command();
        self.stream.write_all(&packed)?;
        self.try_recv()
    }

    /// Sends all the commands in one write, then reads their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: Command>) -> Vec<Reply> {
        let pack = |command| Command::into_cmd(command).get_packed_command();
        let packed: Vec<_> = commands.into_iter().map(pack).collect();
        self.send_bytes(&packed.concat());
        packed.iter().map(|_| self.recv()).collect()
    }

    /// Sends a command without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, command: impl Command) {
        self.send_bytes(&command.into_cmd().get_packed_command());
    }

    #[track_caller]
    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).expect("the server listens");
    }

    /// Waits for the next reply or push message.
    #[track_caller]
    pub fn recv(&mut self) -> Reply {
        self.try_recv().expect("the server replies")
    }

    pub fn try_recv(&mut self) -> RedisResult<Reply> {
        self.parser.parse_value(&self.stream).map(Reply)
    }

    /// The next reply, if it has arrived.
    #[track_caller]
    pub fn poll(&mut self) -> Option<Reply> {
        self.stream.set_nonblocking(true).expect("a live socket");
        let reply = self.try_recv();
        self.stream.set_nonblocking(false).expect("a live socket");
        match reply {
            Err(error) if error.is_timeout() => None,
            reply => Some(reply.expect("the connection stays open")),
        }
    }

    /// Changes how long a reply may take, from [`PATIENCE`].
    pub fn set_patience(&mut self, patience: Duration) {
        let changed = self.stream.set_read_timeout(Some(patience));
        changed.expect("a live socket");
    }

    #[track_caller]
    pub fn info(&mut self, section: &str) -> Fields {
        self.run(("INFO", section)).fields()
    }

    /// The totals of `CACHE.STATS`.
    #[track_caller]
    pub fn stats(&mut self) -> Fields {
        self.run("CACHE.STATS").fields()
    }

    /// Waits until the server counts exactly this many blocked clients.
    #[track_caller]
    pub fn await_blocked(&mut self, clients: usize) {
        crate::eventually(&format!("{clients} clients are blocked"), || {
            self.info("clients").int("blocked_clients") == clients as i64
        });
    }
}
