//! Takes a recipe's proof. Every way is bounded in time and size, and none needs a Secret or an exec.

mod custom;
mod surroundings;

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use http::Request;
use kbheal_model::{
    Kind, Pod, Stored, Text,
    facts::{ProofPodFacts, ProofVariables},
};
use kbheal_policy::recipe::{HttpProof, Probe, ProofAnswer, ProofCall};
use serde_json::Value;
pub use surroundings::Surroundings;
use tokio::{net::TcpStream, time::timeout};

use crate::{Api, Result, decode, error::Tolerate, pod_http::exchange};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const LARGEST_BODY: usize = 1 << 20;

pub async fn take(api: &Api, call: &ProofCall) -> ProofAnswer {
    ask(api, call).await.unwrap_or_else(|error| match error.is_refusal() {
        true => ProofAnswer::Impossible(format!("the API server refused: {error}")),
        false => ProofAnswer::Untaken(error.to_string()),
    })
}

async fn ask(api: &Api, call: &ProofCall) -> Result<ProofAnswer> {
    // An address passes to other pods, so a verdict on a rebuild goes by a fresh read. So do the ports of a pod on its host's network.
    let (pod, whole) = match call.watched.clone().filter(|pod| pod.ip != pod.host_ip) {
        Some(pod) => (Some(pod), Value::Null),
        None => {
            let whole: Value = api.fetch(api.resource(Kind::Pod), &call.pod).await.tolerate(404)?.unwrap_or_default();
            (decode::object(Kind::Pod, &whole.to_string()).ok().as_ref().and_then(Pod::from_object).cloned(), whole)
        }
    };
    let Some(pod) = pod.as_ref().filter(|pod| pod.uid == call.pod_uid) else {
        return Ok(ProofAnswer::Untaken("the pod is gone".to_owned()));
    };
    Ok(match &call.probe {
        Probe::Cel(condition) => condition.verdict(&variables(pod)),
        Probe::Http(proof) => match own_address(pod, &whole, proof.port.get()) {
            Ok(address) => over_http(address, proof).await,
            Err(why) => ProofAnswer::Impossible(why),
        },
        Probe::OpsDefinition(definition) => custom::run(api, call, definition).await?,
    })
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

pub async fn over_http(address: SocketAddr, proof: &HttpProof) -> ProofAnswer {
    let Ok(Ok(stream)) = timeout(ANSWER_WITHIN, TcpStream::connect(address)).await else {
        return ProofAnswer::Untaken(format!("{address} cannot be reached; a NetworkPolicy may have to let kbheal in"));
    };
    let reply = exchange(stream, address, Request::get(&proof.path.0), String::new(), LARGEST_BODY);
    let Ok(Some((status, body))) = timeout(ANSWER_WITHIN, reply).await else {
        let seconds = ANSWER_WITHIN.as_secs();
        return ProofAnswer::Untaken(format!("{address} sent no whole answer of at most 1 MiB within {seconds} s"));
    };
    match status.as_u16() {
        200..300 if proof.matches.as_ref().is_none_or(|pattern| pattern.0.is_match(&body)) => ProofAnswer::Yes,
        200..300 => ProofAnswer::No("the answer lacks what `matches` asks for".to_owned()),
        // These are about the request, and say nothing of the replica.
        code @ (300..=401 | 403..=405 | 407) => ProofAnswer::Untaken(format!("the answer was HTTP {code}")),
        code => ProofAnswer::No(format!("the answer was HTTP {code}")),
    }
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
