//! Talking to a database through its own command-line client, and the writer that keeps doing so.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kbheal_testbed::secs;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::engine::Engine;

pub type Rows = BTreeSet<u64>;

#[derive(Clone)]
pub struct Client {
    pub engine: Arc<Engine>,
    pub password: String,
}

impl Client {
    pub async fn query(&self, host: &str, statement: &str) -> Result<String> {
        ensure!(!host.is_empty(), "it has no address");
        let mut session = self.open(host)?;
        send(&mut session, statement).await?;
        let output = timeout(secs(30), session.wait_with_output()).await.context("it does not answer")??;
        // redis-cli exits with 0 even if it could not connect.
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success() && complaint.is_empty(), "{}", complaint.lines().last().unwrap_or_default());
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub async fn rows(&self, host: &str) -> Result<Rows> {
        let lines = self.query(host, &self.engine.select).await?;
        lines.lines().map(|line| line.parse().with_context(|| format!("it answers {line:?}"))).collect()
    }

    fn open(&self, host: &str) -> Result<Child> {
        let mut client = Command::new("sh");
        client.args(["-c", &self.engine.client]).env("HOST", host).env("PASSWORD", &self.password);
        Ok(client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?)
    }

    /// Returns at the first row that is not acknowledged. That row may or may not be in the database.
    async fn write_rows(&self, host: &str, next_id: &mut u64, acknowledged: &Mutex<Rows>) -> Result<()> {
        let mut session = self.open(host)?;
        let mut replies = BufReader::new(session.stdout.take().context("no output")?).lines();
        loop {
            let mut rows = acknowledged.lock().await;
            *next_id += 1;
            send(&mut session, &self.engine.insert.replace("{id}", &next_id.to_string())).await?;
            ensure!(timeout(secs(10), replies.next_line()).await??.as_deref() == Some("1"), "the row was refused");
            rows.insert(*next_id);
            drop(rows);
            sleep(Duration::from_millis(50)).await;
        }
    }
}

async fn send(session: &mut Child, statement: &str) -> Result<()> {
    Ok(session.stdin.as_mut().context("no input")?.write_all(format!("{statement}\n").as_bytes()).await?)
}

/// Writes up to twenty rows a second, as an application would, and records each one that is acknowledged.
pub struct Writer {
    acknowledged: Arc<Mutex<Rows>>,
    task: JoinHandle<()>,
}

impl Writer {
    pub fn start(client: Client, host: String) -> Self {
        let acknowledged = Arc::new(Mutex::default());
        let rows = acknowledged.clone();
        let task = tokio::spawn(async move {
            let mut next_id = 0;
            loop {
                let _ = client.write_rows(&host, &mut next_id, &rows).await;
                sleep(secs(1)).await;
            }
        });
        Self { acknowledged, task }
    }

    /// The acknowledged rows. No write is under way for as long as this is held.
    pub async fn pause(&self) -> MutexGuard<'_, Rows> {
        self.acknowledged.lock().await
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.task.abort();
    }
}
