//! Keeps the HealingStatus object up to date from the side, so that it never delays healing.

use std::{sync::Arc, time::Duration};

use kbheal_k8s::{
    Api,
    events::Notice,
    standing::{self, Standing},
};
use kbheal_model::{Key, condition::Condition};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Overview, Role};

const WRITE_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// The watch can miss that the object was deleted.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub async fn announce(api: Api, key: Key, helm_release: Option<String>, mut overviews: watch::Receiver<Arc<Overview>>) {
    let (mut written, mut has_warned) = (None::<(Standing, Instant)>, false);
    let (mut versions, mut own_version) = (versions_of(api.clone(), key.clone()), None);
    while overviews.changed().await.is_ok() {
        let overview = overviews.borrow_and_update().clone();
        if overview.role != Role::Leader {
            written = None;
            continue;
        }
        let standing = standing_of(&overview, written.as_ref().map_or(&[], |(earlier, _)| &earlier.conditions));
        drop(overview);
        let is_written = |(earlier, at): &(Standing, Instant)| *earlier == standing && at.elapsed() < LOOK_AGAIN_AFTER;
        let is_edited = versions.has_changed().unwrap_or(false) && *versions.borrow_and_update() != own_version;
        if !is_edited && written.as_ref().is_some_and(is_written) {
            continue;
        }
        match standing::write(&api, &key, &standing, helm_release.as_deref()).await {
            Ok(metadata) => {
                let cause = &standing.alerts_unknown;
                if !cause.is_empty() && written.is_none_or(|(earlier, _)| earlier.alerts_unknown != *cause) {
                    warn_of_unknown_alerts(&api, &key, &metadata.uid.unwrap_or_default(), cause).await;
                }
                (written, has_warned) = (Some((standing, Instant::now())), false);
                own_version = metadata.resource_version;
            }
            Err(error) => {
                versions.mark_changed();
                // A conflict only means that a GitOps tool has written at the same moment.
                if error.code() != Some(409) {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!(cause = error.to_string(), "cannot write HealingStatus {key}; healing goes on");
                    }
                    sleep(RETRY_AFTER).await;
                }
            }
        }
        sleep(WRITE_AT_MOST_EVERY).await;
    }
}

/// A GitOps tool changes the spec, or makes the object anew, and then waits for the status to follow.
fn versions_of(api: Api, key: Key) -> watch::Receiver<Option<String>> {
    let (sender, versions) = watch::channel(None);
    tokio::spawn(async move {
        let report = |new: Option<String>| _ = sender.send_if_modified(|old| std::mem::replace(old, new) != *old);
        while !sender.is_closed() {
            let has_failed = standing::follow(&api, &key, report).await.is_err();
            sleep(if has_failed { RETRY_AFTER } else { WRITE_AT_MOST_EVERY }).await;
        }
    });
    versions
}

async fn warn_of_unknown_alerts(api: &Api, key: &Key, uid: &str, cause: &str) {
    let message =
        format!("Policies that read alerts start nothing, because Prometheus does not say which fire: {cause}.");
    if let Err(error) = Notice::warn_on_status(api, key, uid, "AlertsUnknown", message).await {
        tracing::warn!(cause = error.to_string(), "cannot publish an Event");
    }
}

fn standing_of(overview: &Overview, earlier: &[Condition]) -> Standing {
    let (status, reason, message) = match &overview.rejection {
        Some(cause) => {
            ("False", "PolicyRejected", format!("The files are rejected, and the last good set is in force: {cause}"))
        }
        None => ("True", "PolicyLoaded", "The files are in force.".to_owned()),
    };
    Standing {
        conditions: vec![Condition::following(earlier, "Ready", status, reason, &message, overview.at)],
        revision: overview.policies.revision.clone().unwrap_or_default(),
        policy_hash: overview.policies.hash.clone(),
        files_hash: overview.files_hash.clone(),
        observed_generation: 0,
        alerts_unknown: overview.missing_alerts.clone().unwrap_or_default(),
        rejected_revision: overview.rejected_revision.clone().unwrap_or_default(),
        observe_only: overview.observes_only,
        outage: overview.outage.clone().unwrap_or_default(),
        done_about: overview
            .causes
            .iter()
            .filter_map(|group| Some((group.cause.to_string(), group.done_about?)))
            .collect(),
    }
}
