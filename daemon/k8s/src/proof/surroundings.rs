//! What in the cluster would keep a proof from being taken. What the caller may not read counts as no obstacle.

use std::collections::BTreeMap;

use kbheal_model::{Key, Kind, LabelSelector, Labels, OpsRequest, Text};
use serde::Deserialize;
use serde_json::Value;

use super::{custom, unfinished};
use crate::{Api, catalog::NETWORK_POLICIES};

/// Asks for each thing once.
pub struct Surroundings<'a> {
    api: &'a Api,
    daemon_namespace: &'a str,
    missing_definitions: BTreeMap<String, bool>,
    network_policies: BTreeMap<Text, Vec<NetworkPolicy>>,
    operator_namespace: Option<Value>,
    unfinished: BTreeMap<Text, Vec<(String, OpsRequest)>>,
}

#[derive(Default, Deserialize)]
struct List {
    items: Vec<NetworkPolicy>,
}

#[derive(Deserialize)]
struct NetworkPolicy {
    metadata: Value,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    pod_selector: LabelSelector,
    policy_types: Vec<String>,
    ingress: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    ports: Vec<Value>,
    from: Vec<Peer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Peer {
    namespace_selector: Option<LabelSelector>,
    pod_selector: Option<LabelSelector>,
}

impl<'a> Surroundings<'a> {
    pub fn new(api: &'a Api, daemon_namespace: &'a str) -> Self {
        let (missing_definitions, network_policies, operator_namespace, unfinished) = Default::default();
        Self { api, daemon_namespace, missing_definitions, network_policies, operator_namespace, unfinished }
    }

    pub async fn lacks_definition(&mut self, name: &str) -> bool {
        if !self.missing_definitions.contains_key(name) {
            self.missing_definitions.insert(name.to_owned(), custom::is_missing(self.api, name).await);
        }
        self.missing_definitions[name]
    }

    /// Why the operator cannot run an OpsDefinition for this component. Its helper pod has no security context.
    pub async fn obstacle_to_helper_pods(&mut self, set: &Key) -> Option<String> {
        let (api, operators) = (self.api, &self.api.operator_namespace);
        if self.operator_namespace.is_none() {
            let read = api.fetch(api.resource(Kind::Namespace), &Key::global(operators)).await;
            self.operator_namespace = Some(read.unwrap_or_default());
        }
        if self.operator_namespace.as_ref()?["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
        {
            return Some(format!(
                "restricted Pod Security in namespace {operators} refuses the operator's helper pods"
            ));
        }
        if !self.unfinished.contains_key(&set.namespace) {
            let requests = unfinished::requests(api, &set.namespace).await.unwrap_or_default();
            self.unfinished.insert(set.namespace.clone(), requests);
        }
        // The daemon deletes a request when its time is up.
        let is_left =
            |(pod, request): &&(String, OpsRequest)| request.deleting && pod.starts_with(&format!("{}-", set.name));
        let (_, left) = self.unfinished[&set.namespace].iter().find(is_left)?;
        Some(unfinished::why(api, &set.namespace, &left.key.name).await)
    }

    /// One that isolates such a pod, unless some policy plainly lets kbheal in.
    pub async fn blocking_policy(&mut self, namespace: &Text, pod_labels: &Labels, port: u16) -> Option<String> {
        if !self.network_policies.contains_key(namespace) {
            let list: List =
                self.api.fetch_path(&NETWORK_POLICIES.within(namespace).url_path).await.unwrap_or_default();
            self.network_policies.insert(namespace.clone(), list.items);
        }
        let isolating = self.network_policies[namespace].iter().filter(|NetworkPolicy { spec, .. }| {
            spec.policy_types.iter().any(|kind| kind == "Ingress") && spec.pod_selector.matches(pod_labels)
        });
        let mut rules = isolating.clone().flat_map(|policy| &policy.spec.ingress);
        let is_let_in = rules.any(|rule| {
            (rule.ports.is_empty() || rule.ports.iter().any(|range| has_port(range, port)))
                && (rule.from.is_empty() || rule.from.iter().any(|peer| self.is_daemon(peer, namespace)))
        });
        isolating.filter(|_| !is_let_in).find_map(|policy| Some(policy.metadata["name"].as_str()?.to_owned()))
    }

    /// Only the labels that kbheal's namespace and pods are sure to have count.
    fn is_daemon(&self, peer: &Peer, policy_namespace: &str) -> bool {
        let has = |selector: &LabelSelector, key, value| selector.matches(&Labels::from_iter([(key, value)]));
        let is_in_namespace = match &peer.namespace_selector {
            Some(selector) => has(selector, "kubernetes.io/metadata.name", self.daemon_namespace),
            None => peer.pod_selector.is_some() && policy_namespace == self.daemon_namespace,
        };
        is_in_namespace && peer.pod_selector.as_ref().is_none_or(|pods| has(pods, "app.kubernetes.io/name", "kbheal"))
    }
}

fn has_port(range: &Value, port: u16) -> bool {
    let covers = |first: u64| (first..=range["endPort"].as_u64().unwrap_or(first)).contains(&port.into());
    range["protocol"].as_str().is_none_or(|protocol| protocol == "TCP")
        && (range["port"].is_null() || range["port"].as_u64().is_some_and(covers))
}
