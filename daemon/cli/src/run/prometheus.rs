//! Asks Prometheus which alerts fire, from a thread of its own.

use std::{thread, time::Duration};

use anyhow::Context;
use chrono::Utc;
use kbheal_engine::Alerts;
use kbheal_model::{Key, Text, time::Time};
use serde::Deserialize;
use tokio::sync::mpsc;
use ureq::Agent;

use super::outbound;

const ASK_EVERY: Duration = Duration::from_secs(15);
/// A query, unlike the list of alerts, is also served by Thanos, Mimir and VictoriaMetrics.
const QUERY: &str = r#"count by (alertname, namespace, pod, node, nodename, instance) (ALERTS{alertstate="firing"})"#;
const LARGEST_ANSWER: u64 = 8 << 20;

#[derive(Deserialize)]
struct Answer {
    data: Data,
    /// A part of the data was out of reach.
    #[serde(default)]
    warnings: Vec<String>,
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
    instance: Option<String>,
}

/// With no address, nothing ever comes.
pub fn follow(url: Option<&str>) -> anyhow::Result<mpsc::Receiver<(Alerts, Time)>> {
    let (sender, answers) = mpsc::channel(1);
    let Some(url) = url.map(str::trim).filter(|url| !url.is_empty()) else { return Ok(answers) };
    let url = format!("{}/api/v1/query", url.trim_end_matches('/'));
    outbound::address(&url).context("--prometheus-url is not an http:// or https:// address")?;
    thread::spawn(move || {
        let (agent, mut told) = (outbound::agent(), None);
        while !sender.is_closed() {
            let asked_at = Utc::now();
            let failure = ask(&agent, &url).map(|alerts| sender.blocking_send((alerts, asked_at))).err();
            if let Some(cause) = failure.as_ref().filter(|_| failure != told) {
                tracing::warn!(
                    cause,
                    "Prometheus does not say which alerts fire; policies that read them start nothing"
                );
            }
            told = failure;
            thread::sleep(ASK_EVERY);
        }
    });
    Ok(answers)
}

fn ask(agent: &Agent, url: &str) -> Result<Alerts, String> {
    let mut reply = agent.get(url).query("query", QUERY).call().map_err(|error| outbound::cause(&error))?;
    if !reply.status().is_success() {
        return Err(format!("HTTP {}", reply.status().as_u16()));
    }
    parse(&reply.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec().map_err(|error| outbound::cause(&error))?)
}

fn parse(body: &[u8]) -> Result<Alerts, String> {
    let answer: Answer = serde_json::from_slice(body).map_err(|_| "the answer is not the result of a query")?;
    if !answer.warnings.is_empty() {
        return Err("the answer comes with warnings, so it may be partial".to_owned());
    }
    let mut alerts = Alerts::new();
    for Series { metric: alert } in answer.data.result {
        let pod = alert.namespace.zip(alert.pod).map(|(namespace, pod)| Key::new(namespace, pod));
        let host =
            alert.instance.as_deref().map(|address| address.rsplit_once(':').map_or(address, |(host, _)| host).into());
        for subject in pod.into_iter().chain(alert.node.or(alert.nodename).or(host).map(Key::global)) {
            alerts.entry(subject).or_default().insert(alert.alertname.clone());
        }
    }
    Ok(alerts)
}

#[test]
fn an_answer_that_is_partial_or_no_result_is_none() {
    for body in ["", "<html>", r#"{"status": "error"}"#, r#"{"data": {"result": []}, "warnings": ["a store is down"]}"#]
    {
        assert!(parse(body.as_bytes()).is_err(), "{body}");
    }
    let alerts = parse(br#"{"data": {"result": [{"metric": {"alertname": "Smart", "instance": "n1:9100"}}]}}"#);
    assert_eq!(alerts, Ok([(Key::global("n1"), ["Smart".into()].into())].into()));
}
