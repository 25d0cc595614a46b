//! The load generator: one thread that keeps a few connections busy and checks every reply.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::ops::Range;
use std::time::{Duration, Instant};

use cacheguard_harness::{PATIENCE, Server};

use crate::wire::{Wire, skip_reply};

pub const CONNECTIONS: u64 = 8;

/// A stream of operations, each of which follows from its number.
pub trait Traffic {
    /// The keys or ids in one operation. Costs are reported for one of these.
    fn items(&self) -> u64 {
        1
    }

    fn request(&self, operation: u64, wire: &mut Wire);

    /// `None` for a wrong reply. An operation that takes a second command writes it to `next`.
    fn reply(&self, operation: u64, reply: &[u8], next: &mut Wire) -> Option<()>;
}

struct Connection {
    stream: TcpStream,
    wire: Wire,
    operations: Range<u64>,
    /// How many second commands are in flight. Each must reply 1.
    finishing: usize,
    started: Instant,
}

/// Runs `operations`, `depth` at a time on each connection, and returns how long each batch took.
pub fn drive(
    server: &Server,
    traffic: &dyn Traffic,
    operations: Range<u64>,
    depth: u64,
) -> Vec<Duration> {
    let mut connections: VecDeque<_> = (0..CONNECTIONS).map(|_| Connection::open(server)).collect();
    let mut buffer = vec![0; 1 << 16];
    let mut latencies = Vec::new();
    let mut next = operations.start;
    while let Some(mut connection) = connections.pop_front() {
        if !connection.operations.is_empty() {
            connection.receive(traffic, &mut buffer);
            if connection.finishing == 0 {
                latencies.push(connection.started.elapsed());
            }
        }
        if connection.finishing == 0 {
            if next == operations.end {
                continue;
            }
            connection.operations = next..operations.end.min(next + depth);
            next = connection.operations.end;
            for operation in connection.operations.clone() {
                traffic.request(operation, &mut connection.wire);
            }
            connection.started = Instant::now();
        }
        connection
            .stream
            .write_all(&connection.wire.0)
            .expect("the server listens");
        connection.wire.0.clear();
        connections.push_back(connection);
    }
    latencies
}

impl Connection {
    fn open(server: &Server) -> Self {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port()))
            .expect("the server accepts connections");
        stream
            .set_nodelay(true)
            .and_then(|()| stream.set_read_timeout(Some(PATIENCE)))
            .expect("a live socket");
        Self {
            stream,
            wire: Wire::default(),
            operations: 0..0,
            finishing: 0,
            started: Instant::now(),
        }
    }

    fn receive(&mut self, traffic: &dyn Traffic, buffer: &mut Vec<u8>) {
        let mut unread = 0..0;
        let finishing = std::mem::take(&mut self.finishing);
        let replies = if finishing > 0 { finishing } else { usize::MAX };
        for operation in self.operations.clone().take(replies) {
            let reply = loop {
                if let Some(rest) = skip_reply(&buffer[unread.clone()]) {
                    let start = std::mem::replace(&mut unread.start, unread.end - rest.len());
                    break &buffer[start..unread.start];
                }
                if unread.start > 0 {
                    buffer.copy_within(unread.clone(), 0);
                    unread = 0..unread.len();
                }
                if unread.end == buffer.len() {
                    buffer.resize(2 * buffer.len(), 0);
                }
                let count = self
                    .stream
                    .read(&mut buffer[unread.end..])
                    .expect("the server replies");
                assert!(count > 0, "the server hung up");
                unread.end += count;
            };
            let written = self.wire.0.len();
            let right = match finishing {
                0 => traffic.reply(operation, reply, &mut self.wire).is_some(),
                _ => reply == b":1\r\n",
            };
            self.finishing += usize::from(self.wire.0.len() > written);
            assert!(
                right,
                "a wrong reply: {}",
                reply[..reply.len().min(200)].escape_ascii()
            );
        }
    }
}
