//! A bed with kbheal installed, and what every scenario checks.

use std::ops::Deref;

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{KBHEAL, policy::Policy};

/// For what must happen. It only matters when a scenario fails.
pub const PATIENCE: std::time::Duration = secs(120);
/// For what must not happen: longer than the `for` of any policy here.
pub const A_WHILE: std::time::Duration = secs(4);

pub const RECLAIM_POLICY: &str = "/spec/persistentVolumeReclaimPolicy";
pub const INSTANCE: &str = "/spec/rebuildFrom/0/instances/0/name";
pub const TARGET: &str = "/spec/rebuildFrom/0/instances/0/targetNodeName";
pub const BACKUP: &str = "/spec/rebuildFrom/0/backupName";

pub struct World(Bed);

impl Deref for World {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.0
    }
}

impl World {
    /// Five machines.
    pub async fn start() -> Self {
        Self::on(Bed::builder()).await
    }

    /// With as many machines as a cluster has replicas, every cluster has an instance on each.
    pub async fn with_nodes(count: usize) -> Self {
        Self::on(Bed::builder().nodes(count)).await
    }

    pub async fn on(builder: BedBuilder) -> Self {
        let bed = builder.start().await;
        Kbheal::install(&bed, KBHEAL).await;
        Self(bed)
    }

