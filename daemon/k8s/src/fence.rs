//! Asks medik8s to fence a node, in the way of its NodeHealthCheck: under the node's Lease, and from a template.

use chrono::{SecondsFormat, Utc};
use kbheal_model::{
    Key, Kind, MANAGED_BY_LABEL, Text,
    directive::Directive,
    fence::{LEASE_HOLDER, Method, NodeLease, Outcome, Remediation, Remediator, View},
    text::shortened,
    time::{Duration, Time},
};
use kube::api::{DeleteParams, ListParams, Patch, Preconditions};
use serde_json::{Value, json};

use crate::{
    Api, Result,
    catalog::{LEASES, Resource},
    error::Tolerate,
};

/// NodeHealthCheck may give a remediation any name, and the node's in this.
const NODE_ANNOTATION: &str = "remediation.medik8s.io/node-name";

pub(crate) struct Fence<'a> {
    api: &'a Api,
    directive: &'a Directive,
    method: Method,
    node: &'a str,
}

/// The remediations, and their templates.
pub(crate) fn resources(remediator: Remediator) -> [Resource; 2] {
    let plurals = match remediator {
        Remediator::FenceAgentsRemediation => ["fenceagentsremediations", "fenceagentsremediationtemplates"],
        Remediator::SelfNodeRemediation => ["selfnoderemediations", "selfnoderemediationtemplates"],
        Remediator::MachineDeletionRemediation => {
            ["machinedeletionremediations", "machinedeletionremediationtemplates"]
        }
    };
    plurals.map(|plural| Resource { group: remediator.group(), version: "v1alpha1", plural })
}

/// The spec that a remediation gets. It can have passwords in it.
pub async fn template(api: &Api, method: &Method) -> Result<Value> {
    let key = Key::new(&method.namespace, &method.template);
    let template: Value = api.fetch(resources(method.remediator)[1], &key).await?;
    Ok(template.pointer("/spec/template/spec").cloned().unwrap_or(json!({})))
}

/// A node's own parameter takes the place of a shared one. An action that comes from a Secret counts as a reboot.
fn stays_off(spec: &Value, node: &str) -> bool {
    spec["nodeparameters"]["--action"][node].as_str().or(spec["sharedparameters"]["--action"].as_str()) == Some("off")
}

/// The remediator accepts the parameter without its dashes, but the agent then ignores it.
pub fn has_ignored_action(spec: &Value) -> bool {
    ["sharedparameters", "nodeparameters"].iter().any(|parameters| spec[parameters].get("action").is_some())
}

impl<'a> Fence<'a> {
    pub fn of(api: &'a Api, directive: &'a Directive) -> Self {
        let method = directive.fence_order().map(|order| order.method.clone()).unwrap_or_default();
        Self { api, directive, method, node: &directive.node().name }
    }

    pub async fn view(&self) -> Result<View> {
        Ok(View { lease: self.lease().await?.as_ref().map(node_lease), remediations: self.remediations().await? })
    }

    /// Only the template's namespace is believed. In its own, a tenant could write any status.
    async fn remediations(&self) -> Result<Vec<Remediation>> {
        let mut found = Vec::new();
        for remediator in Remediator::ALL.iter().copied() {
            let list = resources(remediator)[0].within(&self.method.namespace).list(&ListParams::default());
            let Some(text) = self.api.call(list).await.tolerate(404)? else { continue };
            let list: Value = serde_json::from_str(&text)?;
            let is_for_node = |item: &&Value| {
                let metadata = &item["metadata"];
                *metadata["annotations"].get(NODE_ANNOTATION).unwrap_or(&metadata["name"]) == self.node
            };
            let items = list["items"].as_array().into_iter().flatten().filter(is_for_node);
            found.extend(items.map(|item| self.remediation(remediator, item)));
        }
        Ok(found)
    }

    pub async fn start(&self) -> Result<()> {
        let (spec, [resource, _]) = (template(self.api, &self.method).await?, resources(self.method.remediator));
        if self.hold_lease().await? {
            let Directive { key, uid, .. } = self.directive;
            let api_version = self.api.resource(Kind::Directive).api_version();
            let remediation = json!({
                "apiVersion": resource.api_version(),
                "kind": self.method.remediator,
                "metadata": {
                    "name": self.node,
                    "labels": {MANAGED_BY_LABEL: "kbheal"},
                    "ownerReferences": [{"apiVersion": api_version, "kind": "Directive", "name": key.name, "uid": uid}],
                },
                "spec": spec,
            });
            self.api.create(resource, &self.method.namespace, &remediation).await.tolerate(409)?;
        }
        Ok(())
    }

