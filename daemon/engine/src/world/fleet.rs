//! The replicas with their disks, claims and pods, and what is true of them whatever the daemon believes.

use kbheal_model::*;
use kbheal_policy::policy_test::ProofOutcome;

use super::World;

const VOLUME_BYTES: u64 = 10 << 30;
const AGENT_PORT: u16 = 3501;
/// From the block that is reserved for documentation. Nothing is ever sent to it.
const POD_ADDRESS: &str = "192.0.2.1";

#[derive(Clone, Default)]
pub struct Replica {
    pub namespace: Text,
    pub name: Text,
    pub cluster: Text,
    pub component: Text,
    pub set: Text,
    /// Volume name to claim name.
    pub claims: Labels,
    pub storage_class: Text,
    /// Its volumes can follow it to any node.
    pub is_mobile: bool,
    pub pod_labels: Labels,
    pub needs: Needs,
    /// Its definition declares a postProvision action.
    pub has_action: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Good,
    Blank,
    Corrupt,
    /// Another database's data, on which this one starts all the same.
    Foreign,
    /// Restored, but without the stage that runs on the started database.
    HalfRestored,
    /// It starts and calls itself a replica, but never catches up.
    Stale,
}

pub struct Disk {
    /// For a mobile volume, where it was last attached.
    pub machine: Text,
    pub content: Content,
    /// A test's word on how the database crashes on it, which goes before the content.
    pub symptom: Option<Symptom>,
    /// The same for what the proof says.
    pub proof: Option<ProofOutcome>,
    pub restored_from: Option<Text>,
    /// Until then the database copies from its peers, and is not Ready.
    pub filled_at: Option<time::Time>,
}

/// How a database that does not start looks from outside.
#[derive(Clone)]
pub struct Symptom {
    pub restarts: i64,
    pub exit_code: i64,
    pub message: Text,
    pub log: String,
    pub keeps_running: bool,
    pub oom_killed: bool,
}

impl Default for Symptom {
    fn default() -> Self {
        Self {
            restarts: 3,
            exit_code: 1,
            message: Text::default(),
            log: String::new(),
            keeps_running: false,
            oom_killed: false,
        }
    }
}

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().copied().collect()
}

pub fn pinned_by(label: &str, value: &str) -> Vec<NodeTerm> {
    vec![NodeTerm { match_expressions: vec![Requirement::is(label, value)], ..NodeTerm::default() }]
}

impl Replica {
    pub fn key_of(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    /// Its pod as it is before a kubelet has reported on it.
    pub fn pod(&self, uid: Text, node: Option<Text>) -> Pod {
        let mut pod_labels = labels(&[(CLUSTER_LABEL, &self.cluster), (COMPONENT_LABEL, &self.component)]);
        pod_labels.extend(self.pod_labels.iter());
        Pod {
            key: self.key_of(&self.name),
            uid,
            set: Some(self.set.clone()),
            labels: pod_labels,
            ip: POD_ADDRESS.into(),
            first_container: self.component.clone(),
            agent: node.as_ref().map(|_| Agent { port: AGENT_PORT, running: true, ..Agent::default() }),
            phase: if node.is_some() { "Running" } else { "Pending" }.into(),
            is_running: node.is_some(),
            unschedulable: node.is_none(),
            node,
            claims: self.claims.clone(),
            needs: self.needs.clone(),
            ..Pod::default()
        }
    }
}

impl World {
    /// Gives a replica its first volumes on this node.
    pub fn settle_in(&mut self, replica: &Replica, node: &str) {
        for claim in replica.claims.values() {
            let volume = self.provision(replica, claim, node, Content::Good);
            self.create_claim(replica, claim, Some(volume), None);
        }
    }

    pub(super) fn provision(&mut self, of: &Replica, claim: &str, node: &str, content: Content) -> Text {
        let uid = self.api.new_uid();
        let name = Text::from(format!("pv-{uid}"));
        self.disks.insert(
            name.clone(),
            Disk { machine: node.into(), content, symptom: None, proof: None, restored_from: None, filled_at: None },
        );
        self.api.put(PersistentVolume {
            key: Key::global(&name),
            uid,
            affinity: self.api.get(node).filter(|_| !of.is_mobile).map(self.affinity).unwrap_or_default(),
            storage_class: of.storage_class.clone(),
            driver: if of.is_mobile { "nfs" } else { "local" }.into(),
            bytes: VOLUME_BYTES,
            reclaim_policy: "Delete".into(),
            claim: Some(of.key_of(claim)),
            bound_at: Some(self.now),
            ..PersistentVolume::default()
        });
        name
    }

