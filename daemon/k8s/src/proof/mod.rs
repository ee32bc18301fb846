//! Takes a recipe's proof. Every way is bounded in time and size, and none needs a Secret or an exec.

mod custom;
mod over_http;
mod surroundings;
mod unfinished;

use std::net::{IpAddr, SocketAddr};

use chrono::Utc;
use kbheal_model::{
    Key, Kind, Pod, Stored, Text,
    facts::{ProofPodFacts, ProofVariables},
    time::Time,
};
use kbheal_policy::recipe::{Probe, ProofAnswer, ProofCall};
pub use over_http::over_http;
use serde_json::Value;
pub use surroundings::Surroundings;

use crate::{Api, Result, decode, error::Tolerate};

/// Also returns the time that the answer dates from, which an outage of the API server can put well before its arrival.
pub async fn take(api: &Api, call: &ProofCall) -> (ProofAnswer, Time) {
    ask(api, call).await.unwrap_or_else(|error| match error.is_refusal() {
        true => (ProofAnswer::Impossible(format!("the API server refused: {error}")), Utc::now()),
        false => (ProofAnswer::Untaken(error.to_string()), Utc::now()),
    })
}

async fn ask(api: &Api, call: &ProofCall) -> Result<(ProofAnswer, Time)> {
    let Some((pod, whole)) = current(api, &call.pod, &call.pod_uid, call.watched.as_ref()).await? else {
        return Ok((ProofAnswer::Untaken("the pod is gone".to_owned()), Utc::now()));
    };
    let answer = match &call.probe {
        Probe::Cel(condition) => condition.verdict(&variables(&pod)),
        Probe::Http(proof) => {
            let primary = match call.peer.as_ref().filter(|_| proof.asks_primary()) {
                Some(peer) => current(api, &peer.key, &peer.uid, call.watched.as_ref().and(Some(peer))).await?,
                None => None,
            };
            let primary = primary.and_then(|(peer, whole)| own_address(&peer, &whole, proof.port.get()).ok());
            match own_address(&pod, &whole, proof.port.get()) {
                Ok(address) => over_http(address, primary, proof).await,
                Err(why) => ProofAnswer::Impossible(why),
            }
        }
        Probe::OpsDefinition(definition) => return custom::run(api, call, definition).await,
    };
    Ok((answer, Utc::now()))
}

/// The pod unless it is gone, and its JSON if it was read. An address passes to other pods, so a verdict on a rebuild
/// goes by a fresh read. So do the ports of a pod on its host's network.
async fn current(api: &Api, key: &Key, uid: &Text, watched: Option<&Pod>) -> Result<Option<(Pod, Value)>> {
    if let Some(pod) = watched.filter(|pod| pod.ip != pod.host_ip) {
        return Ok(Some((pod.clone(), Value::Null)));
    }
    let whole: Value = api.fetch(api.resource(Kind::Pod), key).await.tolerate(404)?.unwrap_or_default();
    let pod = decode::object(Kind::Pod, &whole.to_string()).ok().as_ref().and_then(Pod::from_object).cloned();
    Ok(pod.filter(|pod| pod.uid == *uid).map(|pod| (pod, whole)))
}

fn variables(pod: &Pod) -> ProofVariables {
    ProofVariables {
        pod: ProofPodFacts {
            name: pod.key.name.clone(),
            role: pod.role().map(Text::from).unwrap_or_default(),
            labels: pod.labels.clone(),
            annotations: pod.annotations.clone(),
            restarts: pod.restarts,
        },
    }
}

fn own_address(pod: &Pod, whole: &Value, port: u16) -> std::result::Result<SocketAddr, String> {
    let containers = whole["spec"]["containers"].as_array().into_iter().flatten();
    let mut declared = containers.flat_map(|container| container["ports"].as_array().into_iter().flatten());
    // KubeBlocks renumbers the ports of such pods, so the usual one may be another database's.
    if whole["spec"]["hostNetwork"] == true && !declared.any(|one| one["containerPort"] == port) {
        return Err(format!("the pod is on its host's network, and port {port} is not its own"));
    }
    // A cloud's metadata service is at a link-local address, where no pod is.
    let is_plausible = |ip: &IpAddr| match ip.to_canonical() {
        IpAddr::V4(ip) => !ip.is_link_local() && !ip.is_unspecified(),
        IpAddr::V6(ip) => !ip.is_unicast_link_local() && !ip.is_unspecified(),
    };
    let ip = pod.ip.parse().ok().filter(is_plausible);
    ip.map(|ip| SocketAddr::new(ip, port)).ok_or_else(|| "the pod's status has no usable address".to_owned())
}

#[test]
fn only_an_address_that_can_be_the_pods_own_is_called() {
    let host_network =
        serde_json::json!({"spec": {"hostNetwork": true, "containers": [{"ports": [{"containerPort": 1025}]}]}});
    for (ip, whole, port, is_called) in [
        ("127.0.0.9", &Value::Null, 8008, true),
        ("127.0.0.9", &host_network, 1025, true),
        ("127.0.0.9", &host_network, 8008, false),
        ("169.254.0.1", &Value::Null, 80, false),
        ("::ffff:169.254.0.1", &Value::Null, 80, false),
        ("0.0.0.0", &Value::Null, 80, false),
        ("", &Value::Null, 80, false),
    ] {
        let pod = Pod { ip: ip.into(), ..Pod::default() };
        assert_eq!(own_address(&pod, whole, port).is_ok(), is_called, "{ip} {port}");
    }
}
