//! Servers pinned to one core, with the load generator on another.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cacheguard_harness::{Client, Options, Server, redisbloom_path};
use cacheguard_workload::percentile;
use rustix::process::Pid;

/// How thoroughly to measure.
#[derive(Clone, Copy)]
pub struct Effort {
    pub rounds: usize,
    pub quick: bool,
}

impl Effort {
    /// Without pipelining the kernel's share is most of the cost, and there is no target.
    pub fn unpipelined_rounds(self) -> usize {
        self.rounds.min(3)
    }

    /// The medians of measurements that take seconds each, and so get fewer rounds.
    pub fn slow_medians<const N: usize>(
        self,
        mut measure: impl FnMut() -> [Duration; N],
    ) -> [Duration; N] {
        let rounds: Vec<_> = (0..if self.quick { 1 } else { 3 })
            .map(|_| measure())
            .collect();
        std::array::from_fn(|index| median(rounds.iter().map(|round| round[index])))
    }
}

pub fn median<T: Copy + Default + PartialOrd>(samples: impl Iterator<Item = T>) -> T {
    percentile(&mut samples.collect::<Vec<_>>(), 0.5)
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// The server's core. The first call moves this thread, and all that it starts, to another.
/// `None` where that cannot be done.
pub fn server_core() -> Option<usize> {
    static CORE: OnceLock<Option<usize>> = OnceLock::new();
    *CORE.get_or_init(|| {
        let [first, .., last] = affinity::cores()[..] else {
            return None;
        };
        affinity::pin(None, last);
        Some(first)
    })
}

#[cfg(target_os = "linux")]
mod affinity {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

    pub fn cores() -> Vec<usize> {
        let allowed = sched_getaffinity(None).expect("our own affinity is readable");
        (0..CpuSet::MAX_CPU)
            .filter(|&core| allowed.is_set(core))
            .collect()
    }

    pub fn pin(process: Option<Pid>, core: usize) {
        let mut set = CpuSet::new();
        set.set(core);
        sched_setaffinity(process, &set).expect("the core is allowed");
    }
}

#[cfg(not(target_os = "linux"))]
mod affinity {
    pub fn cores() -> Vec<usize> {
        Vec::new()
    }

    pub fn pin(_: Option<rustix::process::Pid>, _: usize) {}
}

pub fn pid(server: &Server) -> Pid {
    Pid::from_raw(server.pid() as i32).expect("a process id is positive")
}

pub fn pin(server: &Server) {
    if let Some(core) = server_core() {
        affinity::pin(Some(pid(server)), core);
    }
}

/// What a server has loaded.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Ours,
    /// The build that `CACHEGUARD_EARLIER` names.
    Earlier,
    /// No module at all.
    Plain,
    RedisBloom,
}

impl Side {
    pub fn is_available(self) -> bool {
        // A build of RedisBloom loads only into servers of about its own age.
        static LOADS: OnceLock<bool> = OnceLock::new();
        let loads = || redisbloom_path().is_some() && self.options().try_start().is_ok();
        match self {
            Self::Ours | Self::Plain => true,
            Self::Earlier => earlier_path().is_some(),
            Self::RedisBloom => *LOADS.get_or_init(loads),
        }
    }

    /// `DEBUG` stays off: allowing it for local clients slows every module on some servers.
    pub fn options(self) -> Options {
        let options = Server::with()
            .without_debug()
            .config("client-output-buffer-limit replica 0 0 0")
            // The generator holds more leases at once than the default allows. Loads are still counted.
            .module_args("guard * MAXLOADS 1000000");
        match self {
            Self::Ours => options,
            Self::Earlier => options.module(earlier_path().expect("the side is available")),
            Self::Plain => options.without_module(),
            Self::RedisBloom => options.without_module().redisbloom_before(),
        }
    }

    pub fn start(self) -> Rc<Server> {
        let server = self.options().start();
        pin(&server);
        server.into()
    }
}

fn earlier_path() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os("CACHEGUARD_EARLIER")?).ok()
}

/// User and system time of all the server's threads so far.
pub fn cpu_time(admin: &mut Client) -> Duration {
    let info = admin.info("cpu");
    Duration::from_secs_f64(info.float("used_cpu_user") + info.float("used_cpu_sys"))
}
