//! What Linux says of a process, and a little arithmetic.

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;

/// `USER_HZ`, which is the same on every Linux.
const TICK: Duration = Duration::from_millis(10);

/// A number from `/proc/PID/status`, such as `Threads`; sizes are in KiB.
pub fn status(pid: u32, field: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

pub fn resident_mib(pid: u32) -> f64 {
    status(pid, "VmRSS").unwrap_or(f64::NAN) / 1024.0
}

pub fn peak_mib(pid: u32) -> f64 {
    status(pid, "VmHWM").unwrap_or(f64::NAN) / 1024.0
}

pub fn cpu_time(pid: u32) -> anyhow::Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let user_and_system = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
    Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

/// Runs a command to its end. Returns its time, and its peak memory in MiB as last seen, at most 2 ms before that.
pub fn run(command: &mut Command) -> anyhow::Result<(Duration, f64)> {
    let (began, mut peak) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).spawn()?;
    loop {
        peak = peak_mib(child.id()).max(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} failed");
            return Ok((began.elapsed(), peak));
        }
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let began = Instant::now();
    let result = work();
    (began.elapsed(), result)
}

pub fn percentile(samples: &[Duration], percent: usize) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn median(samples: &[Duration]) -> Duration {
    percentile(samples, 50)
}
