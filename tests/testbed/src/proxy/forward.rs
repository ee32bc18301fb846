//! One request's way through the proxy.

use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Incoming};
use serde_json::{Value, json};

use super::watch::{OpenWatch, Order};
use super::{Fault, ProxiedRequest, State};
use crate::{Api, locked};

pub type Body = UnsyncBoxBody<Bytes, hyper::Error>;

/// An error drops the client's connection.
pub async fn handle(api: Api, state: Arc<Mutex<State>>, request: Request<Incoming>) -> Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let seen = ProxiedRequest {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        body: String::from_utf8_lossy(&body).into(),
    };
    // A watch is listed in the same step as the rules are read, so that no new rule can miss it.
    let (rule, relay) = {
        let mut state = locked(&state);
        state.requests.push(seen.clone());
        let rule = state.rules.iter().find(|rule| rule.fires_for(&seen)).cloned();
        let relay = seen.is_watch().then(|| {
            let (watch, relay) = OpenWatch::new(seen.clone());
            rule.iter().filter_map(|rule| Order::of(rule.fault())).for_each(|order| watch.give(order));
            state.watches.push(watch);
            relay
        });
        (rule, relay)
    };
    let (before, after) = match rule {
        Some(rule) if matches!(rule.fault(), Fault::LoseReply | Fault::StallAfter) => (None, Some(rule)),
        rule => (rule, None),
    };

    if let Some(rule) = before {
        rule.count_hit();
        match rule.fault() {
            Fault::Status(code) => return refusal(code, None),
            Fault::RetryAfter(seconds) => return refusal(429, Some(seconds)),
            Fault::StallBefore => rule.until_lifted().await,
            _ => {}
        }
    }
    for name in [header::HOST, header::ACCEPT_ENCODING, header::AUTHORIZATION, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    let forward = async move { api.send(Request::from_parts(head, Full::new(body))).await };
    let response = match after {
        None => forward.await?,
        Some(rule) => {
            // In a task of its own, so that the hit counts even if the client is killed meanwhile.
            let counted = rule.clone();
            let response = tokio::spawn(async move { forward.await.inspect(|_| counted.count_hit()) }).await??;
            if rule.fault() == Fault::LoseReply {
                bail!("the reply is lost");
            }
            rule.until_lifted().await;
            response
        }
    };
    Ok(match relay.filter(|_| response.status().is_success()) {
        Some(relay) => response.map(|events| relay.carry(events)),
        None => response.map(BodyExt::boxed_unsync),
    })
}

pub fn status(code: u16) -> Value {
    let reason = match code {
        410 => "Expired".into(),
        500 => "InternalError".into(),
        _ => StatusCode::from_u16(code).ok().and_then(|it| it.canonical_reason()).unwrap_or_default().replace(' ', ""),
    };
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
           "code": code, "reason": reason, "message": "injected by the testbed"})
}

fn refusal(code: u16, retry_after: Option<u32>) -> Result<Response<Body>> {
    let mut response = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if let Some(seconds) = retry_after {
        response = response.header(header::RETRY_AFTER, seconds);
    }
    Ok(response.body(Full::from(status(code).to_string()).map_err(|never| match never {}).boxed_unsync())?)
}
