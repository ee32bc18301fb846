//! Gives the cluster an engine's images and its addon.

use std::fs;

use anyhow::Result;
use kbheal_testbed::{Api, Kind, Object, eventually, secs};

use super::images;
use crate::{command::run, engine::Engine};

/// Only the machines that get their disks afterwards have the images, and those of the system.
pub async fn install(api: &Api, engine: &Engine) -> Result<()> {
    images::load_engine(engine)?;
    let chart = &engine.addon.chart;
    let folder = format!("/mnt/run/charts/{chart}");
    if run(&format!("helm status {chart} --namespace kb-system")).is_err() {
        fs::write("/mnt/run/addon.json", engine.addon.values.to_string())?;
        // The etcd addon has a null, which the API server refuses in an apply.
        let options = "--server-side=false --disable-openapi-validation --no-hooks -f /mnt/run/addon.json";
        run(&format!("helm install {chart} {folder} --namespace kb-system {options}"))?;
    }
    let are_available = async || {
        let definitions = api.list(Kind::ComponentDefinition).await?;
        let waiting = definitions.iter().find(|it| it.phase() != "Available");
        waiting.map_or(Ok(()), |it| Err(anyhow::anyhow!("{}: {}", it.name(), it.text("/status/message"))))
    };
    eventually("the addon's definitions are available", secs(120), are_available).await;
    Ok(())
}