    pub fn kbheal(&self) -> Kbheal<'_> {
        Kbheal::uninstalled(self, KBHEAL)
    }

    pub fn set_policies(&self, policies: &[Policy]) {
        self.kbheal().set_policies(&policies.iter().map(|policy| policy.0.as_str()).collect::<Vec<_>>());
    }

    pub async fn run(&self, policies: &[Policy]) -> Replica {
        self.set_policies(policies);
        self.run_again().await
    }

    /// Carries on the policies and the audit log of a daemon that has ended.
    pub async fn run_again(&self) -> Replica {
        self.kbheal().replica("kbheal").start().await
    }

    /// A command that must succeed.
    pub async fn command(&self, args: &[&str]) -> Outcome {
        let outcome = self.kbheal().command(args).await;
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        outcome
    }

    /// A command that must fail, and say this.
    pub async fn refused(&self, args: &[&str], complaint: &str) {
        let outcome = self.kbheal().command(args).await;
        assert!(outcome.code == Some(1) && outcome.stderr.contains(complaint), "{outcome:?}");
    }

    pub async fn wait_for_output(&self, args: &[&str], wanted: &str) -> String {
        eventually(&format!("{args:?} prints {wanted:?}"), PATIENCE, async || {
            let text = self.command(args).await.stdout;
            if text.contains(wanted) { Ok(text) } else { Err(text) }
        })
        .await
    }

    pub async fn instance_on(&self, cluster: &str, node: &str) -> String {
        for instance in self.instances(cluster).await {
            if self.node_of(&instance).await == node {
                return instance;
            }
        }
        panic!("{cluster} has no instance on {node}");
    }

    pub async fn delete_node_of(&self, instance: &str) {
        self.delete_node(&self.node_of(instance).await).await;
    }

    pub async fn apply_incident(&self, key: &str, spec: Value, status: Value) {
        let (namespace, name) = key.split_once('/').expect("a namespace");
        let metadata = json!({"namespace": namespace, "name": name});
        self.create(Kind::Incident, json!({"metadata": metadata, "spec": spec})).await;
        self.patch_status(Kind::Incident, key, status).await;
    }

    /// Binds a ClusterRole to a user, in one namespace or in all, and waits until the user may list Incidents.
    pub async fn bind(&self, user: &str, role: &str, namespace: Option<&str>) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
            "metadata": {"name": user, "namespace": namespace},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.apply_yaml(&binding.to_string()).await;
        let (api, any) = (self.api_as(user), format!("{}/any", namespace.unwrap_or("default")));
        eventually(&format!("{user} has the role {role}"), PATIENCE, async || api.get(Kind::Incident, &any).await)
            .await;
    }

    /// As a person or a storage driver would. The InstanceSet then makes others.
    pub async fn delete_claim_and_pod(&self, instance: &str) {
        let claim = format!("data-{instance}");
        let old = self.get(Kind::PersistentVolumeClaim, &claim).await;
        self.delete(Kind::PersistentVolumeClaim, &claim).await;
        // A pod that is made again too soon holds on to the old claim, or waits for one that nobody makes.
        eventually(&format!("{claim} is replaced"), PATIENCE, async || {
            let is_new = self.find(Kind::PersistentVolumeClaim, &claim).await.is_some_and(|it| it.uid() != old.uid());
            if !is_new {
                self.purge(Kind::Pod, instance).await;
                tokio::time::sleep(secs(1)).await;
            }
            is_new
        })
        .await;
        self.wait_for(Kind::Pod, instance, "is ready", Object::is_ready).await;
    }

    /// An admission policy, named after the resource, refuses this to kbheal. Returns once it is in force.
    pub async fn forbid(&self, operation: &str, resource: &str) {
        self.forbid_if(operation, resource, &format!("request.userInfo.username == '{}'", Kbheal::user())).await;
    }

    /// The policy and its binding are named after the resource.
    pub async fn forbid_if(&self, operation: &str, resource: &str, condition: &str) {
        let rule = |operation: &str, resource: &str| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let allowed =
            format!("request.name != '{resource}' && (request.resource.resource == 'secrets' || !({condition}))");
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule(operation, resource), rule("CREATE", "secrets")]},
            "validations": [{"expression": allowed, "message": "the platform team says no"}],
        });
        let binding = json!({"policyName": resource, "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": resource}, "spec": spec});
            self.apply_yaml(&object.to_string()).await;
        }
        eventually("the admission policy is in force", PATIENCE, async || {
            self.delete(Kind::Secret, resource).await;
            self.api().create(Kind::Secret, json!({"metadata": {"name": resource}})).await.is_err()
        })
        .await;
    }

    /// kbheal's requests for an instance that still exist.
    pub async fn requests_for(&self, instance: &str) -> Vec<Value> {
        let mut requests = self.kbheal().requests().await;
        requests.retain(|request| request.text(INSTANCE) == instance);
        requests
    }

    pub async fn temporary_claims(&self) -> Vec<Value> {
        let mut claims = self.list(Kind::PersistentVolumeClaim).await;
        claims.retain(|claim| claim.name().starts_with("rebuild-"));
        claims
    }

    /// With restore jobs on hold: waits until one is at work on its new volume, and returns its request.
    pub async fn wait_for_restore(&self) -> Value {
        self.wait_for_restore_of("").await
    }

    /// For an instance whose name begins so.
    pub async fn wait_for_restore_of(&self, instance: &str) -> Value {
        eventually(&format!("a restore has its volume {instance}"), PATIENCE, async || {
            let mut claims = self.temporary_claims().await;
            claims.retain(|claim| claim.phase() == "Bound" && !claim.is_terminating());
            let mark = self.version().rebuild_from_annotation();
            self.list(Kind::OpsRequest).await.into_iter().find(|request| {
                let has_volume = claims.iter().any(|claim| claim.annotation(&mark) == request.name());
                has_volume && request.phase() == "Running" && request.text(INSTANCE).starts_with(instance)
            })
        })
        .await
    }

    /// The operator may replace the pod, and so its address, until its request has ended.
    pub async fn wait_until_rebuilt(&self, instance: &str) {
        let is_rebuilt = |it: &Value| it.items("/status/attempts").last().is_some_and(|it| it["succeeded"] == true);
        self.wait_for(Kind::Incident, &format!("{instance}.1"), "is rebuilt", is_rebuilt).await;
    }

    /// Waits until `kbheal copies` has these words in a field of the volume or backup, and returns its entry.
    pub async fn wait_for_copy(&self, name: &str, field: &str, words: &str) -> Value {
        // A replica counts as stale only after three answers, which are a minute apart.
        eventually(&format!("the {field} of {name} is {words:?}"), 2 * PATIENCE, async || {
            let listed = self.command(&["copies", "-o", "json"]).await.json();
            let copy = listed.items("/copies").iter().find(|copy| copy["name"] == name).cloned().unwrap_or_default();
            if copy[field].text("").contains(words) {
                return Ok(copy);
            }
            // Each look reads the whole fleet.
            tokio::time::sleep(secs(3)).await;
            Err(copy.to_string())
        })
        .await
    }

    /// The old volume stays on Retain, and `kbheal copies` gives this reason.
    pub async fn expect_kept(&self, old: &Value, why: &str) {
        stays(&format!("{} is kept", old.name()), A_WHILE, async || {
            self.find(Kind::PersistentVolume, old.name()).await.is_some_and(|it| it.text(RECLAIM_POLICY) == "Retain")
        })
        .await;
        assert_eq!(self.wait_for_copy(old.name(), "note", why).await["kind"], "kept");
    }

    pub async fn wait_until_gone(&self, kind: Kind, name: &str) {
        eventually(&format!("{kind:?} {name} is gone"), PATIENCE, async || match self.find(kind, name).await {
            Some(object) => Err(format!("{} {}", object["metadata"], object["status"])),
            None => Ok(()),
        })
        .await;
    }

    /// Waits until these holds, and no others, stand between the incident and a rebuild, and sees that they keep it
    /// back. Returns their messages.
    pub async fn expect_held(&self, incident: &str, reasons: &[&str]) -> String {
        let is_held = |one: &Value| {
            one.items("/status/holds").iter().map(|hold| hold.text("/reason")).eq(reasons.iter().copied())
        };
        let held = self.wait_for(Kind::Incident, incident, &format!("is held by {reasons:?}"), is_held).await;
        let instance = held.text("/spec/instance");
        let requests = self.requests_for(instance).await.len();
        assert!(requests <= held.items("/status/attempts").len(), "{instance} has a request without an attempt");
        stays(&format!("{instance} gets no request"), A_WHILE, async || {
            self.requests_for(instance).await.len() <= requests
        })
        .await;
        held.items("/status/holds").iter().map(|hold| hold.text("/message")).collect::<Vec<_>>().join("\n")
    }

    /// Waits until the incident is Healed, checks that claim against the cluster, and returns the request that did it.
    pub async fn expect_healed(&self, daemon: &Replica, incident: &str) -> Value {
        let healed = self.wait_for_phase(Kind::Incident, incident, "Healed").await;
        let instance = healed.text("/spec/instance");
        let record = eventually(&format!("the audit log has {incident} Healed"), PATIENCE, async || {
            daemon.records().into_iter().find(|record| record["incident"] == incident && record["event"] == "Healed")
        })
        .await;
        let request = self.get(Kind::OpsRequest, record.text("/opsRequest")).await;
        assert_eq!((request.phase(), request.text(INSTANCE)), ("Succeed", instance));
        assert_eq!(request["spec"]["rebuildFrom"][0]["inPlace"], true);
        assert_eq!(record.text("/backup"), request.text(BACKUP));

        let pod = self.get(Kind::Pod, instance).await;
        assert!(pod.is_ready(), "{instance} is not ready");
        let node = self.get(Kind::Node, pod.text("/spec/nodeName")).await;
        assert_eq!(node.label("kubernetes.io/hostname"), request.text(TARGET));

        // Without a backup, 1.1 has the claims provisioned anew and leaves no mark on their volumes.
        let is_marked = self.version() < Version::V1_1 || !request.text(BACKUP).is_empty();
        let old_volumes = healed.items("/status/attempts/0/oldVolumes");
        for volume in self.volumes_of(instance).await {
            assert!(old_volumes.iter().all(|old| old["volumeUID"] != volume.uid()), "{instance} is on an old volume");
            let mark = volume.annotation(&self.version().rebuild_from_annotation());
            assert_eq!(mark, if is_marked { request.name() } else { "" });
        }
        request
    }

    /// The instance's first incident is healed by the only request that it ever gets.
    pub async fn expect_healed_once(&self, daemon: &Replica, instance: &str) -> Value {
        let request = self.expect_healed(daemon, &format!("{instance}.1")).await;
        assert_eq!(self.requests_for(instance).await.len(), 1);
        request
    }

    pub async fn wait_for_reclaim_policy(&self, volume: &Value, policy: &str) -> Value {
        let what = format!("has the reclaim policy {policy}");
        self.wait_for(Kind::PersistentVolume, volume.name(), &what, |it| it.text(RECLAIM_POLICY) == policy).await
    }
}

/// By number and not by position, because an attempt that is withdrawn leaves its number to the next.
pub fn attempt(incident: &Value, number: u64) -> &Value {
    incident.items("/status/attempts").iter().rfind(|attempt| attempt["number"] == number).unwrap_or(&Value::Null)
}
