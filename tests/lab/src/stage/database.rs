//! What a story may ask of the database.

use anyhow::ensure;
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

impl Instance {
    pub fn ordinal(&self) -> u8 {
        self.name.rsplit('-').next().and_then(|end| end.parse().ok()).expect("an instance's name ends in its ordinal")
    }

    pub(super) fn component(&self) -> &str {
        self.name.rsplit_once('-').unwrap_or_default().0
    }
}

impl Stage {
    pub async fn primary(&self) -> Instance {
        self.pick("a primary", |pod| self.leads(pod)).await
    }

    /// The first by name, which is also the one that the operator backs up.
    pub async fn secondary(&self) -> Instance {
        self.pick("a secondary", |pod| self.follows(pod)).await
    }

    pub async fn secondary_other_than(&self, other: &Instance) -> Instance {
        self.pick("another secondary", |pod| self.follows(pod) && pod.name() != other.name).await
    }

    pub async fn member(&self, ordinal: u8) -> Instance {
        self.pick("that member", |pod| pod.name().ends_with(&format!("-{ordinal}"))).await
    }

    pub async fn wait_until_primary(&self, instance: &Instance) {
        self.pick("that primary", |pod| self.leads(pod) && pod.name() == instance.name).await;
        self.write_more().await;
    }

    pub(super) fn leads(&self, pod: &Value) -> bool {
        self.engine().roles.as_ref().is_some_and(|[leader, _]| pod.label(ROLE) == leader)
    }

    fn follows(&self, pod: &Value) -> bool {
        self.engine().roles.as_ref().is_some_and(|[_, follower]| pod.label(ROLE) == follower)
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

    fn backup_policy(&self) -> String {
        format!("{}-{}-backup-policy", self.cluster, self.engine().component)
    }

    pub async fn take_backups_from_the_primary(&self) {
        let change = json!({"spec": {"target": {"podSelector": {"matchLabels": {"kubeblocks.io/role": "primary"}}}}});
        self.api.patch(Kind::BackupPolicy, &super::key(&self.backup_policy()), change).await.or_fail();
    }

    /// By the addon's usual method. Rows are written afterwards, so that a restore alone cannot pass a scene.
    pub async fn back_up(&self, name: &str) -> Value {
        let spec = json!({"backupPolicyName": self.backup_policy(), "backupMethod": self.engine().backup_method});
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

    pub async fn wait_for_answer(&self, instance: &Instance, statement: &str, wanted: &str) {
        let ask = async || {
            let pod = self.get(Kind::Pod, &instance.name).await;
            let answer = self.client.query(pod.text("/status/podIP"), statement).await?;
            ensure!(answer == wanted, "it answers {answer:?}");
            Ok(())
        };
        eventually(&format!("{} answers {wanted:?}", instance.name), PATIENCE, ask).await;
    }

    /// In the database's container.
    pub fn shell(&self, instance: &Instance, script: &str) {
        let container = &self.engine().component;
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
        let has_rows = |pod: &Value| {
            let owner = |kind| pod.label(&format!("apps.kubeblocks.io/{kind}-name")) == self.engine().component;
            pod.label("app.kubernetes.io/instance") == self.cluster && (owner("component") || owner("sharding"))
        };
        list(&self.api, Kind::Pod)
            .await
            .or_fail()
            .into_iter()
            .filter(|pod| pod.is_instance() && has_rows(pod))
            .collect()
    }

    async fn pick(&self, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Instance {
        let find = async || self.pods().await.into_iter().find(|pod| pod.is_ready() && is_wanted(pod));
        let pod = eventually(&format!("there is {what}"), PATIENCE, find).await;
        Instance { name: pod.name().into(), machine: Machine::named(pod.text("/spec/nodeName")).or_fail() }
    }
}
