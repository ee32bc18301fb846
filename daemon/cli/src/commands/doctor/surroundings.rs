//! What else in the cluster would keep kbheal from its work.

use std::collections::BTreeSet;

use kbheal_engine::Context;
use kbheal_k8s::{Api, discovery, fence, own, rights};
use kbheal_model::{Cluster, InstanceSet, Kind, Node, Pod};

use super::{Checks, Status};

impl Checks {
    /// `kinds` are those that the daemon could watch.
    pub(super) async fn surroundings(&mut self, api: &Api, context: &Context, kinds: &[Kind]) {
        let (snapshot, release) = (&context.snapshot, context.snapshot.release());
        match &release.exact {
            Some(exact) if release.capabilities().is_supported => {
                self.add("operator", Status::Ok, format!("release {exact}"), "")
            }
            Some(exact) => self.add(
                "operator",
                Status::Failed,
                format!("release {exact} is not supported, so every rebuild is held"),
                "Use another release of kbheal or of KubeBlocks.",
            ),
            None if !kinds.contains(&Kind::Deployment) => self.add(
                "operator",
                Status::Warning,
                "its release cannot be told without the right to watch its Deployment",
                rights::HOW_TO_GRANT,
            ),
            None => self.add(
                "operator",
                Status::Ok,
                "no Deployment in --operator-namespace names its release, so the CRDs have to do",
                "",
            ),
        }
        for kind in [Kind::CSIDriver, Kind::CSINode].into_iter().filter(|kind| !kinds.contains(kind)) {
            let message =
                format!("without the right to watch {kind}s, a node that lacks a storage driver may be chosen");
            self.add("permission", Status::Warning, message, rights::HOW_TO_GRANT);
        }
        if let Some(evidence) = context.outage() {
            let fix = "Find the common cause. If the disks are gone for good, run `kbheal write-off`.";
            self.add("outage", Status::Failed, format!("all healing is held. {evidence}"), fix);
        }
        for policy in &context.policies().policies {
            let Some(method) = &policy.spec.fencing else { continue };
            let (name, template) = (&policy.spec.name, format!("{}/{}", method.namespace, method.template));
            match fence::template(api, method).await {
                Ok(spec) if fence::has_ignored_action(&spec) => self.add(
                    "fencing",
                    Status::Warning,
                    format!("template {template} of policy {name} has the parameter `action`, which agents ignore"),
                    "Write it as `--action`. Without that, the machine is rebooted.",
                ),
                Ok(_) => self.add("fencing", Status::Ok, format!("policy {name} fences by template {template}"), ""),
                Err(error) => {
                    let fix = "Install the remediator and create the template, and set the chart's rights.nodeFencing.";
                    self.add(
                        "fencing",
                        Status::Failed,
                        format!("policy {name} cannot read template {template}: {error}"),
                        fix,
                    )
                }
            }
        }

        self.spare_nodes(api, context).await;

        for object in snapshot.unreadable() {
            let message = format!("{} {} cannot be decoded: {}", object.kind, object.key, object.cause);
            self.add(
                "objects",
                Status::Failed,
                message,
                "Correct or delete it. Until then, what depends on it is not healed.",
            );
        }
        let may_try = kinds.contains(&Kind::Incident)
            && !self.0.iter().any(|check| check.status == Status::Failed && check.check != "objects");
        let namespaces = snapshot.unordered::<Cluster>().map(|cluster| cluster.key.namespace.as_str());
        for namespace in BTreeSet::from_iter(namespaces.chain([""]).filter(|_| may_try)) {
            if let Some(cause) = own::refusal_of_records(api, namespace).await {
                let message = match namespace {
                    "" => format!("no CopyAccount can be created: {cause}"),
                    _ => format!("no Incident can be created in namespace {namespace}: {cause}"),
                };
                self.add("admission", Status::Failed, message, "Exempt kbheal from the admission policy or the quota.");
            }
        }
        for set in snapshot.all::<InstanceSet>() {
            for (instance, hostname) in set.quirks.iter().flat_map(|quirks| quirks.pins.iter()) {
                let node = snapshot
                    .get::<Pod>(&set.key.namespace, instance)
                    .and_then(|pod| snapshot.get::<Node>("", pod.node.as_ref()?));
                if node.is_some_and(|node| node.hostname() == Some(hostname) && node.key.name != *hostname) {
                    let (namespace, name) = (&set.key.namespace, &set.key.name);
                    let fix = format!(
                        "kubectl annotate instanceset -n {namespace} {name} workloads.kubeblocks.io/node-selector-once-"
                    );
                    self.add(
                        "pin",
                        Status::Warning,
                        format!("a rebuild has left every later pod of {namespace}/{instance} pinned to {hostname}"),
                        fix,
                    );
                }
            }
        }
    }

    async fn spare_nodes(&mut self, api: &Api, context: &Context) {
        if let Some(spare) = &context.policies().limits.spare_nodes {
            let (namespace, sample) = (spare.namespace(), kbheal_engine::sample_placeholder(spare));
            return match own::refusal_of(api, Kind::Pod, namespace, &sample).await {
                None => self.add("autoscaler", Status::Ok, format!("placeholders are admitted in {namespace}"), ""),
                Some(cause) => {
                    let fix = format!("Set the chart's rights.spareNodes, and its spareNodeNamespace to {namespace}.");
                    self.add("autoscaler", Status::Warning, format!("no placeholder can be created: {cause}"), fix)
                }
            };
        }
        let nodes = || context.snapshot.unordered::<Node>();
        let autoscaler = if nodes().any(|node| node.labels.contains_key("karpenter.sh/nodepool")) {
            "Karpenter"
        } else if nodes().any(Node::is_unneeded) || discovery::has_cluster_autoscaler(api).await {
            "Cluster Autoscaler"
        } else {
            return;
        };
        let message = format!("{autoscaler} leaves no spare node for a rebuild, and may remove the node of a restore");
        self.add(
            "autoscaler",
            Status::Warning,
            message,
            "Set spareNodes in HealingLimits, and the chart's rights.spareNodes.",
        );
    }
}
