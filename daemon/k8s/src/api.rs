//! Calls to the API server, each with a deadline.

use std::{sync::Arc, time::Duration};

use futures::AsyncReadExt;
use kbheal_model::{Key, Kind, KubeBlocks, Object};
use kube::{
    api::{DeleteParams, GetParams, LogParams, Patch, PatchParams, PostParams, Preconditions},
    core::request,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, catalog::Resource, decode, error::Tolerate, transport::Transport};

const CALL_DEADLINE: Duration = Duration::from_secs(10);

/// A request as kube builds it.
type Built = std::result::Result<http::Request<Vec<u8>>, request::Error>;

#[derive(Clone)]
pub struct Api {
    pub(crate) transport: Arc<Transport>,
    pub(crate) operator_namespace: String,
    pub(crate) server: String,
    pub version: KubeBlocks,
    pub(crate) namespaces: Arc<[String]>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Selection<'a> {
    pub namespace: &'a str,
    pub labels: &'a str,
    pub fields: &'a str,
    /// The API server may answer from its cache, which can be a moment behind.
    pub cached: bool,
}

impl Api {
    /// The namespace of the kubeconfig's context, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        self.transport.default_namespace()
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// For a check at start-up that got no verdict.
    pub(crate) fn unusable(&self, task: &str, error: Error) -> Error {
        Error::Setup(format!("cannot {task} at {}: {error}. Check the API server, and try again.", self.server))
    }

    pub(crate) fn resource(&self, kind: Kind) -> Resource {
        Resource::of(kind, self.version)
    }

    /// For what is no object, such as a discovery document.
    pub(crate) async fn fetch_path<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let request = http::Request::get(path).body(Vec::new()).map_err(request::Error::BuildRequest);
        Ok(serde_json::from_str(&self.call(request).await?)?)
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, resource: Resource, key: &Key) -> Result<T> {
        Ok(serde_json::from_str(&self.fetch_text(resource, key).await?)?)
    }

    pub(crate) async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>> {
        let answer = self.fetch_text(self.resource(kind), key).await.tolerate(404)?;
        answer.map(|text| Ok(decode::object(kind, &text)?)).transpose()
    }

    async fn fetch_text(&self, resource: Resource, key: &Key) -> Result<String> {
        self.call(resource.within(&key.namespace).get(&key.name, &GetParams::default())).await
    }

    pub(crate) async fn create(&self, resource: Resource, namespace: &str, object: &Value) -> Result<String> {
        self.call(resource.within(namespace).create(&PostParams::default(), object.to_string().into())).await
    }

    pub(crate) async fn patch(&self, resource: Resource, key: &Key, patch: &Patch<&Value>) -> Result<String> {
        self.call(resource.within(&key.namespace).patch(&key.name, &PatchParams::default(), patch)).await
    }

    pub(crate) async fn patch_status(&self, resource: Resource, key: &Key, patch: &Patch<&Value>) -> Result<String> {
        self.call(resource.within(&key.namespace).patch_subresource(
            "status",
            &key.name,
            &PatchParams::default(),
            patch,
        ))
        .await
    }

    pub(crate) async fn delete(&self, resource: Resource, key: &Key, uid: &str) -> Result<()> {
        let own = Preconditions { uid: Some(uid.to_owned()), resource_version: None };
        let request = resource.within(&key.namespace).delete(&key.name, &DeleteParams::background().preconditions(own));
        self.call(request).await.map(drop)
    }

    pub(crate) async fn call(&self, request: Built) -> Result<String> {
        within(CALL_DEADLINE, async { Ok::<_, Error>(self.transport.client().await?.request_text(request?).await?) })
            .await
    }

    /// A log need not be UTF-8, and its sender need not honour a limit.
    pub(crate) async fn read_log(&self, pod: &Key, params: &LogParams, most: u64) -> Result<Vec<u8>> {
        let request = self.resource(Kind::Pod).within(&pod.namespace).logs(&pod.name, params);
        within(CALL_DEADLINE, self.read_bytes(request, most)).await
    }

    pub(crate) async fn read_bytes(&self, request: Built, most: u64) -> Result<Vec<u8>> {
        let (mut stream, mut bytes) =
            (Box::pin(self.transport.client().await?.request_stream(request?).await?).take(most), Vec::new());
        stream.read_to_end(&mut bytes).await.map_err(|error| Error::NoAnswer(error.to_string()))?;
        Ok(bytes)
    }
}

pub(crate) async fn within<T, E: Into<Error>>(
    deadline: Duration,
    call: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T> {
    match tokio::time::timeout(deadline, call).await {
        Ok(answer) => answer.map_err(Into::into),
        Err(_) => Err(Error::NoAnswer(format!("nothing within {} s", deadline.as_secs()))),
    }
}
