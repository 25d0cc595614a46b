//! How soon blocked clients hear of a fill, or get the lease.

use std::time::Duration;

use cacheguard_harness::{Client, Server, Status};
use cacheguard_workload::{Table, duration, grouped, percentile};

use super::verdict;
use crate::rig::{Effort, Side, timed};

const LONE_SAMPLES: usize = 1000;
const CROWDS: [usize; 2] = [300, 3000];
const ALLOWANCE: Duration = Duration::from_millis(1);

/// A key that is being loaded, with clients blocked on it in this order.
pub struct Queue {
    pub loader: Client,
    pub waiters: Vec<Client>,
}

impl Queue {
    pub fn new(server: &Server, waiters: usize) -> Self {
        Self {
            loader: server.client(),
            waiters: (0..waiters).map(|_| server.client()).collect(),
        }
    }

    /// Returns the loader's token.
    pub fn block(&mut self) -> i64 {
        self.loader.run("DEL hot").int();
        let token = self
            .loader
            .run("CACHE.GETORLOCK hot LEASE 1m")
            .triple()
            .lock();
        for (index, waiter) in self.waiters.iter_mut().enumerate() {
            waiter.send("CACHE.GETORLOCK hot WAIT 1m");
            self.loader.await_blocked(index + 1);
        }
        token
    }

    /// From sending the fill to the last waiter's reply.
    fn fill(&mut self) -> Duration {
        let token = self.block();
        let time = timed(|| {
            self.loader.send(("CACHE.SET hot", token, "tea"));
            for waiter in &mut self.waiters {
                waiter.recv().triple().has(Status::Hit, "tea");
            }
        });
        assert_eq!(self.loader.recv().int(), 1);
        time
    }

    /// Every load fails, until each waiter has had the lease.
    fn hand_down(&mut self) -> Duration {
        let token = self.block();
        timed(|| {
            assert_eq!(self.loader.run(("CACHE.UNLOCK hot", token)).int(), 1);
            for waiter in &mut self.waiters {
                let token = waiter.recv().triple().lock();
                assert_eq!(waiter.run(("CACHE.UNLOCK hot", token)).int(), 1);
            }
        })
    }
}

pub fn run(effort: Effort) -> Table {
    let server = Side::Ours.start();
    let mut table = Table::new(&["from, to", "waiters", "time", "remark"]);

    let mut lone = Queue::new(&server, 1);
    let (mut pings, mut wakes): (Vec<_>, Vec<_>) = (0..LONE_SAMPLES)
        .map(|_| {
            (
                timed(|| assert_eq!(lone.loader.run("PING").text(), "PONG")),
                lone.fill(),
            )
        })
        .unzip();
    for (name, share) in [("p50", 0.5), ("p99", 0.99)] {
        let (ping, wake) = (percentile(&mut pings, share), percentile(&mut wakes, share));
        let verdict = verdict(wake < ping + ALLOWANCE);
        let remark = format!(
            "a round trip takes {}; within 1 ms of it: {verdict}",
            duration(ping)
        );
        table.row(&[
            &format!("fill, reply ({name})"),
            &1,
            &duration(wake),
            &remark,
        ]);
    }

    let times = CROWDS.map(|waiters| {
        let mut queue = Queue::new(&server, waiters);
        effort.slow_medians(|| [queue.fill(), queue.hand_down()])
    });
    for (index, name) in ["fill, last reply", "first unlock, last waiter's unlock"]
        .into_iter()
        .enumerate()
    {
        for (waiters, times) in CROWDS.into_iter().zip(times) {
            let each = format!("{} a waiter", duration(times[index] / waiters as u32));
            table.row(&[
                &name,
                &grouped(waiters as u64),
                &duration(times[index]),
                &each,
            ]);
        }
    }
    table
}
