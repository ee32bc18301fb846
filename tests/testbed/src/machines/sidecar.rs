//! Plays kb-agent: its blocking call, its replies and its log line.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::container::{self, Env};
use crate::Object;
use crate::api::object::now;

/// Dropping it ends its connections and its scripts.
pub(super) struct Sidecar {
    _alive: watch::Sender<()>,
}

struct Service {
    env: Env,
    log: PathBuf,
    alive: watch::Receiver<()>,
}

impl Sidecar {
    pub async fn start(address: &str, port: u16, env: Env, log: PathBuf) -> Result<Self> {
        let listener = TcpListener::bind((address, port)).await?;
        let (sender, alive) = watch::channel(());
        let service = Arc::new(Service { env, log, alive });
        service.clone().spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let shared = service.clone();
                let answer = service_fn(move |request| shared.clone().answer(request));
                service.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), answer));
            }
        });
        Ok(Self { _alive: sender })
    }
}

impl Service {
    fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        let mut alive = self.alive.clone();
        tokio::spawn(async move {
            tokio::select! {
                outcome = work => Some(outcome),
                _ = alive.changed() => None,
            }
        })
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        if (request.method().as_str(), request.uri().path()) != ("POST", "/v1.0/action") {
            return Ok(Response::builder().status(404).body(Full::default())?);
        }
        let call: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
        // A caller that hangs up does not stop the script.
        let reply = self.clone().spawn(self.execute(call)).await?.context("the sidecar was stopped")??;
        Ok(Response::new(reply.to_string().into()))
    }

    async fn execute(self: Arc<Self>, call: Value) -> Result<Value> {
        let (reply, result) = match self.run(&call).await? {
            Ok(output) => (json!({"output": BASE64_STANDARD.encode(&output)}), output),
            Err(message) => (json!({"error": message.rsplit(": ").next(), "message": message}), message),
        };
        let fields = format!(r#"{{"action": {}, "result": {}}}"#, call["action"], json!(result));
        let line = format!("{}\tINFO\tAction Executed\t{fields}\n", now());
        File::options().create(true).append(true).open(&self.log)?.write_all(line.as_bytes())?;
        Ok(reply)
    }

    /// The output, or a message that ends in an error code.
    async fn run(&self, call: &Value) -> Result<Result<String, String>> {
        let actions: Value = serde_json::from_str(self.env.get("KB_AGENT_ACTION").context("no actions")?)?;
        let Some(action) = actions.items("").iter().find(|action| action["name"] == call["action"]) else {
            return Ok(Err(format!("{} is not defined: notDefined", call.text("/action"))));
        };
        let mut env = self.env.clone();
        let parameters = call["parameters"].as_object().into_iter().flatten();
        env.extend(parameters.map(|(name, value)| (name.clone(), value.text("").into())));
        let words: Vec<String> = action.items("/exec/command").iter().map(|word| word.text("").into()).collect();
        let limit = match action.number("/timeoutSeconds") {
            0 => 30,
            seconds => u64::try_from(seconds.min(60)).unwrap_or(u64::MAX),
        };

        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let (mut process, began) = (container::spawn(&words, &env, stdout.path(), stderr.path())?, Instant::now());
        while began.elapsed().as_secs() < limit {
            tokio::time::sleep(Duration::from_millis(25)).await;
            match process.exit_status().map(|status| status.code().unwrap_or(-1)) {
                None => {}
                Some(0) => return Ok(Ok(fs::read_to_string(stdout)?)),
                Some(code) => {
                    return Ok(Err(format!("exit code: {code}, stderr: {}: failed", fs::read_to_string(stderr)?)));
                }
            }
        }
        Ok(Err("timedOut".into()))
    }
}