    pub(super) fn create_claim(&mut self, of: &Replica, name: &str, volume: Option<Text>, rebuilt_by: Option<&str>) {
        // The names of requests and new backups follow from a first claim's UID, and PolicyTests can state them.
        let first =
            volume.as_ref().filter(|_| rebuilt_by.is_none()).and_then(|name| self.api.get::<PersistentVolume>(name));
        let uid = first.map(|volume| volume.uid.clone()).unwrap_or_else(|| self.api.new_uid());
        self.api.put(PersistentVolumeClaim {
            key: of.key_of(name),
            uid,
            set: Some(of.set.clone()),
            phase: if volume.is_some() { "Bound" } else { "Pending" }.into(),
            volume,
            storage_class: of.storage_class.clone(),
            bytes: VOLUME_BYTES,
            deleting: false,
            modes: Modes::default(),
            rebuilt_by: rebuilt_by.map(Into::into),
        });
    }

    pub fn create_pod(&mut self, replica: &Replica, node: Option<&str>) {
        let uid = self.api.new_uid();
        self.api.put(Pod { created: Some(self.now), ..replica.pod(uid, node.map(Into::into)) });
    }

    pub fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.components.iter().flat_map(|replicas| replicas.iter())
    }

    pub fn find_replica(&self, name: &str) -> Option<&Replica> {
        self.replicas().find(|replica| replica.name == name)
    }

    pub fn pods_node(&self, instance: &str) -> Option<&Node> {
        self.api.get(self.api.get::<Pod>(instance)?.node.as_ref()?)
    }

    /// Its component is not stopped, and it has not been taken offline.
    pub fn is_meant_to_run(&self, replica: &Replica) -> bool {
        self.api.get::<Component>(&replica.set).is_some_and(|component| !component.stopped)
            && self.api.get::<InstanceSet>(&replica.set).is_none_or(|set| !set.offline.contains(&replica.name))
    }

    pub fn is_healthy(&self, instance: &str) -> bool {
        self.api.get::<Pod>(instance).is_some_and(|pod| pod.ready && !pod.terminating)
            && self.pods_node(instance).is_some_and(Node::is_ready)
    }

    pub fn is_primary(&self, instance: &str) -> bool {
        self.api.get::<Pod>(instance).and_then(Pod::role) == Some("primary")
    }

    pub fn is_stale(&self, instance: &str) -> bool {
        self.find_replica(instance)
            .is_some_and(|replica| self.contents(replica).any(|it| matches!(it, Content::Stale | Content::Foreign)))
    }

    pub fn volume_of_claim(&self, claim: &str) -> Option<&PersistentVolume> {
        self.api.get(self.api.get::<PersistentVolumeClaim>(claim)?.volume.as_ref()?)
    }

    pub fn has_pending_claim(&self, replica: &Replica) -> bool {
        let mut claims = replica.claims.values().filter_map(|claim| self.api.get::<PersistentVolumeClaim>(claim));
        claims.any(|claim| claim.phase == "Pending")
    }

    /// The name of its first volume, even if that object is gone.
    pub fn volume_name(&self, replica: &Replica) -> Option<&Text> {
        self.api.get::<PersistentVolumeClaim>(replica.claims.values().next()?)?.volume.as_ref()
    }

    pub fn first_disk(&self, replica: &Replica) -> Option<&Disk> {
        self.disks.get(self.volume_name(replica)?)
    }

    pub fn disk_of(&self, instance: &str) -> Option<&Disk> {
        self.first_disk(self.find_replica(instance)?)
    }

    pub fn disk_mut(&mut self, instance: &str) -> Option<&mut Disk> {
        let name = self.volume_name(self.find_replica(instance)?)?.clone();
        self.disks.get_mut(&name)
    }

    pub fn contents<'a>(&'a self, replica: &'a Replica) -> impl Iterator<Item = Content> {
        let content = |claim: &Text| Some(self.disks.get(&self.volume_of_claim(claim)?.key.name)?.content);
        replica.claims.values().map(move |claim| content(claim).unwrap_or(Content::Blank))
    }
}
