//! Kubernetes Events on the Cluster, where `kubectl describe cluster` shows them.

use kbheal_model::{
    Cluster, Key, Kind,
    audit_trail::AuditTrail,
    record::{Event, Record},
    text::shortened,
    time::{Time, timestamp},
};
use serde_json::json;

use crate::{
    Api, Result,
    catalog::{EVENTS, Resource, STATUSES},
    standing,
};

const LONGEST_MESSAGE: usize = 1024;

#[derive(Debug)]
pub struct Notice {
    cluster: Key,
    cluster_uid: String,
    reason: String,
    is_warning: bool,
    message: String,
    time: Time,
}

impl Notice {
    pub fn of_record(trail: &AuditTrail, record: &Record) -> Self {
        Self {
            cluster: Key::new(&trail.about.namespace, &trail.about.cluster),
            cluster_uid: trail.cluster_uid.to_owned(),
            reason: format!("{:?}", record.event),
            is_warning: matches!(
                record.event,
                Event::Detected
                    | Event::Held
                    | Event::HeldTooLong
                    | Event::RebuildAborted
                    | Event::RebuildFailed
                    | Event::AbortFailed
                    | Event::ApprovalVoided
                    | Event::ProofNotTaken
                    | Event::StalePrimary
                    | Event::VolumeKept
                    | Event::VolumeBack
                    | Event::ArchivePinned
                    | Event::RestoreTestFailed
                    | Event::RestoreTestInconclusive
                    | Event::PostProvisionFailed
                    | Event::PostProvisionStalled
                    | Event::PostProvisionUnknown
            ),
            message: format!("{}: {}", trail.holder(), record.message),
            time: record.time,
        }
    }

    pub fn warning(cluster: &Cluster, reason: &str, message: String, time: Time) -> Self {
        let (cluster, cluster_uid) = (cluster.key.clone(), cluster.uid.to_string());
        Self { cluster, cluster_uid, reason: reason.to_owned(), is_warning: true, message, time }
    }

    /// Each is an Event of its own: kube's recorder would merge two holds and keep only the first one's text.
    pub async fn publish(&self, api: &Api) -> Result<()> {
        self.publish_on(api, api.resource(Kind::Cluster), "Cluster").await
    }

    /// For trouble that is kbheal's own, and no Cluster's.
    pub async fn warn_on_status(api: &Api, key: &Key, uid: &str, reason: &str, message: String) -> Result<()> {
        let (cluster, cluster_uid, reason) = (key.clone(), uid.to_owned(), reason.to_owned());
        let notice = Self { cluster, cluster_uid, reason, is_warning: true, message, time: chrono::Utc::now() };
        notice.publish_on(api, STATUSES, standing::KIND).await
    }

    async fn publish_on(&self, api: &Api, resource: Resource, kind: &str) -> Result<()> {
        let event = json!({
            "metadata": {"generateName": format!("{}-kbheal-", self.cluster.name)},
            "involvedObject": {
                "apiVersion": resource.api_version(),
                "kind": kind,
                "namespace": self.cluster.namespace,
                "name": self.cluster.name,
                "uid": self.cluster_uid,
            },
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": shortened(&self.message, LONGEST_MESSAGE),
            "source": {"component": "kbheal"},
            "firstTimestamp": timestamp(self.time),
            "lastTimestamp": timestamp(self.time),
            "count": 1,
        });
        api.create(EVENTS, &self.cluster.namespace, &event).await.map(drop)
    }
}
