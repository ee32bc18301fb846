//! The `nodeFencing` of a HealingPolicy.

use kbheal_model::{
    fence::{Method, Remediator},
    fixed_schema,
    time::Duration,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::{Name, positive};

/// Has medik8s switch a node off before its instances are rebuilt.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct NodeFencing {
    template: Template,
    /// How long kbheal waits for evidence of the fence before it asks a person.
    #[schemars(extend("x-check" = "positive-duration"))]
    #[serde(default = "ten_minutes", deserialize_with = "positive")]
    timeout: Duration,
    /// self-node-remediation reports success when enough time has passed for a reboot, without seeing one. Set this to
    /// take that report for evidence.
    #[serde(default)]
    accept_timer: bool,
    /// Where medik8s keeps the Leases of nodes. If you change it, change the chart's `nodeLeaseNamespace` too.
    #[serde(default = "medik8s_leases")]
    lease_namespace: Name,
}

/// The remediation template.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Template {
    /// The template's API version, like fence-agents-remediation.medik8s.io/v1alpha1.
    api_version: String,
    /// FenceAgentsRemediationTemplate or SelfNodeRemediationTemplate. kbheal refuses any other kind, such as one that
    /// deletes the machine.
    kind: TemplateKind,
    /// The template's namespace, in which kbheal also creates the remediation.
    namespace: Name,
    /// The template's name.
    name: Name,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct TemplateKind(Remediator);

fixed_schema!(TemplateKind, {
    "type": "string",
    "pattern": "^(FenceAgents|SelfNode)RemediationTemplate$",
    "x-check": "template-kind",
});

impl NodeFencing {
    pub fn method(&self) -> Method {
        Method {
            remediator: self.template.kind.0,
            namespace: self.template.namespace.0.as_str().into(),
            template: self.template.name.0.as_str().into(),
            lease_namespace: self.lease_namespace.0.as_str().into(),
            timeout: self.timeout,
            accepts_timer: self.accept_timer,
        }
    }

    pub fn api_version_fault(&self) -> Option<String> {
        let Template { api_version, kind, .. } = &self.template;
        let right = format!("{}/v1alpha1", kind.0.group());
        (*api_version != right).then(|| format!("the apiVersion of a {} is {right}", String::from(*kind)))
    }
}

impl TryFrom<String> for TemplateKind {
    type Error = String;

    fn try_from(kind: String) -> Result<Self, String> {
        let choices = "use a FenceAgentsRemediationTemplate or a SelfNodeRemediationTemplate";
        match Remediator::ALL.iter().map(|known| Self(*known)).find(|known| String::from(*known) == kind) {
            Some(Self(Remediator::MachineDeletionRemediation)) => {
                Err(format!("this template deletes the machine, and its disks with it: {choices}"))
            }
            known => known.ok_or_else(|| format!("kbheal cannot tell what {kind:?} does to a machine: {choices}")),
        }
    }
}

impl From<TemplateKind> for String {
    fn from(kind: TemplateKind) -> Self {
        format!("{:?}Template", kind.0)
    }
}

fn ten_minutes() -> Duration {
    Duration::minutes(10)
}

fn medik8s_leases() -> Name {
    Name("medik8s-leases".to_owned())
}
