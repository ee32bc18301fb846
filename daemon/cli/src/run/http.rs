//! The probes.

use axum::{Router, extract::State, http::StatusCode, routing::get};
use tokio::{net::TcpListener, sync::watch};

/// The error says what the daemon is waiting for. A standby is ready too.
pub type Readiness = Result<(), String>;

pub fn serve(listener: TcpListener) -> watch::Sender<Readiness> {
    let (readiness, current) = watch::channel(Err("starting".to_owned()));
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(current);
    tokio::spawn(axum::serve(listener, routes).into_future());
    readiness
}

async fn ready(State(readiness): State<watch::Receiver<Readiness>>) -> (StatusCode, String) {
    match &*readiness.borrow() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
    }
}
