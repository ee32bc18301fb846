//! Clusters, their instances, backups and requests.

use anyhow::Context;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{Bed, objects::PATIENCE};
use crate::api::{kind::split_key, object::now};
use crate::kubeblocks::{engine, keys};
use crate::{ClusterSpec, Kind, NodeSpec, Object, OrFail, Rebuild, Storage, eventually, locked};

/// The label of a machine that is for one cluster alone.
const OWNER: &str = "testbed.kbheal.io/cluster";

impl Bed {
    /// Returns when it is Running and every instance has a role.
    pub async fn create_cluster(&self, spec: ClusterSpec) -> Value {
        self.wait_for_roles(&self.submit_cluster(spec).await.key()).await
    }

    /// Waits until the cluster is Running and every instance has a role.
    pub async fn wait_for_roles(&self, key: &str) -> Value {
        let cluster = self.wait_for_cluster(key, "Running").await;
        for instance in self.instances(key).await {
            self.wait_for(Kind::Pod, &cluster.sibling(&instance), "has a role", |pod| {
                !pod.label(keys::ROLE).is_empty()
            })
            .await;
        }
        cluster
    }

    /// Does not wait.
    pub async fn submit_cluster(&self, spec: ClusterSpec) -> Value {
        let cluster = spec.manifest(self.version());
        if spec.storage == Storage::Static {
            locked(&self.sim().machines).static_disks = true;
        }
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": cluster.namespace()}});
        self.api.apply(&namespace).await.or_fail();
        self.create(Kind::Cluster, cluster).await
    }

    pub async fn wait_for_cluster(&self, cluster: &str, phase: &str) -> Value {
        self.wait_for_phase(Kind::Cluster, cluster, phase).await
    }

    pub async fn stop_cluster(&self, cluster: &str) {
        self.set_stop(cluster, true).await;
        self.wait_for_cluster(cluster, "Stopped").await;
    }

    pub async fn start_cluster(&self, cluster: &str) {
        self.set_stop(cluster, false).await;
        self.wait_for_cluster(cluster, "Running").await;
    }

    /// Running clusters, each with the physical backup `<cluster>-nightly`.
    pub async fn create_backed_up(&self, specs: impl IntoIterator<Item = ClusterSpec>) {
        let mut names = vec![];
        for spec in specs {
            names.push(self.submit_cluster(spec).await.key());
        }
        for name in &names {
            self.wait_for_roles(name).await;
            let backup = format!("{}-nightly", name.rsplit('/').next().unwrap_or(name));
            self.submit_backup(name, &backup, crate::PHYSICAL).await;
        }
        for name in &names {
            self.wait_for_phase(Kind::Backup, &format!("{name}-nightly"), "Completed").await;
        }
    }

    /// As `create_backed_up`, but each cluster has machines of its own: one for each replica, and `<cluster>-spare`.
    pub async fn create_apart(&self, specs: impl IntoIterator<Item = ClusterSpec>) {
        let specs = Vec::from_iter(specs.into_iter().map(|spec| spec.clone().node_selector(OWNER, &spec.name)));
        let machines = specs.iter().flat_map(|spec| (0..spec.replicas).map(move |index| (&spec.name, index)));
        let boot = async |cluster, suffix: String| self.boot_for(cluster, &format!("{cluster}-{suffix}")).await;
        join_all(machines.map(|(cluster, index)| boot(cluster, format!("node-{index}")))).await;
        self.create_backed_up(specs.clone()).await;
        join_all(specs.iter().map(|spec| boot(&spec.name, "spare".into()))).await;
    }

    /// A machine for a cluster of `create_apart`.
    pub async fn boot_for(&self, cluster: &str, node: &str) {
        self.boot(NodeSpec::new(node).label(OWNER, cluster)).await;
    }

    /// Returns the name of a definition with a switchover action, which always fails.
    pub async fn define_switching_engine(&self) -> String {
        self.define(engine::switching(self.version())).await
    }

    /// Returns the name of a definition whose roles vote.
    pub async fn define_voting_engine(&self) -> String {
        self.define(engine::voting(self.version())).await
    }

    pub(super) async fn define(&self, definition: Value) -> String {
        let name = self.create(Kind::ComponentDefinition, definition).await.name().to_owned();
        self.wait_for_phase(Kind::ComponentDefinition, &name, "Available").await;
        name
    }

    /// The names of the cluster's pods, sorted.
    pub async fn instances(&self, cluster: &str) -> Vec<String> {
        let pods = self.parts_of(Kind::Pod, cluster).await;
        pods.iter().filter(|pod| pod.is_instance()).map(|pod| pod.name().into()).collect()
    }

    /// Empty while the pod is not scheduled.
    pub async fn node_of(&self, instance: &str) -> String {
        self.get(Kind::Pod, instance).await.text("/spec/nodeName").into()
    }

