//! The audit records of an Incident, a PostProvisionRun, a Directive or a CopyAccount, with what they are about.

use serde::Serialize;

use crate::{
    Object,
    account::CopyAccount,
    directive::Directive,
    incident::Incident,
    record::{Record, last_seq},
    run::PostProvisionRun,
    team_pause::TeamPause,
    text::digest,
};

#[derive(Clone, Debug)]
pub struct AuditTrail<'a> {
    pub about: About,
    pub cluster_uid: &'a str,
    pub records: &'a [Record],
}

/// The fields that every audit line of one trail has.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct About {
    /// Unlike a name, it is never used again. With `seq` it tells a record from every other.
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub namespace: String,
    pub cluster: String,
    pub component: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// Only a Directive has it. It is empty for a pause of a cluster or of the fleet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

impl<'a> AuditTrail<'a> {
    pub fn of(object: &'a Object) -> Option<Self> {
        match object {
            Object::Incident(incident) => Some(Self::from(&**incident)),
            Object::PostProvisionRun(run) => Some(Self::from(&**run)),
            Object::Directive(directive) => Some(Self::from(&**directive)),
            Object::TeamPause(pause) => Some(Self::from(&**pause)),
            Object::CopyAccount(account) => Some(Self::from(&**account)),
            _ => None,
        }
    }

    pub fn last_seq(&self) -> u32 {
        last_seq(self.records)
    }

    pub fn records_after(&self, seq: u32) -> impl Iterator<Item = &'a Record> + use<'a> {
        self.records.iter().filter(move |record| record.seq > Some(seq))
    }

    /// The object that holds the records, for a message.
    pub fn holder(&self) -> String {
        match (&self.about.run, &self.about.incident) {
            (Some(run), _) => format!("PostProvisionRun {run}"),
            (None, None) if self.about.node.is_none() => format!("the copies of {}", self.about.component),
            (None, None) => format!("the Directive for node {}", self.about.node.as_deref().unwrap_or_default()),
            (None, Some(incident)) => format!("Incident {incident}"),
        }
    }
}

impl<'a> From<&'a Incident> for AuditTrail<'a> {
    fn from(incident: &'a Incident) -> Self {
        let Incident { key, spec, status, .. } = incident;
        let about = About {
            id: incident.id(),
            incident: Some(key.name.to_string()),
            run: None,
            namespace: key.namespace.to_string(),
            cluster: spec.cluster.to_string(),
            component: spec.component.to_string(),
            instance: Some(spec.instance.to_string()),
            node: None,
        };
        Self { about, cluster_uid: &spec.cluster_uid, records: &status.records }
    }
}

impl<'a> From<&'a PostProvisionRun> for AuditTrail<'a> {
    fn from(run: &'a PostProvisionRun) -> Self {
        let PostProvisionRun { key, spec, status, .. } = run;
        // A run that someone has deleted comes back under its name, and counts its records from 1 again.
        let opened = status.opened_at.map(|time| time.timestamp_millis()).unwrap_or_default();
        let about = About {
            id: digest(&format!("{} {opened}", run.id()), 16),
            incident: spec.incident.clone().map(String::from),
            run: Some(key.name.to_string()),
            namespace: key.namespace.to_string(),
            cluster: spec.cluster.to_string(),
            component: spec.component.to_string(),
            instance: None,
            node: None,
        };
        Self { about, cluster_uid: &spec.cluster_uid, records: &status.records }
    }
}

impl<'a> From<&'a Directive> for AuditTrail<'a> {
    fn from(directive: &'a Directive) -> Self {
        let id = digest(&format!("{} {}", directive.key, directive.spec.at.timestamp_millis()), 16);
        let (namespace, cluster) =
            directive.pause_order().map(|it| (it.namespace.to_string(), it.cluster.to_string())).unwrap_or_default();
        let about = About { id, namespace, cluster, node: Some(directive.node().name.to_string()), ..About::default() };
        Self { about, cluster_uid: "", records: &directive.status.records }
    }
}

impl<'a> From<&'a TeamPause> for AuditTrail<'a> {
    fn from(pause: &'a TeamPause) -> Self {
        Self { about: AuditTrail::from(&pause.as_directive()).about, cluster_uid: "", records: &pause.status.records }
    }
}

impl<'a> From<&'a CopyAccount> for AuditTrail<'a> {
    fn from(CopyAccount { key, spec, status, .. }: &'a CopyAccount) -> Self {
        // An account that someone has deleted comes back under its name, and counts its records from 1 again.
        let opened = status.records.first().map(|record| record.time.timestamp_millis()).unwrap_or_default();
        let about = About {
            id: digest(&format!("{key} {opened}"), 16),
            namespace: spec.namespace.to_string(),
            cluster: spec.cluster.to_string(),
            component: spec.component.to_string(),
            ..About::default()
        };
        Self { about, cluster_uid: &status.cluster_uid, records: &status.records }
    }
}
