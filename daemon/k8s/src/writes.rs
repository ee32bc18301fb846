//! Carries out writes. Each names its object by UID, can be repeated, and leaves its result in the snapshot.

use kbheal_model::{
    CLUSTER_LABEL, DONE_ANNOTATION, Key, Kind, RETAIN, Text,
    effect::{JobOrder, Write},
    snapshot::Snapshot,
    time::{Time, timestamp},
};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use serde_json::{Value, json};

use crate::{
    Api, Result,
    catalog::{RESTORES, STATEFUL_SETS},
    decode::{
        self, KEPT_BY_ANNOTATION, ORIGINAL_POLICY_ANNOTATION, PINNED_ANNOTATION, SEEN_ON_ANNOTATION, STOPPED_ANNOTATION,
    },
    error::Tolerate,
    fence::Fence,
    job, live, trial,
};

pub struct Writer<'a> {
    pub api: &'a Api,
    pub snapshot: &'a mut Snapshot,
}

impl Writer<'_> {
    pub async fn write(&mut self, write: &Write) -> Result<()> {
        match write {
            Write::KeepVolume { volume, uid, incident, original_policy } => {
                self.set_reclaim_policy(volume, uid, RETAIN, Some(incident), Some(original_policy)).await
            }
            Write::ReturnVolume { volume, uid, policy } => {
                self.set_reclaim_policy(volume, uid, policy, None, None).await
            }
            Write::NoteMachine { volume, uid, machine } => {
                let patch = json!({"metadata": {"uid": uid, "annotations": {SEEN_ON_ANNOTATION: machine}}});
                self.patch(Kind::PersistentVolume, &Key::global(volume), &patch).await
            }
            // The operator would set the expiration again, so it is told to keep away first, and to come back last.
            Write::PinBackup { backup, uid } => {
                self.annotate_backup(backup, uid, json!({PINNED_ANNOTATION: "true"})).await?;
                self.set_expiration(backup, uid, None).await
            }
            Write::StopArchivers { backup, uid, archivers } => self.stop_archivers(backup, uid, archivers).await,
            Write::UnpinBackup { backup, uid, expires } => {
                self.set_expiration(backup, uid, *expires).await?;
                self.annotate_backup(backup, uid, json!({PINNED_ANNOTATION: null, STOPPED_ANNOTATION: null})).await
            }
            Write::CreateBackup(manifest) => self.create(Kind::Backup, manifest).await,
            Write::CreateTrial(order) => {
                let source = self.api.fetch(self.api.resource(Kind::Component), &order.source).await?;
                self.create(Kind::Cluster, &trial::manifest(order, &source)).await
            }
            Write::BackUpTrial { manifest, like } => self.back_up_trial(manifest, like).await,
            Write::DeleteTrial { cluster, uid, claims } => {
                if let Some(uid) = uid {
                    self.delete(Kind::Cluster, cluster, uid).await?;
                }
                self.discard_restore(cluster, claims, Some(CLUSTER_LABEL)).await
            }
            Write::CreateRequest(manifest) => self.create(Kind::OpsRequest, manifest).await,
            Write::ExpireRequest { request, uid } => {
                self.patch(Kind::OpsRequest, request, &json!({"metadata": {"uid": uid}, "spec": {"timeoutSeconds": 1}}))
                    .await
            }
            Write::DeleteRequest { request, uid, strip_finalizers } => {
                self.delete_request(request, uid, *strip_finalizers).await
            }
            Write::DiscardRestore { request, claims, stop_restores } => {
                let label = stop_restores.then(|| self.api.version.capabilities().request_label);
                self.discard_restore(request, claims, label).await
            }
            // A Component that has changed since it was read is left alone, and read again.
            Write::Mark { component, resource_version, value } => {
                let metadata = json!({"resourceVersion": resource_version, "annotations": {DONE_ANNOTATION: value}});
                self.patch(Kind::Component, component, &json!({"metadata": metadata})).await
            }
            Write::StartFence(directive) => Fence::of(self.api, directive).start().await,
            Write::RenewNodeLease(directive) => Fence::of(self.api, directive).hold_lease().await.map(drop),
            Write::EndFence(directive) => Fence::of(self.api, directive).end().await,
            // No watch follows these pods, so they stay out of the snapshot.
            Write::CreatePlaceholder(manifest) => {
                let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or_default();
                self.api.create(self.api.resource(Kind::Pod), namespace, manifest).await.tolerate(409).map(drop)
            }
            Write::DeletePlaceholder { pod, uid } => {
                self.api.delete(self.api.resource(Kind::Pod), pod, uid).await.tolerate(404).tolerate(409).map(drop)
            }
            Write::CreateJob(order) => self.create_job(order).await,
            Write::SuspendJob { job, uid } => {
                self.patch(Kind::Job, job, &json!({"metadata": {"uid": uid}, "spec": {"suspend": true}})).await
            }
            Write::DeleteJob { job, uid } => self.delete(Kind::Job, job, uid).await,
        }
    }

    /// An object that is already there under this name is the one that an earlier try created.
    async fn create(&mut self, kind: Kind, manifest: &Value) -> Result<()> {
        let name = |field: &str| manifest["metadata"][field].as_str().unwrap_or_default();
        let key = Key::new(name("namespace"), name("name"));
        let answer = self.api.create(self.api.resource(kind), &key.namespace, manifest).await.tolerate(409)?;
        self.take_in(kind, &key, answer).await
    }

    async fn delete_request(&mut self, request: &Key, uid: &str, strip_finalizers: bool) -> Result<()> {
        self.delete(Kind::OpsRequest, request, uid).await?;
        if strip_finalizers && self.snapshot.object(Kind::OpsRequest, request).is_some() {
            self.patch(Kind::OpsRequest, request, &json!({"metadata": {"uid": uid, "finalizers": null}})).await?;
            self.take_in(Kind::OpsRequest, request, None).await?;
        }
        Ok(())
    }

    /// The recovered rows must be no less secret, and no less safe, than the backups that they came from.
    async fn back_up_trial(&mut self, manifest: &Value, like: &Key) -> Result<()> {
        let model: Value = self.api.fetch(self.api.resource(Kind::Backup), like).await?;
        let status = &model["status"];
        let spec = json!({"backupRepoName": status["backupRepoName"], "encryptionConfig": status["encryptionConfig"]});
        let policy = like.sibling(manifest["spec"]["backupPolicyName"].as_str().unwrap_or_default());
        self.api.patch(self.api.resource(Kind::BackupPolicy), &policy, &Patch::Merge(&json!({"spec": spec}))).await?;
        self.create(Kind::Backup, manifest).await
    }

    /// The Restores whose `label` names the owner go first: the claims are the only sign that there is something to discard.
    async fn discard_restore(&mut self, request: &Key, claims: &[(Text, Text)], label: Option<&str>) -> Result<()> {
        if let Some(label) = label {
            let selector = format!("{label}={}", request.name);
            let its_own = ListParams::default().labels(&selector);
            self.api
                .call(RESTORES.within(&request.namespace).delete_collection(&DeleteParams::default(), &its_own))
                .await?;
        }
        for (name, uid) in claims {
            self.delete(Kind::PersistentVolumeClaim, &request.sibling(name), uid).await?;
        }
        Ok(())
    }

    pub async fn delete(&mut self, kind: Kind, key: &Key, uid: &str) -> Result<()> {
        self.api.delete(self.api.resource(kind), key, uid).await.tolerate(404).tolerate(409)?;
        self.take_in(kind, key, None).await
    }

    async fn patch(&mut self, kind: Kind, key: &Key, patch: &Value) -> Result<()> {
        let answer = self.api.patch(self.api.resource(kind), key, &Patch::Merge(patch)).await;
        self.take_in(kind, key, answer.tolerate(404).tolerate(409)?.flatten()).await
    }

    async fn annotate_backup(&mut self, backup: &Key, uid: &str, annotations: Value) -> Result<()> {
        self.patch(Kind::Backup, backup, &json!({"metadata": {"uid": uid, "annotations": annotations}})).await
    }

    async fn stop_archivers(&mut self, backup: &Key, uid: &str, archivers: &[Text]) -> Result<()> {
        let (sets, to_zero) = (STATEFUL_SETS.within(&backup.namespace), Patch::Merge(json!({"spec": {"replicas": 0}})));
        for name in archivers {
            self.api
                .call(sets.patch_subresource("scale", name, &PatchParams::default(), &to_zero))
                .await
                .tolerate(404)?;
        }
        self.annotate_backup(backup, uid, json!({STOPPED_ANNOTATION: "true"})).await
    }

    async fn set_expiration(&mut self, backup: &Key, uid: &str, expires: Option<Time>) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"uid": uid}, "status": {"expiration": expires.map(timestamp)}}));
        let backups = self.api.resource(Kind::Backup).within(&backup.namespace);
        let request = backups.patch_subresource("status", &backup.name, &PatchParams::default(), &patch);
        let answer = self.api.call(request).await.tolerate(404).tolerate(409)?.flatten();
        self.take_in(Kind::Backup, backup, answer).await
    }

    async fn create_job(&mut self, order: &JobOrder) -> Result<()> {
        let fetch = async |kind, key: &Key| self.api.fetch(self.api.resource(kind), key).await;
        let component = fetch(Kind::Component, &order.component).await?;
        let definition = fetch(Kind::ComponentDefinition, &Key::global(&order.definition)).await?;
        let pod = fetch(Kind::Pod, &order.component.sibling(&order.template_pod)).await?;
        self.create(Kind::Job, &job::manifest(order, &component, &definition, &pod)).await
    }

    async fn set_reclaim_policy(
        &mut self,
        volume: &str,
        uid: &str,
        policy: &str,
        incident: Option<&str>,
        original_policy: Option<&str>,
    ) -> Result<()> {
        let annotations = json!({KEPT_BY_ANNOTATION: incident, ORIGINAL_POLICY_ANNOTATION: original_policy});
        let patch = json!({"metadata": {"uid": uid, "annotations": annotations}, "spec": {"persistentVolumeReclaimPolicy": policy}});
        self.patch(Kind::PersistentVolume, &Key::global(volume), &patch).await
    }

    /// With no answer to go by, reads the object.
    async fn take_in(&mut self, kind: Kind, key: &Key, answer: Option<String>) -> Result<()> {
        match answer {
            Some(text) => drop(self.snapshot.apply(decode::object(kind, &text)?)),
            None => live::reread(self.api, self.snapshot, kind, key).await?,
        }
        Ok(())
    }
}
