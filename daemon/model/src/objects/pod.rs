use crate::{Agent, CLUSTER_LABEL, Key, LabelSelector, Labels, Needs, Text, time::Time};

const KIN_LABELS: [&str; 2] = [CLUSTER_LABEL, "workloads.kubeblocks.io/instance"];
pub const ROLE_LABEL: &str = "kubeblocks.io/role";
/// On the pods that ask an autoscaler for a node, or keep one. Its value says which.
pub const PLACEHOLDER_LABEL: &str = "kbheal.io/placeholder";
/// Cluster Autoscaler ignores pods below it, and any ordinary pod preempts it.
pub const PLACEHOLDER_PRIORITY: i32 = -10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub key: Key,
    pub uid: Text,
    /// The InstanceSet that controls it. A backup or restore pod has none.
    pub set: Option<Text>,
    pub labels: Labels,
    pub node: Option<Text>,
    pub ip: Text,
    pub host_ip: Text,
    pub agent: Option<Agent>,
    pub phase: Text,
    /// The kubelet has stopped it, for want of memory or disk on its node.
    pub is_evicted: bool,
    pub ready: bool,
    pub ready_since: Option<Time>,
    /// When it stopped being Ready, if it ever was.
    pub ready_until: Option<Time>,
    pub created: Option<Time>,
    /// A container of it has been started, and it has not finished.
    pub is_running: bool,
    pub terminating: bool,
    pub unschedulable: bool,
    /// It has no node, or its kubelet reports that every container still waits for its first start.
    pub never_started: bool,
    pub restarts: i64,
    pub exit_code: i64,
    pub waiting_reason: Text,
    pub message: Text,
    /// The latest crash of each container that is in a crash loop, and each container that runs without being ready.
    pub crashes: Vec<Crash>,
    /// It has started again since those crashes, and that has yet to last. The snapshot fills it in.
    pub is_on_probation: bool,
    /// By convention it runs the database.
    pub first_container: Text,
    /// A container of it was last stopped for want of memory.
    pub oom_killed: bool,
    /// The same for pods of the same revision, images, resources and settings.
    pub setup: u64,
    pub annotations: Labels,
    /// Volume name to claim name.
    pub claims: Labels,
    pub needs: Needs,
}

impl Pod {
    /// The scheduler no longer counts it.
    pub fn has_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Its node, if it is an instance.
    pub(crate) fn instance_on(&self) -> Option<&Text> {
        self.node.as_ref().filter(|_| self.set.is_some())
    }

    /// The names of its cluster and its InstanceSet, as its labels have them.
    pub fn kin(&self) -> impl Iterator<Item = Key> {
        KIN_LABELS.iter().filter_map(|label| Some(self.key.sibling(self.labels.get(label)?)))
    }

    pub fn repels_beyond_kin(&self) -> bool {
        let mut rules = self.needs.anti_affinity.iter();
        rules.any(|rule| !rule.is_for_own_namespace() || self.kin_demanded_by(rule.label_selector.as_ref()).is_none())
    }

    /// The one of [`Self::kin`] that every pod which the selector matches must have.
    pub fn kin_demanded_by(&self, selector: Option<&LabelSelector>) -> Option<Key> {
        let own =
            |label: &&str| self.labels.get(label).filter(|own| selector.and_then(|it| it.required(label)) == Some(own));
        KIN_LABELS.iter().find_map(own).map(|name| self.key.sibling(name))
    }

    pub fn is_crash_looping(&self) -> bool {
        self.crashes.iter().any(|crash| !crash.still_runs)
    }

    /// With no readiness probe a pod is Ready at each restart, which must not end its crash loop.
    pub(crate) fn carry_crashes_over(&mut self, earlier: &Self) {
        if self.uid == earlier.uid && earlier.is_crash_looping() && !self.is_crash_looping() {
            (self.crashes, self.is_on_probation) = (earlier.crashes.clone(), true);
        }
    }

    pub fn role(&self) -> Option<&str> {
        self.labels.get(ROLE_LABEL).map(Text::as_str)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crash {
    pub container: Text,
    /// Which start of the container crashed, counted from zero.
    pub run: i64,
    /// Whether the kubelet now files that run's log as the previous one.
    pub previous: bool,
    /// It has not crashed. A supervisor such as Patroni can stay up around a database that does not start.
    pub still_runs: bool,
}
