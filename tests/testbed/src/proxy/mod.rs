//! A proxy in front of the API server that records requests and injects faults.

mod forward;
mod rule;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

pub use self::rule::{Fault, Match, ProxiedRequest, Rule};
use self::watch::{OpenWatch, Order};
use crate::plane::{Plane, access::write_kubeconfig};
use crate::{Api, locked};

/// Plain HTTP on loopback. It stops when dropped.
pub struct Proxy {
    state: Arc<Mutex<State>>,
    url: String,
    kubeconfig: PathBuf,
    server: AbortHandle,
}

#[derive(Default)]
struct State {
    requests: Vec<ProxiedRequest>,
    rules: Vec<Rule>,
    watches: Vec<OpenWatch>,
    connections: JoinSet<()>,
    cut_off: bool,
}

impl Proxy {
    pub(crate) fn start(plane: &Plane, user: &str) -> Result<Self> {
        let (listener, port) = plane.listen()?;
        let (url, kubeconfig) = (format!("http://127.0.0.1:{port}"), plane.file(&format!("proxy-{port}.kubeconfig")));
        write_kubeconfig(&kubeconfig, json!({"server": url}), json!({}))?;
        let state = Arc::<Mutex<State>>::default();
        let server = plane.background.spawn(accept(listener, plane.api(user)?, state.clone())).abort_handle();
        Ok(Self { state, url, kubeconfig, server })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Those that have arrived so far, in order, whether they were forwarded or not.
    pub fn requests(&self, filter: &Match) -> Vec<ProxiedRequest> {
        locked(&self.state).requests.iter().filter(|request| filter.matches(request)).cloned().collect()
    }

    /// The oldest rule that fires wins. [`Fault::Silence`] and [`Fault::WatchExpired`] hit open watches too.
    pub fn inject(&self, filter: Match, fault: Fault) -> Rule {
        let rule = Rule::new(filter, fault);
        let mut state = locked(&self.state);
        if let Some(order) = Order::of(fault) {
            state.watches.retain(|watch| watch.is_open());
            for watch in state.watches.iter().filter(|watch| rule.fires_for(&watch.request)) {
                watch.give(order);
                rule.count_hit();
            }
        }
        state.rules.push(rule.clone());
        rule
    }

    /// Ends the matching watches as a server's timeout would, silenced ones too. Returns how many were open.
    pub fn close_watches(&self, filter: &Match) -> usize {
        let state = locked(&self.state);
        let open = state.watches.iter().filter(|watch| watch.is_open() && filter.matches(&watch.request));
        open.inspect(|watch| watch.give(Order::Close)).count()
    }

    /// Drops every connection, and each new one. For a partition that just hangs, stall [`Match::any`].
    pub fn cut_off(&self) {
        let mut state = locked(&self.state);
        state.cut_off = true;
        state.connections.abort_all();
    }

    pub fn reconnect(&self) {
        locked(&self.state).cut_off = false;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
        self.cut_off();
    }
}

async fn accept(listener: TcpListener, api: Api, state: Arc<Mutex<State>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let (api, shared) = (api.clone(), state.clone());
        let service = service_fn(move |request| forward::handle(api.clone(), shared.clone(), request));
        let mut state = locked(&state);
        while state.connections.try_join_next().is_some() {}
        if !state.cut_off {
            state.connections.spawn(async move {
                let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            });
        }
    }
}
