//! Ports for programs that must be told one in advance.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Result, bail};

/// Below the range from which the kernel hands out ports, so only another bed could take it, and the lock stops that.
pub struct Port {
    pub number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        // Not in TMPDIR: runs that differ in it still share the ports.
        let locks = Path::new("/tmp").join(format!("kbheal-ports-{}", rustix::process::getuid().as_raw()));
        fs::create_dir_all(&locks)?;
        for number in 21000..23000 {
            let lock = File::create(locks.join(number.to_string()))?;
            if lock.try_lock().is_ok() && TcpListener::bind(("127.0.0.1", number)).is_ok() {
                return Ok(Self { number, _lock: lock });
            }
        }
        bail!("no free port between 21000 and 23000: stop some testbeds")
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.number)
    }
}
