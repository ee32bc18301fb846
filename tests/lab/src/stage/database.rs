//! What a story may ask of the database.

use kbheal_testbed::{Kind, Object, eventually};
use serde_json::{Value, json};

use super::{NAMESPACE, OrFail, PATIENCE, Stage, list};
use crate::{
    cluster::Machine,
    command::{command, output_of},
};

pub(super) const ROLE: &str = "kubeblocks.io/role";

/// A replica, and the machine that it was on when the story picked it.
pub struct Instance {
    pub name: String,
    pub machine: Machine,
}

impl Stage {
    pub async fn primary(&self) -> Instance {
        self.pick("a primary", |pod| pod.label(ROLE) == self.client.engine.roles[0]).await
    }

    /// The first by name, which is also the one that the operator backs up.
    pub async fn secondary(&self) -> Instance {
        self.pick("a secondary", |pod| pod.label(ROLE) == self.client.engine.roles[1]).await
    }

    pub async fn secondary_other_than(&self, other: &Instance) -> Instance {
        self.pick("another secondary", |pod| pod.label(ROLE) == self.client.engine.roles[1] && pod.name() != other.name)
            .await
    }

    pub async fn wait_until_primary(&self, instance: &Instance) {
        self.pick("that primary", |pod| pod.label(ROLE) == self.client.engine.roles[0] && pod.name() == instance.name)
            .await;
        self.write_more().await;
    }

    pub async fn instance_on(&self, machine: Machine) -> Instance {
        self.pick("a replica on that machine", |pod| pod.text("/spec/nodeName") == machine.name()).await
    }

    /// The instance of another component that shares this one's machine.
    pub async fn beside(&self, instance: &Instance, component: &str) -> Instance {
        let is_it = |pod: &&Value| {
            pod.label("apps.kubeblocks.io/component-name") == component
                && pod.text("/spec/nodeName") == instance.machine.name()
        };
        let pods = list(&self.api, Kind::Pod).await.or_fail();
        Instance {
            name: pods.iter().find(is_it).expect("they share machines").name().into(),
            machine: instance.machine,
        }
    }

    /// By the addon's usual method. Rows are written afterwards, so that a restore alone cannot pass a scene.
    pub async fn back_up(&self, name: &str) -> Value {
        let engine = self.client.engine;
        let policy = format!("{}-{}-backup-policy", self.cluster, engine.name);
        let spec = json!({"backupPolicyName": policy, "backupMethod": engine.backup_method});
        let backup = json!({"metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec});
        self.api.create(Kind::Backup, backup).await.or_fail();
        let has_ended = |backup: &Value| matches!(backup.phase(), "Completed" | "Failed");
        let ended = async || Some(self.get(Kind::Backup, name).await).filter(has_ended);
        let backup = eventually(&format!("the backup {name} ends"), PATIENCE, ended).await;
        assert!(backup.phase() == "Completed", "the backup {name} failed: {}", backup.text("/status/failureReason"));
        self.say(&format!("The backup {name} was taken from {}.", backup.text("/status/target/selectedTargetPods/0")));
        self.write_more().await;
        backup
    }

    pub async fn query(&self, instance: &Instance, statement: &str) -> String {
        let pod = self.get(Kind::Pod, &instance.name).await;
        self.client.query(pod.text("/status/podIP"), statement).await.or_fail()
    }

    /// In the database's container.
    pub fn shell(&self, instance: &Instance, script: &str) {
        let container = self.client.engine.name;
        output_of(
            command(&format!("kubectl exec --namespace {NAMESPACE} {} -c {container} -- sh -c", instance.name))
                .arg(script),
        )
        .or_fail();
    }

    pub async fn volume_of(&self, instance: &Instance) -> String {
        self.get(Kind::PersistentVolumeClaim, &format!("data-{}", instance.name)).await.text("/spec/volumeName").into()
    }

    pub(super) async fn pods(&self) -> Vec<Value> {
        let workload = format!("{}-{}", self.cluster, self.client.engine.name);
        let pods = list(&self.api, Kind::Pod).await.or_fail().into_iter();
        pods.filter(|pod| pod.text("/metadata/ownerReferences/0/name") == workload).collect()
    }

    async fn pick(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Instance {
        let find = async || self.pods().await.into_iter().find(|pod| pod.is_ready() && is_wanted(pod));
        let pod = eventually(&format!("there is {what}"), PATIENCE, find).await;
        Instance { name: pod.name().into(), machine: Machine::named(pod.text("/spec/nodeName")).or_fail() }
    }
}
