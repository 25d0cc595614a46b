//! A port that is ours alone, and a child process that cannot outlive us.

use std::net::{Ipv4Addr, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

/// A TCP port number that no other harness will pick, even while its server is down:
/// each holds the UDP port of the same number.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        // Below the ephemeral range, where an outgoing connection could take it.
        let mut numbers = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).take(1000);
        let claim = |number| {
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim })
        };
        numbers.find_map(claim).expect("a loopback port is free")
    }
}

/// Killed on drop. If we die first, the watchdog's input closes and it cleans up instead.
pub struct Process {
    child: Child,
    watchdog: Child,
}

impl Process {
    pub fn spawn(command: &mut Command, scratch: &Path) -> Self {
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| {
                let program = command.get_program();
                panic!("cannot run {program:?}: {error}; is it installed?")
            });
        let watchdog = Command::new("sh")
            .args(["-c", r#"read -r _; kill -9 "$1"; rm -rf "$2""#, "watchdog"])
            .arg(child.id().to_string())
            .arg(scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("sh runs");
        Self { child, watchdog }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child is ours")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for process in [&mut self.watchdog, &mut self.child] {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
