//! Follows a task page of the manual, as a person would.

use std::fs;

use kbheal_testbed::fenced_blocks;
use tokio::process::Command;

use super::{Stage, kbheal::STAGED};

impl Stage {
    /// Runs the page's `sh` blocks in one shell, with the scene's `name` in place of the page's `example`.
    pub async fn follow_page(&self, page: &str, example: &str, name: &str) {
        let text = fs::read_to_string(format!("{STAGED}/{page}")).expect("the page is staged");
        let blocks = fenced_blocks(&text).into_iter().filter_map(|(language, code)| (language == "sh").then_some(code));
        let script = blocks.collect::<String>().replace(example, name);

        self.say(&format!("A person follows {page}."));
        let mut shell = Command::new("timeout");
        shell.args(["15m", "sh", "-ec", &format!("exec 2>&1; PATH={STAGED}/root/usr/local/bin:$PATH\n{script}")]);
        let output = shell.output().await.expect("the lab has a shell");
        String::from_utf8_lossy(&output.stdout).lines().for_each(|line| self.say(line));
        assert!(output.status.success(), "a command of {page} failed");
    }
}
