//! The simulation's view of the API server: fed by watches, and by its own writes so that it never repeats one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use http::{Method, Request};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::object::{already_has, merged};
use super::{Api, JSON};
use crate::{Kind, Object, locked};

pub(crate) type Shared = Arc<Value>;

/// A deleted object leaves its revision behind, so that a late reply cannot bring it back.
struct Entry {
    revision: u64,
    object: Option<Shared>,
}

pub(crate) struct Cache {
    pub api: Api,
    pub changed: Notify,
    kinds: Mutex<HashMap<Kind, BTreeMap<String, Entry>>>,
}

fn revision_of(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap_or_default()
}

impl Cache {
    pub fn watching(api: Api, kinds: &[Kind]) -> Arc<Self> {
        let cache = Arc::new(Self { api, changed: Notify::new(), kinds: Mutex::default() });
        for &kind in kinds {
            let watcher = cache.clone();
            cache.api.background.spawn(async move {
                loop {
                    // A watch fails whenever the API server restarts; listing again is the cure for everything.
                    let _ = watcher.list_and_watch(kind).await;
                    tokio::time::sleep(Duration::from_millis(300)).await;
                }
            });
        }
        cache
    }

    pub fn all(&self, kind: Kind) -> Vec<Shared> {
        let kinds = locked(&self.kinds);
        kinds.get(&kind).into_iter().flat_map(BTreeMap::values).filter_map(|entry| entry.object.clone()).collect()
    }

    pub fn get(&self, kind: Kind, key: &str) -> Option<Shared> {
        locked(&self.kinds).get(&kind)?.get(key)?.object.clone()
    }

    /// The object of that name, created if there is none. Null fields are left out.
    pub async fn ensure(&self, kind: Kind, object: Value) -> Result<Shared> {
        match self.get(kind, &object.key()) {
            Some(existing) => Ok(existing),
            None => Ok(self.store(kind, self.api.create(kind, merged(Value::Null, object)).await?)),
        }
    }

    pub async fn patch(&self, kind: Kind, object: &Shared, mut patch: Value) -> Result<Shared> {
        if already_has(object, &patch) {
            return Ok(object.clone());
        }
        patch["metadata"]["uid"] = object.uid().into();
        Ok(self.store(kind, self.api.patch(kind, &object.key(), patch).await?))
    }

    pub async fn set_status(&self, kind: Kind, object: &Shared, status: Value) -> Result<Shared> {
        if already_has(&object["status"], &status) {
            return Ok(object.clone());
        }
        let patch = json!({"metadata": {"uid": object.uid()}, "status": status});
        Ok(self.store(kind, self.api.patch_status(kind, &object.key(), patch).await?))
    }

    /// Returns what is left of the object, if finalizers or a grace period keep it.
    pub async fn delete(&self, kind: Kind, object: &Value, options: Value) -> Result<Option<Shared>> {
        let options = merged(json!({"preconditions": {"uid": object.uid()}}), options);
        self.api.delete(kind, &object.key(), options).await?;
        let left = self.refresh(kind, &object.key()).await?;
        Ok(left.filter(|left| left.uid() == object.uid()))
    }

    /// Deletes without waiting for anyone.
    pub async fn purge(&self, kind: Kind, object: &Value) -> Result<()> {
        if let Some(left) = self.delete(kind, object, json!({"gracePeriodSeconds": 0})).await? {
            let release = json!({"metadata": {"uid": left.uid(), "finalizers": null}});
            super::unless_missing(self.api.patch(kind, &left.key(), release).await)?;
            self.refresh(kind, &left.key()).await?;
        }
        Ok(())
    }

    pub async fn refresh(&self, kind: Kind, key: &str) -> Result<Option<Shared>> {
        let known = self.get(kind, key);
        let live = self.api.get(kind, key).await?;
        if let (None, Some(known)) = (&live, known) {
            self.record(kind, key.into(), revision_of(&known) + 1, None);
        }
        Ok(live.map(|object| self.store(kind, object)))
    }

    fn store(&self, kind: Kind, object: Value) -> Shared {
        let object = Arc::new(object);
        self.record(kind, object.key(), revision_of(&object), Some(object.clone()));
        object
    }

    fn record(&self, kind: Kind, key: String, revision: u64, object: Option<Shared>) {
        let mut kinds = locked(&self.kinds);
        let entry = kinds.entry(kind).or_default().entry(key).or_insert(Entry { revision: 0, object: None });
        if revision > entry.revision {
            *entry = Entry { revision, object };
            self.changed.notify_one();
        }
    }

    async fn list_and_watch(&self, kind: Kind) -> Result<()> {
        let path = self.api.collection(kind, None);
        let list = self.api.call(Method::GET, &path, JSON, None).await?;
        let revision = revision_of(&list);
        let listed: HashSet<_> = list.items("/items").iter().map(Object::key).collect();
        for gone in self.all(kind).iter().filter(|known| !listed.contains(&known.key())) {
            self.record(kind, gone.key(), revision, None);
        }
        for object in list.items("/items") {
            self.store(kind, object.clone());
        }
        let watch = Request::get(format!("{path}?watch=1&resourceVersion={revision}")).body(Full::default())?;
        let mut body = self.api.send(watch).await?.into_body();
        let mut unread = Vec::new();
        while let Some(frame) = body.frame().await {
            unread.extend_from_slice(&frame?.into_data().unwrap_or_default());
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                let mut event: Value = serde_json::from_slice(unread.drain(..=end).as_slice())?;
                let object = event["object"].take();
                ensure!(!object.name().is_empty(), "the watch ended with {object}");
                let (key, revision) = (object.key(), revision_of(&object));
                self.record(kind, key, revision, (event["type"] != "DELETED").then(|| Arc::new(object)));
            }
        }
        Ok(())
    }
}
