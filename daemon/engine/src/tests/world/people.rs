//! What people do: write policies, approve, and ask for rebuilds.

use kbheal_model::{
    Cluster, InstanceId, InstanceSet, Key, Source, Text,
    directive::{Action, Directive, NodeRef, PauseOrder, Spec},
    hold::Reason,
    incident,
    incident::ManualRequest,
    time::Duration,
};
use kbheal_policy::{PolicySet, SourceFile};
use serde_json::{Value, json};

use super::World;
use crate::Answer;

/// Enforces a rebuild from the latest backup five minutes after a local volume's node has gone, but for `changes`.
pub fn policy(name: &str, changes: Value) -> Value {
    let mut spec =
        json!({"mode": "Enforce", "when": "node.gone && volume.local", "rebuild": {"from": ["LatestFullBackup"]}});
    merge(&mut spec, changes);
    document("HealingPolicy", name, spec)
}

pub fn node_fencing() -> Value {
    let api_version = "fence-agents-remediation.medik8s.io/v1alpha1";
    json!({"template": {"apiVersion": api_version, "kind": "FenceAgentsRemediationTemplate", "namespace": "medik8s", "name": "off"}})
}

/// Enforces `Provision`, but for `changes`.
pub fn post_provision_policy(changes: Value) -> Value {
    let mut spec = json!({"mode": "Enforce", "triggers": ["Provision"]});
    merge(&mut spec, changes);
    document("PostProvisionPolicy", "p", spec)
}

pub fn delegation(spec: Value) -> Value {
    document("Delegation", "teams", spec)
}

pub fn limits(spec: Value) -> Value {
    document("HealingLimits", "fleet", spec)
}

/// For the world's definition, in place of the built-in one. But for `changes` it recommends and proves nothing.
pub fn recipe(changes: Value) -> Value {
    let mut spec = json!({"componentDefs": ["mysql-8.0"], "from": []});
    merge(&mut spec, changes);
    document("EngineRecipe", "own", spec)
}

fn document(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "kbheal.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn merge(base: &mut Value, changes: Value) {
    match changes {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(name, value)| merge(&mut base[name], value));
        }
        value => *base = value,
    }
}

pub fn parse(documents: &[Value]) -> PolicySet {
    let file = |document: &Value| SourceFile { path: "policy.json".into(), text: document.to_string() };
    PolicySet::load("tests", &documents.iter().map(file).collect::<Vec<_>>()).unwrap()
}

impl World {
    pub fn load(&mut self, documents: &[Value]) {
        self.context_mut().set_policies(parse(documents));
    }

    pub fn change_policy(&mut self, changes: Value) {
        self.load(&[policy("node-gone", changes)]);
    }

    /// In place of any earlier approval, so that a test says all that is lifted.
    pub fn approve(&mut self, instance: &str, overrides: &[Reason]) {
        let mut incident = self.incident(instance).unwrap().clone();
        incident.spec.approval = None;
        incident.approve("ada", self.now, overrides);
        let name = incident.key.name.clone();
        assert!(matches!(self.store(incident), (Answer::Done, _)));
        self.back_approval(&name);
    }

    /// What `kbheal abort` and `kbheal reject` write. Returns whether there was still time.
    pub fn decline(&mut self, instance: &str) -> bool {
        let Some(mut incident) = self.incident(instance).filter(|it| it.obstacle_to_refusal().is_none()).cloned()
        else {
            return false;
        };
        incident.refuse(incident::Refusal { by: "bo".into(), at: self.now, reason: "not now".into() });
        matches!(self.store(incident), (Answer::Done, _))
    }

    /// What `kbheal pause` writes. Returns the name of the Directive.
    pub fn order_pause(&mut self, cluster: &str, node: Option<&str>) -> Text {
        let cluster = Some(Key::new("default", cluster)).filter(|key| !key.name.is_empty());
        let Key { namespace, name } = cluster.clone().unwrap_or_default();
        let order = PauseOrder {
            namespace,
            cluster: name,
            quiet_until: Duration::hours(2).after(self.now),
            reason: "a migration".into(),
        };
        let nodes = node.map(|name| NodeRef { name: name.into(), ..NodeRef::default() }).into_iter().collect();
        let spec = Spec {
            action: Action::Pause,
            by: "ada".into(),
            at: self.now,
            nodes,
            pause: Some(order),
            ..Default::default()
        };
        let key = Directive::pause_key(cluster.as_ref(), node);
        self.store(Directive { key: key.clone(), spec, ..Directive::default() });
        key.name
    }

    pub fn ask_for_rebuild(&mut self, instance: &str, backup: Option<&str>) {
        self.deliver_events();
        let set: &InstanceSet = self.api.get(&self.replica(instance).set).unwrap();
        let id = InstanceId {
            namespace: set.key.namespace.clone(),
            cluster: set.cluster.clone(),
            component: set.component.clone(),
            name: instance.into(),
        };
        let mut incident = self.context().incident_for(&id, &self.api.get::<Cluster>(&id.cluster).unwrap().uid);
        incident.spec.request = Some(ManualRequest {
            by: "ada".into(),
            at: self.now,
            from: vec![Source::LatestFullBackup],
            backup: backup.map(Into::into),
            restore_env: Default::default(),
            timeout: None,
            force: false,
            allow_data_loss: false,
            allow_ready: false,
        });
        assert!(matches!(self.store(incident), (Answer::Done, _)));
    }
}
