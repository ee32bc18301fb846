//! What people do: write policies, approve, and ask for rebuilds.

use crate::{
    Context,
    report::{self, CopyReport},
};
use kbheal_model::{
    Cluster, InstanceId, InstanceSet, Key, Kind, Source, Text,
    account::CopyAccount,
    directive::{Directive, NodeRef, PauseOrder, Spec},
    hold::Reason,
    incident,
    incident::ManualRequest,
    snapshot::Snapshot,
    team_policy::TeamPolicy,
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

pub fn restore_test(changes: Value) -> Value {
    let mut spec = json!({"mode": "Enforce", "schedule": "0 * * * *"});
    merge(&mut spec, changes);
    json!({"apiVersion": "kbheal.io/v1alpha1", "kind": "RestoreTest", "metadata": {"name": "hourly"}, "spec": spec})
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

    pub fn approve(&mut self, instance: &str, overrides: &[Reason]) {
        let incident = self.approve_as_a_team(instance, overrides);
        self.back_approval(&incident);
    }

    /// In place of any earlier approval, so that a test says all that is lifted. Returns the Incident's name.
    pub fn approve_as_a_team(&mut self, instance: &str, overrides: &[Reason]) -> Text {
        let mut incident = self.incident(instance).unwrap().clone();
        incident.spec.approval = None;
        incident.approve("ada", self.now, overrides);
        let name = incident.key.name.clone();
        assert!(matches!(self.store(incident), (Answer::Done, _)));
        name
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
            order: kbheal_model::directive::Order::Pause { pause: order },
            by: "ada".into(),
            at: self.now,
            nodes,
            ..Default::default()
        };
        let key = Directive::pause_key(cluster.as_ref(), node);
        self.store(Directive { key: key.clone(), spec, ..Directive::default() });
        key.name
    }

    /// What `kbheal copies release` does. Returns whether the command takes it.
    pub fn give_up(&mut self, name: &str) -> bool {
        let copy = self.listed_copies().into_iter().find(|copy| copy.name == name);
        let Some((set, subject)) = copy.and_then(|copy| Some((copy.set(), copy.to_release().ok()?))) else {
            return false;
        };
        self.safety.given_up.insert(name.into());
        self.order_for_copies(&set, subject)
    }

    /// What `kbheal test-restore` does.
    pub fn order_restore_test(&mut self, instance: &str, backup: &str) {
        let set = self.replica(instance).key_of(&self.replica(instance).set);
        self.order_for_copies(&set, format!("{}{backup}", kbheal_model::restoration::Tests::ORDER).into());
    }

    /// What `kbheal copies accept` does, for each primary that is known to be stale.
    pub fn accept_stale_primaries(&mut self) {
        for copy in self.listed_copies() {
            copy.stale_primary.clone().map(|subject| self.order_for_copies(&copy.set(), subject));
        }
    }

    pub fn card(&self, instance: &str) -> report::Card {
        report::card(self.context(), &self.incident(instance).unwrap().instance(), self.now).unwrap()
    }

    /// What `kbheal copies` lists.
    pub fn listed_copies(&self) -> Vec<CopyReport> {
        report::copies(&self.seen_by_a_command(), |_| true, self.now)
    }

    /// A command reads every object afresh, and has none of the daemon's memory.
    pub fn seen_by_a_command(&self) -> Context {
        let mut snapshot = Snapshot::new(self.context().snapshot.version);
        Kind::ALL.iter().flat_map(|kind| self.api.objects(*kind)).for_each(|object| _ = snapshot.put(object.clone()));
        let mut context = Context::new(snapshot, PolicySet::default(), Default::default());
        context.evaluate(self.now);
        context
    }

    fn order_for_copies(&mut self, set: &Key, subject: Text) -> bool {
        let Some(mut account) = self.api.get::<CopyAccount>(&CopyAccount::key_for(set).name).cloned() else {
            return false;
        };
        account.order(subject, "ada");
        matches!(self.store(account), (Answer::Done, _))
    }

    /// What `kbheal resume` does, for every pause.
    pub fn resume_everything(&mut self) {
        for mut pause in Vec::from_iter(self.api.all::<Directive>().filter(|it| it.pause().is_some()).cloned()) {
            pause.spec.undone_by = Some("ada".into());
            self.store(pause);
        }
    }

    /// A HealingPolicy object, which differs from [`policy`] by `changes`.
    pub fn apply_team_policy(&mut self, namespace: &str, name: &str, changes: Value) {
        let spec = serde_json::from_value(policy(name, changes)["spec"].take()).unwrap();
        let (key, created) = (Key::new(namespace, name), Some(self.now));
        self.api.put(TeamPolicy { key, spec, created, ..TeamPolicy::default() });
    }

    pub fn ask_for_rebuild(&mut self, instance: &str, backup: Option<&str>) {
        let (from, backup) = (vec![Source::LatestFullBackup], backup.map(Into::into));
        assert!(self.request_rebuild(instance, ManualRequest { from, backup, ..ManualRequest::default() }));
    }

    /// What `kbheal rebuild` writes. Returns whether nobody else's write came first.
    pub fn request_rebuild(&mut self, instance: &str, request: ManualRequest) -> bool {
        self.deliver_events();
        let set: &InstanceSet = self.api.get(&self.replica(instance).set).unwrap();
        let id = InstanceId {
            namespace: set.key.namespace.clone(),
            cluster: set.cluster.clone(),
            component: set.component.clone(),
            name: instance.into(),
        };
        let mut incident = self.context().incident_for(&id, &self.api.get::<Cluster>(&id.cluster).unwrap().uid);
        incident.spec.request = Some(ManualRequest { by: "ada".into(), at: self.now, ..request });
        self.back(Directive::backing_request(&incident));
        incident.active_attempt().is_none() && matches!(self.store(incident), (Answer::Done, _))
    }
}
