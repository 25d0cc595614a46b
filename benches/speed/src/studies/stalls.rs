//! How long the heaviest commands keep everyone else waiting.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use cacheguard_harness::{Client, Command, Server};
use cacheguard_workload::{Table, duration};

use super::waiting::Queue;
use crate::rig::{Effort, Side, timed};
use crate::traffic::cache::add_guards;
use crate::traffic::filter::{FILTER, lines, nearly_full, scandump};

const MOST_TEXT: usize = 128 << 20;

pub fn run(effort: Effort) -> Table {
    let server = nearly_full(Side::Ours, 100_000_000);
    let mut table = Table::new(&["command", "longest `PING` meanwhile"]);
    let mut row = |name: &str, measure: &mut dyn FnMut(&mut Client) -> Duration| {
        let [stall] = effort.slow_medians(|| {
            let mut admin = server.client();
            admin.run("DEL scratch").int();
            [measure(&mut admin)]
        });
        table.row(&[&name, &duration(stall)]);
    };

    let mut queue = Queue::new(&server, 3000);
    row("`CACHE.SET` with 3,000 waiters", &mut |_| {
        let token = queue.block();
        let stall = stall_of(&server, ("CACHE.SET hot", token, "tea"));
        queue
            .waiters
            .iter_mut()
            .for_each(|waiter| drop(waiter.recv()));
        stall
    });
    drop(queue);
    row("`CACHE.MGETORLOCK`, 10,000 cold keys", &mut |_| {
        let keys: Vec<_> = (0..10_000).map(|_| fastrand::u64(..)).collect();
        stall_of(&server, ("CACHE.MGETORLOCK", keys))
    });
    add_guards(&mut server.client());
    for command in [
        "CACHE.GUARD product:* TTL 1m",
        "CACHE.GUARDS",
        "INFO cacheguard",
    ] {
        row(&format!("`{command}`, 1,000 guards"), &mut |_| {
            stall_of(&server, command)
        });
    }

    row("`BF.RESERVE` for 100 million", &mut |_| {
        stall_of(&server, "BF.RESERVE scratch 0.01 100000000")
    });
    for (name, text) in [
        ("1 million ids", lines(0..1_000_000)),
        (
            "the limit: 128 MiB, 12 million ids",
            lines(0..MOST_TEXT as u64 / 11),
        ),
        (
            "the limit: 128 MiB of one-byte lines",
            b"1\n".repeat(MOST_TEXT / 2),
        ),
    ] {
        row(&format!("`BF.ADDLINES`, {name}"), &mut |_| {
            stall_of(&server, ("BF.ADDLINES scratch", &text))
        });
    }
    row("`BF.SCANDUMP`, filter of 100 million", &mut |admin| {
        stall_during(&server, || drop(scandump(admin)))
    });
    row("`BF.STATE`, the same", &mut |_| {
        stall_of(&server, ("BF.STATE", FILTER))
    });
    row("`COPY`, the same", &mut |_| {
        stall_of(&server, ("COPY", FILTER, "scratch"))
    });
    row("`DUMP`, the same", &mut |_| {
        stall_of(&server, ("DUMP", FILTER))
    });
    for command in ["BF.REBUILD", "DEL"] {
        row(&format!("`{command}`, the same"), &mut |admin| {
            admin.run(("COPY", FILTER, "scratch")).int();
            stall_of(&server, (command, "scratch"))
        });
    }
    table
}

pub fn stall_of(server: &Server, command: impl Command) -> Duration {
    let (mut client, packed) = (server.client(), command.into_cmd().get_packed_command());
    stall_during(server, || {
        client.send_bytes(&packed);
        let reply = client.recv();
        assert!(!reply.is_error(), "{reply:?}");
    })
}

/// Unlike the slow log, this sees the work that a command leaves for after its reply.
fn stall_during(server: &Server, work: impl FnOnce()) -> Duration {
    let (mut bystander, done) = (server.client(), AtomicBool::new(false));
    let mut ping = || timed(|| assert_eq!(bystander.run("PING").text(), "PONG"));
    let ready = std::sync::Barrier::new(2);
    std::thread::scope(|scope| {
        let pinger = scope.spawn(|| {
            ping();
            ready.wait();
            let mut longest = ping();
            while !done.load(Relaxed) {
                longest = longest.max(ping());
            }
            longest.max(ping())
        });
        ready.wait();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Relaxed);
        outcome.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
        pinger.join().expect("the server answers")
    })
}
