//! Calls to the API server, each with a deadline.

use std::{sync::Arc, time::Duration};

use futures::AsyncReadExt;
use http::{Method, Request, header::CONTENT_TYPE};
use kbheal_core::model::{Key, Kind, KubeBlocks, Object};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, catalog::Resource, decode, error::Tolerate};

const CALL_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Api {
    pub(crate) client: kube::Client,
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
        self.client.default_namespace()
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

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_str(&self.call(Method::GET, path, None).await?)?)
    }

    pub(crate) async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>> {
        let answer = self.call(Method::GET, &self.resource(kind).object(key), None).await.tolerate(404)?;
        answer.map(|text| Ok(decode::object(kind, &text)?)).transpose()
    }

    /// A `PATCH` with an array is a JSON patch, and with an object a merge patch.
    pub(crate) async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<String> {
        within(CALL_DEADLINE, self.client.request_text(request(method, path, body)?)).await
    }

    /// For a log, which need not be UTF-8 and whose sender need not honour a limit.
    pub(crate) async fn read_bytes(&self, path: &str, most: u64) -> Result<Vec<u8>> {
        let read = async {
            let mut bytes = Vec::new();
            let stream = self.client.request_stream(request(Method::GET, path, None)?).await?;
            Box::pin(stream)
                .take(most)
                .read_to_end(&mut bytes)
                .await
                .map_err(|error| Error::NoAnswer(error.to_string()))?;
            Ok::<_, Error>(bytes)
        };
        within(CALL_DEADLINE, read).await
    }
}

pub(crate) fn request(method: Method, path: &str, body: Option<&Value>) -> Result<Request<Vec<u8>>> {
    let content_type = match (&method, body) {
        (&Method::PATCH, Some(Value::Array(_))) => "application/json-patch+json",
        (&Method::PATCH, _) => "application/merge-patch+json",
        _ => "application/json",
    };
    let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
    request.map_err(|error| Error::Setup(format!("{path:?} cannot be requested: {error}")))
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
