//! Runs the servers of one database as processes, each member on a loopback address of its own.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process};

use super::database::Database;
use crate::plane::workdir::Workdir;
use crate::process::{Process, run_to_end};
use crate::{OrFail, Port};

/// The user namespace hides root, whom PostgreSQL and MySQL refuse. The PID namespace ends whatever a server has
/// detached, and the IPC namespace takes its shared memory along.
const CONFINED: [&str; 7] =
    ["--map-user=65534", "--map-group=65534", "--pid", "--fork", "--kill-child", "--mount-proc", "--ipc"];

pub struct Servers {
    pub prefix: PathBuf,
    port: Port,
    dir: Workdir,
}

/// Dropping it is a power cut.
pub struct Server {
    unshare: Process,
}

/// A server outlives a killed `unshare` for a moment, and keeps its port from a successor. So the server is killed
/// first: `unshare` then ends by itself, once the namespace is empty.
impl Drop for Server {
    fn drop(&mut self) {
        let list = format!("/proc/{0}/task/{0}/children", self.unshare.pid());
        while self.unshare.exit_status().is_none()
            && let Ok(children) = std::fs::read_to_string(&list)
        {
            for child in children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)) {
                let _ = kill_process(child, Signal::KILL);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Servers {
    pub fn of(database: Database) -> Self {
        run_to_end(Command::new("unshare").args(CONFINED).arg("true"))
            .context("user namespaces are needed: on Ubuntu, sysctl kernel.apparmor_restrict_unprivileged_userns=0")
            .or_fail();
        Self { prefix: database.prefix(), port: Port::reserve().or_fail(), dir: Workdir::new().or_fail() }
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// Made of the reserved port, so no other test has it, and a member may use any port there.
    pub fn address(&self, member: u8) -> Ipv4Addr {
        let [high, low] = self.port().to_be_bytes();
        Ipv4Addr::new(127, high, low, member + 1)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data(&self, member: u8) -> PathBuf {
        self.dir().join(format!("data-{member}"))
    }

    /// Runs a line of shell in [`Servers::dir`], with the database's programs on PATH. Returns its output or complaint.
    pub fn run(&self, line: &str, arguments: &[&str]) -> Result<String, String> {
        let mut command = Command::new("unshare");
        let output = self.shell(&mut command, line).args(arguments).output().map_err(|error| error.to_string())?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Like [`Servers::run`], in the background and with its output in `<name>.log`.
    pub fn start(&self, name: &str, line: &str) -> Server {
        let log = self.dir().join(format!("{name}.log"));
        Server { unshare: Process::start(self.shell(&mut Process::command("unshare"), line), &log, &log).or_fail() }
    }

    pub fn log(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir().join(format!("{name}.log"))).unwrap_or_default()
    }

    pub fn search_path(&self) -> String {
        format!("{}/bin:/usr/bin:/bin", self.prefix.display())
    }

    fn shell<'a>(&self, unshare: &'a mut Command, line: &str) -> &'a mut Command {
        unshare.args(CONFINED).args(["sh", "-ec", line, "sh"]).current_dir(self.dir());
        unshare.env_clear().env("PATH", self.search_path()).env("HOME", self.dir())
    }
}
