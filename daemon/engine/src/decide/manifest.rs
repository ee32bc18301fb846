//! The objects that kbheal asks KubeBlocks for.

use kbheal_model::{
    INCIDENT_ANNOTATION, Key, Kind, KubeBlocks, MANAGED_BY_LABEL, Text,
    incident::Incident,
    rebuild_record::RebuildRecord,
    replica_group::{Instance, ReplicaGroup},
    snapshot::Snapshot,
    text::digest,
    time::Duration,
};
use kbheal_policy::Rebuild;
use serde_json::{Value, json};

use super::{case::Case, proposal::Proposal, source::NewBackup};

/// A failed request keeps its restore pods, and with them their volumes, until it is deleted.
const FAILED_REQUEST_LIFETIME: Duration = Duration::days(1);
const SWITCHOVER_TIMEOUT: Duration = Duration::minutes(5);
/// The operator has had a minute to end the request, which 0.9 often does not.
pub(crate) const SWITCHOVER_DEADLINE: Duration = Duration::minutes(6);
const NEW_BACKUP_LIFETIME: Duration = Duration::days(7);

/// The same for every daemon and after every restart, so that a second create is refused.
pub(crate) fn request_name(snapshot: &Snapshot, incident: &Incident) -> String {
    // An Incident that has gone back to an earlier version comes to a name that it has used.
    let is_free = |name: &String| {
        let request = incident.key.sibling(name);
        snapshot
            .object(Kind::OpsRequest, &request)
            .or(snapshot.object(Kind::RebuildRecord, &RebuildRecord::key_for(&request)))
            .is_none()
    };
    (u64::from(incident.last_seq())..).map(|number| name_from(incident, number)).find(is_free).unwrap_or_default()
}

fn name_from(incident: &Incident, number: u64) -> String {
    let unique = digest(&format!("{} {number}", incident.id()), 10);
    // The operator builds a label value from ten characters of this name and the whole component name.
    match incident.spec.component.len() {
        0..22 => format!("heal-{unique}"),
        _ => format!("h{}", &unique[..8]),
    }
}

pub(crate) struct Order<'a> {
    name: &'a str,
    incident: &'a str,
    group: &'a ReplicaGroup<'a>,
    instance: &'a Instance<'a>,
    rebuild: &'a Rebuild,
}

impl<'a> Order<'a> {
    pub fn of(case: &Case<'a>, name: &'a str) -> Self {
        let Case { group, instance, incident, spec, .. } = case;
        Self { name, incident: &incident.key.name, group, instance, rebuild: &spec.rebuild }
    }

    /// Has no empty value in `rebuildFrom`: the 0.9 operator drops those and then trips over its own CRD.
    pub fn ops_request(&self, version: KubeBlocks, proposal: &Proposal) -> Value {
        let Self { group, rebuild, .. } = self;
        let mut target = json!({"name": self.instance.name});
        if let Some(node) = &proposal.target {
            target["targetNodeName"] = json!(node.hostname);
        }
        let mut from = json!({"componentName": group.name_in_requests(), "inPlace": true, "instances": [target]});
        if let Some(backup) = proposal.data.backup_name(self.name) {
            from["backupName"] = json!(backup);
            if group.component.sharding.is_some() {
                from["sourceBackupTargetName"] = json!(group.set.component);
            }
            if !rebuild.restore_env.is_empty() {
                let variable = |(name, value): (&Text, &Text)| match value.as_str() {
                    "" => json!({"name": name}),
                    _ => json!({"name": name, "value": value}),
                };
                from["restoreEnv"] = rebuild.restore_env.iter().map(variable).collect();
            }
        }
        let mut spec = json!({
            "type": "RebuildInstance",
            "clusterName": group.cluster.key.name,
            "timeoutSeconds": proposal.timeout.as_seconds(),
            "ttlSecondsAfterUnsuccessfulCompletion": FAILED_REQUEST_LIFETIME.as_seconds(),
            "rebuildFrom": [from],
        });
        if proposal.force {
            spec["force"] = json!(true);
        }
        self.object(&format!("{}/v1alpha1", version.capabilities().operations_group), "OpsRequest", spec)
    }

    pub fn switchover(&self, version: KubeBlocks, candidate: &str) -> Value {
        let (group, operator) = (self.group, version.capabilities());
        let mut switchover = match operator.switchover_names_only_the_candidate {
            true => json!({"instanceName": candidate}),
            false => json!({"instanceName": self.instance.name, "candidateName": candidate}),
        };
        match group.component.sharding.is_some() {
            true => switchover["componentObjectName"] = json!(group.component.key.name),
            false => switchover["componentName"] = json!(group.set.component),
        }
        // A failed Job lives as long as its request, and the next switchover would take it for its own.
        let lifetime = if operator.runs_actions_as_jobs { SWITCHOVER_TIMEOUT } else { FAILED_REQUEST_LIFETIME };
        let spec = json!({
            "type": "Switchover",
            "clusterName": group.cluster.key.name,
            "timeoutSeconds": SWITCHOVER_TIMEOUT.as_seconds(),
            "ttlSecondsAfterUnsuccessfulCompletion": lifetime.as_seconds(),
            "switchover": [switchover],
        });
        self.object(&format!("{}/v1alpha1", operator.operations_group), "OpsRequest", spec)
    }

    pub fn backup(&self, new: &NewBackup, timeout: Duration) -> Value {
        backup(&self.key(), self.incident, new, Some(timeout))
    }

    fn key(&self) -> Key {
        self.group.cluster.key.sibling(self.name)
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        object(&self.key(), self.incident, api_version, kind, spec)
    }
}

/// It is kept for a week longer than it is needed, or else for ever.
pub(crate) fn backup(key: &Key, incident: &str, new: &NewBackup, needed_for: Option<Duration>) -> Value {
    let mut spec = json!({"backupPolicyName": new.policy, "backupMethod": new.method});
    if let Some(time) = needed_for {
        let hours = NEW_BACKUP_LIFETIME.as_seconds().saturating_add(time.as_seconds()) / 3600;
        spec["retentionPeriod"] = json!(format!("{hours}h"));
    }
    object(key, incident, "dataprotection.kubeblocks.io/v1alpha1", "Backup", spec)
}

fn object(key: &Key, incident: &str, api_version: &str, kind: &str, spec: Value) -> Value {
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {
            "name": key.name,
            "namespace": key.namespace,
            "labels": {MANAGED_BY_LABEL: "kbheal"},
            "annotations": {INCIDENT_ANNOTATION: incident},
        },
        "spec": spec,
    })
}

pub(crate) fn key_in(manifest: &Value) -> Key {
    let field = |name: &str| manifest["metadata"][name].as_str().unwrap_or_default();
    Key::new(field("namespace"), field("name"))
}
