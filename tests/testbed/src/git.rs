//! Git, untouched by the settings of whoever runs the tests.

use std::path::Path;
use std::process::Command;

/// Splits `args` at spaces, and returns what git printed.
#[track_caller]
pub fn git(folder: &Path, args: &str) -> String {
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
    let output = command.arg("-C").arg(folder).args(args.split(' ')).output().expect("git runs; install it");
    assert!(output.status.success(), "git {args}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
