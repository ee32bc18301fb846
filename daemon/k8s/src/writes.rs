//! The writes of a rebuild. Each names its object by UID, can be repeated, and leaves its result in the snapshot.

use http::Method;
use kbheal_core::{
    model::{Key, Kind, KubeBlocks, Name, RETAIN},
    snapshot::Snapshot,
};
use serde_json::{Value, json};

use crate::{
    Api, Result,
    catalog::{RESTORES, with_query},
    decode::{self, KEPT_BY_ANNOTATION, ORIGINAL_POLICY_ANNOTATION},
    error::Tolerate,
    live,
};

pub struct Writer<'a> {
    pub api: &'a Api,
    pub snapshot: &'a mut Snapshot,
}

impl Writer<'_> {
    /// An object that is already there under this name is the one that an earlier try created.
    pub async fn create(&mut self, kind: Kind, manifest: &Value) -> Result<()> {
        let name = |field: &str| manifest["metadata"][field].as_str().unwrap_or_default();
        let key = Key::new(name("namespace"), name("name"));
        let path = self.api.resource(kind).collection(&key.namespace);
        let answer = self.api.call(Method::POST, &path, Some(manifest)).await.tolerate(409)?;
        self.take_in(kind, &key, answer).await
    }

    pub async fn keep_volume(&mut self, volume: &str, uid: &str, incident: &str, original_policy: &str) -> Result<()> {
        self.set_reclaim_policy(volume, uid, RETAIN, Some(incident), Some(original_policy)).await
    }

    pub async fn return_volume(&mut self, volume: &str, uid: &str, policy: &str) -> Result<()> {
        self.set_reclaim_policy(volume, uid, policy, None, None).await
    }

    pub async fn expire_request(&mut self, request: &Key, uid: &str) -> Result<()> {
        self.patch(Kind::OpsRequest, request, &json!({"metadata": {"uid": uid}, "spec": {"timeoutSeconds": 1}})).await
    }

    pub async fn delete_request(&mut self, request: &Key, uid: &str, strip_finalizers: bool) -> Result<()> {
        self.delete(Kind::OpsRequest, request, uid).await?;
        if strip_finalizers && self.snapshot.object(Kind::OpsRequest, request).is_some() {
            self.patch(Kind::OpsRequest, request, &json!({"metadata": {"uid": uid, "finalizers": null}})).await?;
            self.take_in(Kind::OpsRequest, request, None).await?;
        }
        Ok(())
    }

    /// The Restores go first: the claims are the only sign that there is something to discard.
    pub async fn discard_restore(&mut self, request: &Key, claims: &[(Name, Name)], stop_restores: bool) -> Result<()> {
        if stop_restores {
            let prefix = match self.api.version {
                KubeBlocks::V0_9 => "ops.kubeblocks.io",
                newer => newer.operations_group(),
            };
            let selector = format!("{prefix}/ops-name={}", request.name);
            let path = with_query(&RESTORES.collection(&request.namespace), &[("labelSelector", &selector)]);
            self.api.call(Method::DELETE, &path, None).await?;
        }
        for (name, uid) in claims {
            self.delete(Kind::PersistentVolumeClaim, &request.sibling(name), uid).await?;
        }
        Ok(())
    }

    pub async fn delete(&mut self, kind: Kind, key: &Key, uid: &str) -> Result<()> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        self.api
            .call(Method::DELETE, &self.api.resource(kind).object(key), Some(&options))
            .await
            .tolerate(404)
            .tolerate(409)?;
        self.take_in(kind, key, None).await
    }

    pub(crate) async fn patch(&mut self, kind: Kind, key: &Key, patch: &Value) -> Result<()> {
        let answer = self.api.call(Method::PATCH, &self.api.resource(kind).object(key), Some(patch)).await;
        self.take_in(kind, key, answer.tolerate(404).tolerate(409)?.flatten()).await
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
            None => live::reread(self.api, self.snapshot, vec![(kind, key.clone())]).await?,
        }
        Ok(())
    }
}
