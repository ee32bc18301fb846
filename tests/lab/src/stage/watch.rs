//! Every version of every object of a kind, however briefly it lasts.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use kbheal_testbed::{Api, Kind, Object};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::key;

/// Hands over the present objects, and then each change with `true`. It ends only if a change would be missed.
pub(super) async fn watch(api: &Api, kind: Kind, mut see: impl FnMut(&Value, bool)) -> Result<()> {
    let path = api.path(kind, &key("")).trim_end_matches('/').to_owned();
    let present: Value = serde_json::from_str(&api.text(&path).await?)?;
    present.items("/items").iter().for_each(|object| see(object, false));
    let mut version = present.text("/metadata/resourceVersion").to_owned();
    // The API server ends each watch after a while.
    loop {
        let mut kubectl = Command::new("kubectl");
        kubectl.args(["get", "--raw", &format!("{path}?watch=1&allowWatchBookmarks=true&resourceVersion={version}")]);
        let mut kubectl = kubectl.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines = BufReader::new(kubectl.stdout.take().context("no output")?).lines();
        while let Some(line) = lines.next_line().await? {
            let event: Value = serde_json::from_str(&line)?;
            ensure!(event["type"] != "ERROR", "the watch of each {kind:?} broke: {}", event.text("/object/message"));
            version = event.text("/object/metadata/resourceVersion").into();
            if event["type"] != "BOOKMARK" {
                see(&event["object"], true);
            }
        }
        ensure!(kubectl.wait().await?.success(), "the watch of each {kind:?} broke");
    }
}
