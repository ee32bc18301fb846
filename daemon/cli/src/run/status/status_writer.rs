//! Keeps the HealingStatus object up to date from the side, so that it never delays healing.

use std::{sync::Arc, time::Duration};

use kbheal_k8s::{
    Api,
    standing::{self, Standing},
};
use kbheal_model::{Key, condition::Condition};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{Overview, Role};

const WRITE_AT_MOST_EVERY: Duration = Duration::from_secs(2);
/// A GitOps tool may have made the object anew, without its status.
const WRITE_AGAIN_AFTER: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_secs(30);

pub async fn announce(api: Api, key: Key, mut overviews: watch::Receiver<Arc<Overview>>) {
    let (mut written, mut has_warned) = (None::<(Standing, Instant)>, false);
    while overviews.changed().await.is_ok() {
        let overview = overviews.borrow_and_update().clone();
        if overview.role != Role::Leader {
            written = None;
            continue;
        }
        let standing = standing_of(&overview, written.as_ref().map_or(&[], |(earlier, _)| &earlier.conditions));
        drop(overview);
        if written.as_ref().is_some_and(|(earlier, at)| *earlier == standing && at.elapsed() < WRITE_AGAIN_AFTER) {
            continue;
        }
        match standing::write(&api, &key, &standing).await {
            Ok(()) => (written, has_warned) = (Some((standing, Instant::now())), false),
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(cause = error.to_string(), "cannot write HealingStatus {key}; healing goes on");
                }
                sleep(RETRY_AFTER).await;
            }
        }
        sleep(WRITE_AT_MOST_EVERY).await;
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
