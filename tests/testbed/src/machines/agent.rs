//! The real kb-agent, for pods whose postProvision action the real operator will call.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::Object;
use crate::process::Process;

pub(crate) struct Launcher {
    pub program: PathBuf,
    pub dir: PathBuf,
}

impl Launcher {
    pub fn start(&self, pod: &Value, address: &str) -> Result<Option<Process>> {
        let Some(container) = pod.items("/spec/containers").iter().find(|it| it["name"] == "kbagent") else {
            return Ok(None);
        };
        let actions = container.items("/env").iter().find(|variable| variable["name"] == "KB_AGENT_ACTION");
        let Some(actions) = actions.map(|it| it.text("/value")).filter(|it| it.contains("postProvision")) else {
            return Ok(None);
        };
        let mut command = Process::command(&self.program);
        command.args(["--address", address]).args(container.items("/args").iter().map(|arg| arg.text("")));
        // No probes are passed on: roles come from the simulated failover.
        command.current_dir(&self.dir).env_clear().envs([
            ("PATH", "/usr/bin:/bin"),
            ("KB_AGENT_ACTION", actions),
            ("KB_AGENT_NAMESPACE", pod.namespace()),
            ("KB_AGENT_POD_NAME", pod.name()),
            ("KB_AGENT_POD_UID", pod.uid()),
        ]);
        let log = self.dir.join("kbagent.log");
        Process::start(&mut command, &log, &log).map(Some)
    }
}
