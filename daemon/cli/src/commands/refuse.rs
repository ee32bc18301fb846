//! `kbheal abort` and `kbheal reject`

use std::time::Duration;

use anyhow::{Context, bail};
use chrono::Utc;
use clap::Args;
use kbheal_k8s::{Api, crd, own, rights};
use kbheal_model::{
    Key,
    incident::{Incident, Refusal},
};
use serde_json::json;

use super::incidents;
use crate::{
    args::{ClusterArgs, reason},
    output::Format,
};

/// A request that hangs is deleted after half a minute.
const SECONDS_TO_STOP: usize = 90;

#[derive(Args)]
pub struct RefuseArgs {
    /// The incident or its instance, as `kbheal status` names them
    incident: String,
    /// Why, for the audit log and for whoever looks next
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, value_parser = reason)]
    reason: String,
}

pub async fn abort(args: &RefuseArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    let (api, incident) = refuse(args, cluster, true).await?;
    let request = incident.active_attempt().map(|attempt| attempt.ops_request.clone()).unwrap_or_default();
    wait_for_the_end(&api, &incident.key, &request).await?;
    tell(&incident, "aborted, and its volumes are as they were", format)
}

pub async fn reject(args: &RefuseArgs, cluster: &ClusterArgs, format: Format) -> anyhow::Result<()> {
    tell(&refuse(args, cluster, false).await?.1, "rejected", format)
}

async fn refuse(args: &RefuseArgs, cluster: &ClusterArgs, expects_a_rebuild: bool) -> anyhow::Result<(Api, Incident)> {
    let api = cluster.connect().await?;
    crd::require_up_to_date(&api).await?;
    let by = rights::user_name(&api).await?;
    let key = incidents::named(&api, cluster, &args.incident).await?.1.key;
    let refused = |incident: Option<Incident>| {
        let Some(mut incident) = incident else { return Ok(None) };
        let obstacle =
            incident.obstacle_to_refusal().or(match (incident.active_attempt().is_some(), expects_a_rebuild) {
                (true, false) => Some("its rebuild is under way. To stop it, use `kbheal abort`"),
                (false, true) => Some("no rebuild is under way. To decline the one that may come, use `kbheal reject`"),
                _ => None,
            });
        if let Some(obstacle) = obstacle {
            bail!(
                "incident {} cannot be {}: {obstacle}",
                incident.key,
                if expects_a_rebuild { "aborted" } else { "rejected" }
            );
        }
        incident.refuse(Refusal { by: by.clone(), at: Utc::now(), reason: args.reason.clone() });
        Ok(Some(incident))
    };
    let incident = own::update(&api, &key, refused).await?.context("the incident has been deleted")?;
    Ok((api, incident))
}

/// The operator may get to the volumes first, so only the attempt's end tells.
async fn wait_for_the_end(api: &Api, key: &Key, request: &str) -> anyhow::Result<()> {
    for _ in 0..SECONDS_TO_STOP {
        let incident = own::get::<Incident>(api, key).await?.context("the incident has been deleted")?;
        match incident.attempt_named(request) {
            Some(attempt) if attempt.swapped => {
                bail!("it was too late: the operator has replaced the volumes. The old ones are kept")
            }
            Some(attempt) if attempt.is_active() => tokio::time::sleep(Duration::from_secs(1)).await,
            _ => return Ok(()),
        }
    }
    bail!("the abort is asked for, but the rebuild has not stopped within {SECONDS_TO_STOP} s. See `kbheal status`")
}

fn tell(incident: &Incident, what: &str, format: Format) -> anyhow::Result<()> {
    let result =
        json!({"namespace": incident.key.namespace, "incident": incident.key.name, "refusal": incident.spec.refusal});
    format.print(&result, || {
        let sequel = match incident.status.motive.and(incident.spec.request.as_ref()) {
            Some(_) => "The rebuild that was asked for is dropped".to_owned(),
            None => {
                format!("It stays quiet until someone runs `{}`, or a graver trouble comes", incident.approve_command())
            }
        };
        vec![format!("{}: {what}. {sequel}.", incident.key)]
    })
}
