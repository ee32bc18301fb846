//! Which components would end up unproven after a rebuild, or fail at one of its steps, for `doctor` and `drill`.

use kbheal_engine::report::ComponentProof;
use kbheal_k8s::{Api, proof::Surroundings};
use kbheal_policy::recipe::Probe;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unproven {
    /// As `namespace/name`.
    pub component: String,
    /// If so, it cannot be taken, and a rebuild would end in an alert.
    pub has_proof: bool,
    /// Set if it is one of the recipe's steps that cannot be taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<&'static str>,
    pub why: String,
    pub fix: &'static str,
}

impl Unproven {
    /// Worded to follow "would".
    pub fn outlook(&self) -> String {
        self.step.map_or("be unproven".to_owned(), |step| format!("stop at its step `{step}`"))
    }
}

/// Without a cluster to ask, only a missing proof is found. `daemon_namespace` is where kbheal's pods run.
pub async fn among(proofs: &[ComponentProof], live: Option<(&Api, &str)>) -> Vec<Unproven> {
    let mut surroundings = live.map(|(api, daemon_namespace)| Surroundings::new(api, daemon_namespace));
    let mut found = Vec::new();
    let probes = proofs.iter().flat_map(|of| {
        let steps = of.steps.iter().map(move |(name, probe)| (of, Some(*name), Some(probe)));
        steps.chain([(of, None, of.proof.as_ref())])
    });
    for (ComponentProof { component, pod_labels, .. }, step, proof) in probes {
        let (why, fix) = match (proof, &mut surroundings) {
            (None, _) => (Some("no recipe declares a proof".to_owned()), "Write an EngineRecipe with a proof."),
            (Some(Probe::OpsDefinition(name)), Some(cluster)) => match cluster.lacks_definition(name).await {
                true => (
                    Some(format!("OpsDefinition {name} is not installed")),
                    "Install it; the chart does so for the built-in recipes.",
                ),
                false => (
                    cluster.obstacle_to_helper_pods(component).await,
                    "Let the operator run pods with no security context in its namespace, as the level baseline does.",
                ),
            },
            (Some(Probe::Http(http)), Some(cluster)) => {
                let port = http.port.get();
                let blocking = cluster.blocking_policy(&component.namespace, pod_labels, port).await;
                (
                    blocking.map(|name| format!("NetworkPolicy {name} may keep kbheal from port {port}")),
                    "Let kbheal's pods in on that port.",
                )
            }
            (Some(_), _) => continue,
        };
        let has_proof = proof.is_some();
        found.extend(why.map(|why| Unproven { component: component.to_string(), has_proof, step, why, fix }));
    }
    found
}