    /// Returns whether the node is kbheal's to work on.
    pub async fn hold_lease(&self) -> Result<bool> {
        let (key, now) = (self.lease_key(), Utc::now());
        let stamp = now.to_rfc3339_opts(SecondsFormat::Micros, true);
        let seconds = self.method.lease_duration().as_seconds();
        let mut spec = json!({"holderIdentity": LEASE_HOLDER, "leaseDurationSeconds": seconds, "renewTime": stamp});
        let present = self.lease().await?;
        if present.as_ref().is_none_or(|lease| node_lease(lease).holder != LEASE_HOLDER) {
            spec["acquireTime"] = json!(stamp);
        }
        let written = match present {
            Some(lease) if node_lease(&lease).keeps_kbheal_out(now) => return Ok(false),
            Some(lease) => {
                let patch =
                    json!({"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}, "spec": spec});
                self.api.patch(LEASES, &key, &Patch::Merge(&patch)).await.tolerate(404).map(|it| it.is_some())
            }
            None => {
                let owner =
                    json!({"apiVersion": "v1", "kind": "Node", "name": self.node, "uid": self.directive.node().uid});
                let lease = json!({"metadata": {"name": key.name, "ownerReferences": [owner]}, "spec": spec});
                // Whoever uses these Leases creates their namespace, so without it there is nobody to share with.
                self.api.create(LEASES, &key.namespace, &lease).await.tolerate(404).map(|_| true)
            }
        };
        Ok(written.tolerate(409)?.unwrap_or(false))
    }

    pub async fn end(&self) -> Result<()> {
        for Remediation { remediator, key, uid, .. } in self.remediations().await?.iter().filter(|it| it.is_own) {
            let [resource, _] = resources(*remediator);
            self.api.delete(resource, key, uid).await.tolerate(404).tolerate(409)?;
            // Without the Node, the remediator never takes its finalizer off.
            if self.api.get(Kind::Node, &Key::global(self.node)).await?.is_none() {
                let patch = json!({"metadata": {"uid": uid, "finalizers": null}});
                self.api.patch(resource, key, &Patch::Merge(&patch)).await.tolerate(404).tolerate(409)?;
            }
        }
        if let Some(lease) = self.lease().await?.filter(|lease| node_lease(lease).holder == LEASE_HOLDER) {
            let resource_version = lease["metadata"]["resourceVersion"].as_str().map(str::to_owned);
            let (key, as_read) = (
                self.lease_key(),
                DeleteParams::default().preconditions(Preconditions { resource_version, uid: None }),
            );
            self.api
                .call(LEASES.within(&key.namespace).delete(&key.name, &as_read))
                .await
                .tolerate(404)
                .tolerate(409)?;
        }
        Ok(())
    }

    fn lease_key(&self) -> Key {
        Key::new(&self.method.lease_namespace, format!("node-{}", self.node))
    }

    async fn lease(&self) -> Result<Option<Value>> {
        self.api.fetch(LEASES, &self.lease_key()).await.tolerate(404)
    }

    fn remediation(&self, remediator: Remediator, item: &Value) -> Remediation {
        let metadata = &item["metadata"];
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let condition = |name: &str, status: &str| {
            item["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == name && it["status"] == status)
        };
        let since = |name| time(&condition(name, "True")?["lastTransitionTime"]);
        let success = match remediator {
            Remediator::FenceAgentsRemediation => since("FenceAgentActionSucceeded").map(Outcome::Observed),
            Remediator::SelfNodeRemediation => since("Succeeded").map(Outcome::Assumed),
            // Its result is a Node that is gone or replaced, which policies see for themselves.
            Remediator::MachineDeletionRemediation => None,
        };
        let failure = || condition("Succeeded", "False").or(condition("Disabled", "True"));
        let why = |it: &Value| shortened(format!("{} {}", text(&it["reason"]), text(&it["message"])).trim(), 300);
        Remediation {
            remediator,
            key: Key::new(&self.method.namespace, text(&metadata["name"])),
            uid: text(&metadata["uid"]),
            is_own: owners.any(|owner| owner["uid"] == self.directive.uid.as_str()),
            deleting: metadata["deletionTimestamp"].is_string(),
            stays_off: stays_off(&item["spec"], self.node),
            outcome: success.or_else(|| failure().map(why).map(Outcome::Failed)).unwrap_or(Outcome::Working),
        }
    }
}

fn node_lease(lease: &Value) -> NodeLease {
    let spec = &lease["spec"];
    let seconds = spec["leaseDurationSeconds"].as_u64().and_then(|seconds| seconds.try_into().ok()).unwrap_or(0);
    let expires = Duration::seconds(seconds).after(time(&spec["renewTime"]).unwrap_or_default());
    NodeLease { holder: text(&spec["holderIdentity"]), expires }
}

fn text(value: &Value) -> Text {
    value.as_str().unwrap_or_default().into()
}

fn time(value: &Value) -> Option<Time> {
    value.as_str()?.parse().ok()
}

#[test]
fn only_the_action_with_dashes_keeps_a_machine_off() {
    let off_for_n1 = json!({"--action": {"n1": "off"}});
    for (spec, expected) in [
        (json!({}), (false, false)),
        (json!({"sharedparameters": {"--action": "off"}}), (true, false)),
        (json!({"sharedparameters": {"action": "off"}}), (false, true)),
        (json!({"nodeparameters": {"action": {"n1": "off"}}}), (false, true)),
        (json!({"sharedparameters": {"--action": "reboot"}, "nodeparameters": off_for_n1}), (true, false)),
        (json!({"sharedparameters": {"action": "reboot"}, "nodeparameters": off_for_n1}), (true, true)),
        (json!({"nodeparameters": {"--action": {"n2": "off"}}}), (false, false)),
    ] {
        assert_eq!((stays_off(&spec, "n1"), has_ignored_action(&spec)), expected, "{spec}");
    }
}
