use std::collections::BTreeMap;

use kbheal_model::{Labels, hold::Reason, time::Duration};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Expectation, PostProvisionExpectation};
use crate::fields::present;

/// Each event is a key of a step, and a variant with its value.
macro_rules! events {
    ($($(#[$description:meta])* $variant:ident($value:ty) = $field:ident $key:literal,)+) => {
        /// At most one event, and then what must be so.
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub struct Step {
            /// The time since the start, up to 31d. By default, the time of the step before.
            #[serde(deserialize_with = "present")]
            pub at: Option<Duration>,
            $($(#[$description])* #[serde(deserialize_with = "present")] $field: Option<$value>,)+
            /// With `approve`: the holds to lift.
            #[serde(rename = "override")]
            pub overrides: Vec<Reason>,
            /// What must be true of each instance that you name. The test compares only the fields that you give.
            pub expect: BTreeMap<String, Expectation>,
            /// What must be true of the latest PostProvisionRun of each component that you name, like db-mysql.
            pub expect_post_provision: BTreeMap<String, PostProvisionExpectation>,
        }

        #[derive(Clone, Copy)]
        pub enum Event<'a> { $($variant(&'a $value),)+ }

        impl Step {
            /// Each with its key.
            pub fn events(&self) -> impl Iterator<Item = (&'static str, Event<'_>)> {
                [$(self.$field.as_ref().map(|value| ($key, Event::$variant(value))),)+].into_iter().flatten()
            }
        }
    };
}

events! {
    /// This Node is deleted, so `node.gone` is true.
    DeleteNode(String) = delete_node "deleteNode",
    /// This node stops answering, and its Node stays. After 5 minutes, `pod.terminating` is true.
    CutOffNode(String) = cut_off_node "cutOffNode",
    /// This node is down and tainted out-of-service, so `node.gone` is true.
    OutOfService(String) = out_of_service "outOfService",
    /// Another machine takes this node's name, so `node.replaced` is true. Its instances crash on blank disks.
    ReplaceNode(String) = replace_node "replaceNode",
    /// This node is back and Ready. Disks that `replaceNode` left blank stay blank until `recover`.
    RestoreNode(String) = restore_node "restoreNode",
    /// Every Node in this zone is deleted.
    DeleteZone(String) = delete_zone "deleteZone",
    /// Every node in this zone stops answering.
    CutOffZone(String) = cut_off_zone "cutOffZone",
    /// Every node in this zone is back.
    RestoreZone(String) = restore_zone "restoreZone",
    /// A node gets a taint. No pod is evicted for it.
    TaintNode(Taint) = taint_node "taintNode",
    /// A node reports a condition. Its pods stay healthy unless the condition is Ready.
    SetCondition(Condition) = set_condition "setCondition",
    /// This instance's PersistentVolume is deleted, so `volume.lost` is true.
    LoseVolume(String) = lose_volume "loseVolume",
    /// An instance goes into a crash loop, which a rebuild cures.
    Crash(Crash) = crash "crash",
    /// This instance stops crashing, or replicates again. That counts as lasting at once.
    Recover(String) = recover "recover",
    /// This instance stays Ready and stops replicating, so it fails its proof until `recover` or a rebuild.
    StopReplicating(String) = stop_replicating "stopReplicating",
    /// This instance stays Ready and loses its role.
    LoseRole(String) = lose_role "loseRole",
    /// An instance's pod gets annotations.
    AnnotatePod(Annotations) = annotate_pod "annotatePod",
    /// From now on these are the alerts that fire. Before the first such step, alerts are unknown.
    Alerts(Alerts) = alerts "alerts",
    /// Someone runs `kbheal evacuate` for this node.
    Evacuate(String) = evacuate "evacuate",
    /// Someone runs `kbheal evacuate --cancel` for this node.
    CancelEvacuation(String) = cancel_evacuation "cancelEvacuation",
    /// Someone runs `kbheal write-off` for this node.
    WriteOff(String) = write_off "writeOff",
    /// This cluster or node gets the annotation kbheal.io/paused.
    Pause(String) = pause "pause",
    /// This cluster or node loses the annotation kbheal.io/paused.
    Resume(String) = resume "resume",
    /// Someone runs `kbheal approve` for this instance's incident. An approval that the command would refuse changes
    /// nothing.
    Approve(String) = approve "approve",
    /// The operator fails the rebuild of this instance that is under way.
    FailRebuild(String) = fail_rebuild "failRebuild",
    /// Someone runs `kbheal post-provision retry` for this component, named like db-mysql.
    RetryPostProvision(String) = retry_post_provision "retryPostProvision",
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Taint {
    /// The node's name.
    pub node: String,
    /// The taint's key.
    pub key: String,
    /// The taint's value.
    #[serde(default)]
    pub value: String,
    /// The taint's effect, by default NoSchedule.
    pub effect: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// The node's name.
    pub node: String,
    /// The condition's type, like Ready or DiskPressure.
    pub r#type: String,
    /// The condition's status, by default "True".
    pub status: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Crash {
    /// The instance's name.
    pub instance: String,
    /// The crashed container's log, for `logMatches` and `logShows`.
    #[serde(default)]
    pub log: String,
    /// `pod.exitCode`, by default 1.
    pub exit_code: Option<i32>,
    /// `pod.restarts`, by default 3. It does not grow by itself.
    pub restarts: Option<u32>,
    /// `pod.message`.
    #[serde(default)]
    pub message: String,
    /// The container stays up and unready, as under Patroni. There is no crash loop and no restart.
    #[serde(default)]
    pub keeps_running: bool,
    /// `pod.oomKilled`.
    #[serde(default)]
    pub oom_killed: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Annotations {
    /// The instance's name.
    pub instance: String,
    /// The annotations, which replace all that the pod had.
    pub annotations: Labels,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// The names of alerts, by instance.
    pub instances: BTreeMap<String, Vec<String>>,
    /// The names of alerts, by node.
    pub nodes: BTreeMap<String, Vec<String>>,
    /// Prometheus does not answer, so alerts are unknown.
    pub unknown: bool,
}
