//! Applying objects of any kind, as `kubectl apply --server-side` does.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http::Method;
use serde_json::Value;

use super::kind::{group_path, split_key};
use super::{Api, JSON, unless_missing};
use crate::Object;

impl Api {
    pub async fn apply_yaml(&self, text: &str) -> Result<()> {
        let documents: Vec<Value> = serde_saphyr::from_str_multiple(text)?;
        for document in documents {
            let is_list = document["kind"] == "List";
            for object in if is_list { document.items("/items") } else { std::slice::from_ref(&document) } {
                self.apply(object).await?;
            }
        }
        Ok(())
    }

    /// A CRD can be used as soon as this returns.
    pub async fn apply(&self, object: &Value) -> Result<()> {
        let resource = self.discover(object.text("/apiVersion"), object.text("/kind")).await?;
        let mut path = group_path(object.text("/apiVersion"));
        if resource["namespaced"] == true {
            path += &format!("/namespaces/{}", split_key(&object.key()).0);
        }
        path += &format!("/{}/{}?fieldManager=testbed&force=true", resource.text("/name"), object.name());
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", Some(object)).await?;
        if object["kind"] == "CustomResourceDefinition" {
            self.wait_until_served(object).await?;
        }
        Ok(())
    }

    pub(crate) async fn wait_until_served(&self, crd: &Value) -> Result<()> {
        for version in crd.items("/spec/versions").iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", crd.text("/spec/group"), version.text("/name"));
            self.discover(&api_version, crd.text("/spec/names/kind")).await?;
        }
        Ok(())
    }

    async fn discover(&self, api_version: &str, kind: &str) -> Result<Value> {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let group = unless_missing(self.call(Method::GET, &group_path(api_version), JSON, None).await)?;
            let group = group.unwrap_or_default();
            let mut resources = group.items("/resources").iter();
            if let Some(resource) = resources.find(|it| it["kind"] == kind && !it.text("/name").contains('/')) {
                return Ok(resource.clone());
            }
            ensure!(Instant::now() < deadline, "{api_version} serves no {kind}: apply its CRD first");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
