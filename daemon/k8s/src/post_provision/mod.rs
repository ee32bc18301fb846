//! The reads and writes behind postProvision.

mod job;
pub mod sidecar;

use kbheal_core::{
    model::{DONE_ANNOTATION, Key, Kind, Object},
    post_provision::JobOrder,
    time::Duration,
};
use serde_json::json;

use crate::{Api, Result, api::Selection, catalog::with_query, writes::Writer};

const LARGEST_AGENT_LOG: u64 = 4 << 20;

impl Writer<'_> {
    /// A Component that has changed since it was read is left alone, and read again.
    pub async fn mark(&mut self, component: &Key, resource_version: &str, value: Option<&str>) -> Result<()> {
        let patch = json!({"metadata": {"resourceVersion": resource_version, "annotations": {DONE_ANNOTATION: value}}});
        self.patch(Kind::Component, component, &patch).await
    }

    pub async fn suspend_job(&mut self, job: &Key, uid: &str) -> Result<()> {
        self.patch(Kind::Job, job, &json!({"metadata": {"uid": uid}, "spec": {"suspend": true}})).await
    }

    pub async fn create_job(&mut self, order: &JobOrder) -> Result<()> {
        let path = |kind, key: &Key| self.api.resource(kind).object(key);
        let component = self.api.fetch(&path(Kind::Component, &order.component)).await?;
        let definition = self.api.fetch(&path(Kind::ComponentDefinition, &Key::global(&order.definition))).await?;
        let pod = self.api.fetch(&path(Kind::Pod, &order.component.sibling(&order.template_pod))).await?;
        self.create(Kind::Job, &job::manifest(order, &component, &definition, &pod)).await
    }
}

/// The recent log of a pod's sidecar, or nothing if the kubelet will not give all of it.
pub async fn agent_log(api: &Api, pod: &Key, reaching_back: Duration) -> Option<String> {
    let query = [("container", "kbagent"), ("sinceSeconds", &reaching_back.as_seconds().to_string())];
    let path = with_query(&format!("{}/log", api.resource(Kind::Pod).object(pod)), &query);
    let log = api.read_bytes(&path, LARGEST_AGENT_LOG).await;
    let log =
        log.inspect_err(|error| tracing::warn!(%pod, cause = error.to_string(), "cannot read kb-agent's log")).ok()?;
    ((log.len() as u64) < LARGEST_AGENT_LOG).then(|| String::from_utf8_lossy(&log).into_owned())
}

/// No watch has them, as they carry none of KubeBlocks' labels.
pub async fn job_pods(api: &Api, job: &Key, uid: &str) -> Result<Vec<Object>> {
    let labels = format!("controller-uid={uid}");
    api.list(Kind::Pod, Selection { namespace: &job.namespace, labels: &labels, ..Selection::default() }).await
}
