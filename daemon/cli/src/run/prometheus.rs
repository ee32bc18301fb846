//! Asks Prometheus which alerts fire, from a thread of its own.

use std::{thread, time::Duration};

use chrono::Utc;
use kbheal_engine::Alerts;
use kbheal_model::{Key, Text, host, time::Time};
use serde::Deserialize;
use tokio::sync::mpsc;
use ureq::Agent;

use super::{
    outbound,
    prometheus_request::{PrometheusArgs, Request},
};

const ASK_EVERY: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: u64 = 8 << 20;

/// The alerts with the time at which they were asked for, or why there are none.
pub type Reply = Result<(Alerts, Time), String>;

#[derive(Deserialize)]
struct Answer {
    data: Data,
    /// A part of the data was out of reach.
    #[serde(default)]
    warnings: Vec<String>,
    /// The same, from VictoriaMetrics.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: Alert,
}

#[derive(Deserialize)]
struct Alert {
    alertname: Text,
    namespace: Option<Text>,
    pod: Option<Text>,
    node: Option<Text>,
    nodename: Option<Text>,
    instance: Option<Text>,
}

pub fn follow(args: &PrometheusArgs) -> anyhow::Result<mpsc::Receiver<Reply>> {
    let (sender, replies) = mpsc::channel(1);
    let Some(request) = Request::of(args)? else {
        sender.try_send(Err("--prometheus-url is not set".to_owned()))?;
        return Ok(replies);
    };
    thread::spawn(move || {
        let (agent, mut told) = (outbound::agent(), None);
        while !sender.is_closed() {
            let asked_at = Utc::now();
            let reply = ask(&agent, &request).map(|alerts| (alerts, asked_at));
            let failure = reply.as_ref().err().cloned();
            if let Some(cause) = failure.as_ref().filter(|_| failure != told) {
                tracing::warn!(
                    cause,
                    "Prometheus does not say which alerts fire; policies that read them start nothing"
                );
            }
            told = failure;
            let _ = sender.blocking_send(reply);
            thread::sleep(ASK_EVERY);
        }
    });
    Ok(replies)
}

fn ask(agent: &Agent, request: &Request) -> Result<Alerts, String> {
    let mut reply = request.build(agent)?.call().map_err(|error| outbound::cause(&error))?;
    if !reply.status().is_success() {
        return Err(format!("HTTP {}", reply.status().as_u16()));
    }
    parse(&reply.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec().map_err(|error| outbound::cause(&error))?)
}

fn parse(body: &[u8]) -> Result<Alerts, String> {
    let answer: Answer = serde_json::from_slice(body).map_err(|_| "the answer is not the result of a query")?;
    if answer.is_partial || !answer.warnings.is_empty() {
        return Err("the answer is partial, or comes with warnings".to_owned());
    }
    let mut alerts = Alerts::new();
    for Series { metric: alert } in answer.data.result {
        let pod = alert.namespace.zip(alert.pod).map(|(namespace, pod)| Key::new(namespace, pod));
        let node = alert.node.or(alert.nodename).or(alert.instance).map(|name| Key::global(host(&name)));
        for subject in pod.into_iter().chain(node) {
            alerts.entry(subject).or_default().insert(alert.alertname.clone());
        }
    }
    Ok(alerts)
}

#[test]
fn an_answer_that_is_partial_or_no_result_is_none() {
    let empty = |rest| format!(r#"{{"data": {{"result": []}}, {rest}}}"#);
    let partial = [r#""warnings": ["a store is down"]"#, r#""isPartial": true"#].map(empty);
    for body in ["", "<html>", r#"{"status": "error"}"#, &partial[0], &partial[1]] {
        assert!(parse(body.as_bytes()).is_err(), "{body}");
    }
    assert_eq!(parse(empty(r#""isPartial": false"#).as_bytes()), Ok(Alerts::new()));
}

#[test]
fn an_instance_names_a_host_with_or_without_a_port() {
    for (instance, node) in [
        ("n1:9100", "n1"),
        ("N1.Example.com.", "n1.example.com"),
        ("10.0.0.1", "10.0.0.1"),
        ("10.0.0.1:9100", "10.0.0.1"),
        ("fd00::1:9100", "fd00::1:9100"),
        ("[FD00:0::1]:9100", "fd00::1"),
        ("[::ffff:10.0.0.1]", "10.0.0.1"),
    ] {
        let body = serde_json::json!({"data": {"result": [{"metric": {"alertname": "Smart", "instance": instance}}]}});
        assert_eq!(parse(body.to_string().as_bytes()), Ok([(Key::global(node), ["Smart".into()].into())].into()));
    }
}
