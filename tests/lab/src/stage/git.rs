//! A git server on the router, from which the chart's sidecar fetches the policies.

use std::{fs, path::Path, process::Stdio};

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::command::{command, remove, run};

const SERVED: &str = "/mnt/run/git";
const CHECKOUT: &str = "/mnt/run/git/checkout";

/// Serves a repository with these policy files, and returns the chart's `policies` for it.
pub(super) fn serve(files: &Map<String, Value>) -> Result<Value> {
    ensure!(Path::new("/mnt/run/operator/git-sync").exists(), "start the lab with --git-sync; see docs/design/lab.md");
    remove(SERVED)?;
    run(&format!("git init --bare --initial-branch main {SERVED}/platform.git"))?;
    run(&format!("git clone {SERVED}/platform.git {CHECKOUT}"))?;
    fs::create_dir(format!("{CHECKOUT}/policies"))?;
    for (name, text) in files {
        fs::write(format!("{CHECKOUT}/policies/{name}"), text.as_str().unwrap_or_default())?;
    }
    push("node-gone.yaml", |text| text.replace("Enforce", "Observe"))?;
    // It ends with the lab. The server of an earlier play keeps the port, and serves the same folder.
    let mut server = command(&format!("git daemon --detach --export-all --listen=10.99.0.1 --base-path={SERVED}"));
    server.stderr(Stdio::null()).status()?;
    Ok(json!({"git": {"repo": "git://10.99.0.1/platform.git", "period": "5s", "image": "lab.invalid/git-sync:lab"}}))
}

/// Changes a policy file, and returns the hash of the commit.
pub fn push(file: &str, change: impl Fn(&str) -> String) -> Result<String> {
    let path = format!("{CHECKOUT}/policies/{file}");
    fs::write(&path, change(&fs::read_to_string(&path)?))?;
    let git = |args: &str| run(&format!("git -C {CHECKOUT} -c user.name=lab -c user.email=lab@lab.invalid {args}"));
    git("add --all")?;
    git(&format!("commit --message {file}"))?;
    git("push origin HEAD:main")?;
    git("rev-parse HEAD")
}
