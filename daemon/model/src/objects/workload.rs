use crate::{ClaimTemplate, Declaration, Key, Labels, Pod, Text};

pub const COMPONENT_LABEL: &str = "apps.kubeblocks.io/component-name";
const TEMPLATE_LABEL: &str = "workloads.kubeblocks.io/template-name";
pub const PAUSED_ANNOTATION: &str = "kbheal.io/paused";

/// Whether this value of [`PAUSED_ANNOTATION`] pauses its Cluster or Node.
pub fn pauses(value: &str) -> bool {
    value != "false"
}

/// KubeBlocks gives a Component and its InstanceSet this one name.
pub fn set_name(cluster: &str, component: &str) -> Text {
    [cluster, component].join("-").into()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub key: Key,
    pub uid: Text,
    pub generation: i64,
    pub phase: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub deleting: bool,
    pub restoring: bool,
    pub is_trial: bool,
    pub paused: bool,
    /// The OpsRequests that the operator is running or has queued.
    pub queue: Vec<Text>,
    /// The phase of each sharding's own postProvision action.
    pub sharding_actions: Labels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Component {
    pub key: Key,
    pub definition: Text,
    pub service_version: Text,
    pub sharding: Option<Text>,
    pub phase: Text,
    pub stopped: bool,
    pub deleting: bool,
    pub uid: Text,
    pub resource_version: String,
    pub observed_generation: i64,
    pub restore_done: bool,
    pub scaling_in: Option<Text>,
    pub post_provision_mark: Option<Text>,
    /// Only KubeBlocks 1.1 says so.
    pub post_provision_failed: bool,
    pub volume_templates: Vec<ClaimTemplate>,
}

impl Component {
    /// Whether data files of this version of the engine are from across a major upgrade. A definition that spells out
    /// two numbers, as `mysql-8.4` does, shows that the second is part of the major version.
    pub fn is_other_major(&self, version: &str) -> bool {
        let numbers = |version: &str, count| version.split('.').take(count).collect::<Vec<_>>().join(".");
        let spells_two = format!("{}-", self.definition).contains(&format!("-{}-", numbers(&self.service_version, 2)));
        let count = if spells_two { 2 } else { 1 };
        !version.is_empty()
            && !self.service_version.is_empty()
            && numbers(version, count) != numbers(&self.service_version, count)
    }

    /// Whether this version of the engine came after the one that runs, as far as both are spelled out.
    pub fn runs_earlier_than(&self, version: &str) -> bool {
        let numbers = |version: &str| -> Vec<u64> {
            version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
        };
        let mut pairs = numbers(&self.service_version).into_iter().zip(numbers(version));
        pairs.find(|(own, other)| own != other).is_some_and(|(own, other)| own < other)
    }

    /// Changes only when the operator gets to the end of a reconcile.
    pub fn status_digest(&self) -> String {
        format!("{}/{}", self.phase, self.observed_generation)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ComponentDefinition {
    pub key: Key,
    pub service_kind: Text,
    pub post_provision: Option<Declaration>,
    pub can_switch_over: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstanceSet {
    pub key: Key,
    pub cluster: Text,
    pub component: Text,
    /// The desired instances, or `None` where the operator publishes them compressed.
    pub instances: Option<Vec<Text>>,
    pub offline: Vec<Text>,
    pub has_roles: bool,
    pub primary_role: Option<Text>,
    pub voting_roles: Box<[Text]>,
    pub volume_templates: Vec<ClaimTemplate>,
    /// Whether the user, not an earlier rebuild, put a host name in the pods' node selector.
    pub selects_hostname: bool,
    pub paused: bool,
    pub deleting: bool,
    /// The status describes an older spec, so `instances` may be out of date.
    pub outdated: bool,
    /// Every replica is up to date and Ready: the precondition `RuntimeReady`.
    pub all_ready: bool,
    /// Apart, so that the many sets without any are the smaller.
    pub quirks: Option<Box<Quirks>>,
}

/// Settings of an InstanceSet that get in the way of a rebuild.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quirks {
    /// A deleted pod is not created again while the one before it is unhealthy.
    pub is_ordered: bool,
    pub uses_instance_api: bool,
    /// The node that every pod is bound to, past the scheduler.
    pub node_name: Option<Text>,
    pub templates: Vec<InstanceTemplate>,
    /// By volume template, where its claims do not have the usual names.
    pub claim_prefixes: Labels,
    /// The host name that the operator will give each instance's next pod.
    pub pins: Labels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct InstanceTemplate {
    pub name: Text,
    pub node_name: Option<Text>,
    pub has_own_volumes: bool,
}

impl InstanceSet {
    pub fn claim_name(&self, template: &str, instance: &str) -> Text {
        match self.quirks.as_ref().and_then(|quirks| quirks.claim_prefixes.get(template)) {
            Some(prefix) => format!("{}{}", prefix, instance.strip_prefix(self.key.name.as_str()).unwrap_or(instance)),
            None => format!("{template}-{instance}"),
        }
        .into()
    }

    /// With flat ordinals only the pod's label tells.
    pub fn template_of(&self, pod: &Pod) -> Option<&InstanceTemplate> {
        let by_name =
            || Some(pod.key.name.strip_prefix(self.key.name.as_str())?.strip_prefix('-')?.rsplit_once('-')?.0);
        let name = pod.labels.get(TEMPLATE_LABEL).map(Text::as_str).or_else(by_name)?;
        self.quirks.as_ref()?.templates.iter().find(|template| template.name == name)
    }

    /// The node that the pod is bound to by its template, if any.
    pub fn node_name_of(&self, pod: &Pod) -> Option<&Text> {
        self.template_of(pod).and_then(|template| template.node_name.as_ref()).or(self
            .quirks
            .as_ref()?
            .node_name
            .as_ref())
    }
}
