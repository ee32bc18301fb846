//! The program under test.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::process::Signal;

use crate::process::{Process, tail};
use crate::{OrFail, Outcome, eventually, secs};

/// Killed when dropped. Output is appended to the same two files across restarts.
pub struct Daemon {
    command: DaemonCommand,
    process: Process,
}

/// From `Bed::daemon`.
pub struct DaemonCommand {
    binary: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl DaemonCommand {
    pub(crate) fn new(binary: &Path, kubeconfig: &Path, output: &Path) -> Self {
        let (stdout, stderr) = (output.with_extension("stdout"), output.with_extension("stderr"));
        Self { binary: binary.into(), args: vec![], env: vec![], stdout, stderr }.kubeconfig(kubeconfig)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// In place of the admin's.
    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    pub fn start(self) -> Daemon {
        Daemon { process: self.spawn(), command: self }
    }

    fn spawn(&self) -> Process {
        let mut command = Process::command(&self.binary);
        // The test machine's own proxy or cluster must not draw traffic away from loopback.
        for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "KUBERNETES_SERVICE_HOST"] {
            command.env_remove(name);
        }
        command.args(&self.args).envs(self.env.iter().cloned());
        Process::start(&mut command, &self.stdout, &self.stderr).or_fail()
    }
}

impl Daemon {
    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn stdout(&self) -> String {
        std::fs::read_to_string(&self.command.stdout).unwrap_or_default()
    }

    pub fn stderr(&self) -> String {
        std::fs::read_to_string(&self.command.stderr).unwrap_or_default()
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.exit_status()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually("the daemon exits", secs(120), async || self.exit_status()).await
    }

    /// Waits until it exits.
    pub async fn outcome(&mut self) -> Outcome {
        Outcome { code: self.wait().await.code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait().await
    }

    pub async fn kill(&mut self) -> ExitStatus {
        self.signal(Signal::KILL);
        self.wait().await
    }

    /// Kills it first if it still runs.
    pub async fn restart(&mut self) {
        self.kill().await;
        self.process = self.command.spawn();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for log in [&self.command.stdout, &self.command.stderr] {
                eprintln!("--- the end of {}\n{}", log.display(), tail(log));
            }
        }
    }
}