    pub async fn role_of(&self, instance: &str) -> String {
        self.get(Kind::Pod, instance).await.label(keys::ROLE).into()
    }

    /// The PersistentVolume behind the instance's `data` claim.
    pub async fn volume_of(&self, instance: &str) -> Value {
        let (namespace, name) = split_key(instance);
        self.volume_behind(&format!("{namespace}/data-{name}")).await
    }

    pub async fn volumes_of(&self, instance: &str) -> Vec<Value> {
        let mut volumes = vec![];
        for claim in self.get(Kind::Pod, instance).await.claims() {
            volumes.push(self.volume_behind(&claim).await);
        }
        volumes
    }

    /// Returns when it is Completed. `method` is [`crate::PHYSICAL`] or [`crate::LOGICAL`].
    pub async fn backup(&self, cluster: &str, name: &str, method: &str) -> Value {
        let key = self.submit_backup(cluster, name, method).await.key();
        self.wait_for_phase(Kind::Backup, &key, "Completed").await
    }

    /// Does not wait.
    pub async fn submit_backup(&self, cluster: &str, name: &str, method: &str) -> Value {
        let policy = self.backup_policy(cluster).await;
        let backup = json!({"metadata": {"name": name, "namespace": policy.namespace()},
                            "spec": {"backupPolicyName": policy.name(), "backupMethod": method}});
        self.create(Kind::Backup, backup).await
    }

    /// A running Continuous backup that has the logs from `start` until now. No archiver's pod runs.
    pub async fn archive_since(&self, cluster: &str, start: &str) -> Value {
        if self.has_real_operator() {
            let policy = self.backup_policy(cluster).await;
            let schedule = json!({"backupMethod": engine::LOG, "enabled": true, "cronExpression": "*/5 * * * *",
                                  "retentionPeriod": format!("{}d", engine::LOG_RETENTION_DAYS)});
            let schedules = json!({
                "apiVersion": policy["apiVersion"], "kind": "BackupSchedule",
                "metadata": {"name": format!("{}-log", policy.name()), "namespace": policy.namespace()},
                "spec": {"backupPolicyName": policy.name(), "schedules": [schedule]},
            });
            self.api.apply(&schedules).await.or_fail();
        } else {
            self.submit_backup(cluster, &format!("{}-log", split_key(cluster).1), engine::LOG).await;
        }
        let archive = eventually(&format!("{cluster} archives its log"), PATIENCE, async || {
            let runs = |it: &Value| it["spec"]["backupMethod"] == engine::LOG && it.phase() == "Running";
            self.parts_of(Kind::Backup, cluster).await.into_iter().find(runs)
        })
        .await;
        self.patch_status(Kind::Backup, &archive.key(), json!({"timeRange": {"start": start, "end": now()}})).await
    }

    async fn backup_policy(&self, cluster: &str) -> Value {
        eventually(&format!("{cluster} has a backup policy"), PATIENCE, async || {
            self.parts_of(Kind::BackupPolicy, cluster).await.into_iter().find(|policy| policy.phase() == "Available")
        })
        .await
    }

    pub async fn request_rebuild(&self, request: Rebuild) -> Value {
        self.create(Kind::OpsRequest, request.0).await
    }

    /// Fails at once if the request ends in another phase.
    pub async fn wait_for_request(&self, request: &str, phase: &str) -> Value {
        let settled = |it: &Value| [phase, "Succeed", "Failed", "Aborted", "Cancelled"].contains(&it.phase());
        let seen = self.wait_for(Kind::OpsRequest, request, &format!("is {phase}"), settled).await;
        assert_eq!(seen.phase(), phase, "OpsRequest {request} has status {}", seen["status"]);
        seen
    }

    async fn volume_behind(&self, claim: &str) -> Value {
        let bound = self.get(Kind::PersistentVolumeClaim, claim).await;
        let name = bound["spec"]["volumeName"].as_str().with_context(|| format!("{claim} is not bound")).or_fail();
        self.get(Kind::PersistentVolume, name).await
    }

    async fn parts_of(&self, kind: Kind, cluster: &str) -> Vec<Value> {
        let belongs = |object: &Value| (object.namespace(), object.label(keys::CLUSTER)) == split_key(cluster);
        self.list(kind).await.into_iter().filter(belongs).collect()
    }

    /// Does not wait.
    pub async fn set_stop(&self, cluster: &str, stop: bool) {
        let mut spec = self.get(Kind::Cluster, cluster).await["spec"].take();
        for (list, inner) in [("componentSpecs", ""), (self.version().shardings_field(), "/template")] {
            let entries = spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            entries.filter_map(|entry| entry.pointer_mut(inner)).for_each(|component| component["stop"] = stop.into());
        }
        self.patch(Kind::Cluster, cluster, json!({"spec": spec})).await;
    }
}
