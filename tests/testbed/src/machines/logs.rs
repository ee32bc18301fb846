//! The kubelet endpoint from which the API server fetches container logs. One serves all machines.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use http::{Response, StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio_rustls::TlsAcceptor;

use super::agent;
use crate::plane::Plane;
use crate::simulation::Simulation;
use crate::{Kind, Object, locked};

const HEALTHY_LOG: &str = "starting\nready for connections\n";

pub(crate) fn serve(plane: &Plane, sim: Arc<Simulation>) -> Result<()> {
    let tls = TlsAcceptor::from(Arc::new(plane.authority.server_config("kubelet")?));
    let (listener, port) = plane.listen()?;
    locked(&sim.machines).kubelet_port = port;
    plane.background.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, sim) = (tls.clone(), sim.clone());
            tokio::spawn(async move {
                let Ok(stream) = tls.accept(stream).await else { return };
                let service = service_fn(|request| {
                    let (status, body) = read(&sim, request.uri());
                    let mut response = Response::new(Full::<Bytes>::from(body));
                    *response.status_mut() = status;
                    std::future::ready(Ok::<_, Infallible>(response))
                });
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            });
        }
    });
    Ok(())
}

fn read(sim: &Simulation, uri: &Uri) -> (StatusCode, Vec<u8>) {
    let option = |name: &str| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let limit = |name| option(name).and_then(|value| value.parse().ok()).unwrap_or(usize::MAX);
    let ["", "containerLogs", namespace, name, container] = uri.path().split('/').collect::<Vec<_>>()[..] else {
        return (StatusCode::NOT_FOUND, "only container logs are simulated".into());
    };
    let mut machines = locked(&sim.machines);
    machines.log_reads += 1;
    let pod = sim.cache.get(Kind::Pod, &format!("{namespace}/{name}")).unwrap_or_default();
    let Some(sandbox) = machines.sandboxes.get(pod.uid()) else {
        return (StatusCode::BAD_REQUEST, format!("container {container:?} is waiting to start").into());
    };
    if !machines.is_powered(&sandbox.node) {
        return (StatusCode::INTERNAL_SERVER_ERROR, "no route to host".into());
    }
    let crash_log = sandbox.crash_log.as_deref().filter(|_| pod.text("/spec/containers/0/name") == container);
    let agent_log = machines.launcher.log(&pod, limit("sinceSeconds"));
    let log = match (crash_log, option("previous") == Some("true")) {
        (Some(log), previous) if previous || !pod.is_ready() => log,
        (None, true) => {
            return (StatusCode::BAD_REQUEST, format!("previous terminated container {container:?} not found").into());
        }
        _ if container == agent::CONTAINER => &agent_log,
        _ => HEALTHY_LOG,
    };
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let mut body = lines[lines.len().saturating_sub(limit("tailLines"))..].concat().into_bytes();
    body.truncate(limit("limitBytes"));
    (StatusCode::OK, body)
}
