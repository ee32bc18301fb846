//! Provisioners of local volumes, each writing PVs the way its namesake does.

use anyhow::Result;
use serde_json::{Value, json};

use super::node::NodeSpec;
use crate::api::object::merged;
use crate::kubeblocks::keys::HOSTNAME;
use crate::simulation::Simulation;
use crate::{Kind, Object, locked};

pub(crate) const TOPOLVM_NODE: &str = "topology.topolvm.io/node";
pub(crate) const OPENEBS_NODE: &str = "openebs.io/nodename";
const STATIC_DISKS_PER_MACHINE: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// `hostPath`, pinned by hostname. The default class.
    #[default]
    LocalPath,
    /// `local` PVs made in advance, three on each machine, from the moment a cluster asks for this class.
    Static,
    TopoLvm,
    OpenEbs,
}

impl Storage {
    pub const ALL: [Self; 4] = [Self::LocalPath, Self::Static, Self::TopoLvm, Self::OpenEbs];

    pub fn class_name(self) -> &'static str {
        match self {
            Self::LocalPath => "local-path",
            Self::Static => "local-static",
            Self::TopoLvm => "topolvm",
            Self::OpenEbs => "openebs-lvm",
        }
    }

    fn provisioner(self) -> &'static str {
        match self {
            Self::LocalPath => "rancher.io/local-path",
            Self::Static => "local-volume-provisioner",
            Self::TopoLvm => "topolvm.io",
            Self::OpenEbs => "local.csi.openebs.io",
        }
    }

    pub(crate) fn class(self) -> Value {
        let is_default = (self == Self::default()).to_string();
        json!({
            "metadata": {"name": self.class_name(),
                         "annotations": {"storageclass.kubernetes.io/is-default-class": is_default}},
            "provisioner": if self == Self::Static { "kubernetes.io/no-provisioner" } else { self.provisioner() },
            "volumeBindingMode": "WaitForFirstConsumer",
            "reclaimPolicy": "Delete",
        })
    }

    fn volume(self, name: &str, node: &NodeSpec, size: &str) -> Value {
        let csi = json!({"csi": {"driver": self.provisioner(), "volumeHandle": name, "fsType": "ext4"}});
        let path = format!("/mnt/disks/{name}");
        let (key, source) = match self {
            Self::LocalPath => (HOSTNAME, json!({"hostPath": {"path": path, "type": "DirectoryOrCreate"}})),
            Self::Static => (HOSTNAME, json!({"local": {"path": path}})),
            Self::TopoLvm => (TOPOLVM_NODE, csi),
            Self::OpenEbs => (OPENEBS_NODE, csi),
        };
        let pin = json!({"key": key, "operator": "In", "values": [node.labels.get(key)]});
        let spec = json!({
            "capacity": {"storage": size},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.class_name(),
            "persistentVolumeReclaimPolicy": "Delete",
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [pin]}]}},
        });
        json!({"metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": self.provisioner()}},
               "spec": merged(spec, source)})
    }
}

pub(crate) fn is_on(volume: &Value, node: &NodeSpec) -> bool {
    let pin = &volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0];
    node.labels.get(pin.text("/key")).is_some_and(|value| value == pin.text("/values/0"))
}

pub(super) async fn pass(sim: &Simulation) {
    for volume in sim.cache.all(Kind::PersistentVolume) {
        let doomed = volume.phase() == "Released" && volume.text("/spec/persistentVolumeReclaimPolicy") == "Delete";
        if doomed && !volume.is_terminating() {
            // Someone may have set it to Retain a moment ago.
            let unchanged = json!({"preconditions": {"resourceVersion": volume["metadata"]["resourceVersion"]}});
            sim.note(sim.cache.delete(Kind::PersistentVolume, &volume, unchanged).await);
        }
    }
    for claim in sim.cache.all(Kind::PersistentVolumeClaim) {
        sim.note(provision(sim, &claim).await);
    }
    for volume in static_volumes(sim) {
        sim.note(sim.cache.ensure(Kind::PersistentVolume, volume).await);
    }
}

async fn provision(sim: &Simulation, claim: &Value) -> Result<()> {
    if !claim.text("/spec/volumeName").is_empty() || claim.is_terminating() {
        return Ok(());
    }
    let class = claim.text("/spec/storageClassName");
    let storage = Storage::ALL.into_iter().find(|it| it.class_name() == class && *it != Storage::Static);
    let machine = locked(&sim.machines).by_name.get(claim.annotation("volume.kubernetes.io/selected-node")).cloned();
    let (Some(storage), Some(machine)) = (storage, machine.filter(|machine| machine.powered)) else { return Ok(()) };
    let size = claim.text("/spec/resources/requests/storage");
    let mut volume = storage.volume(&format!("pvc-{}", claim.uid()), &machine.spec, size);
    volume["spec"]["claimRef"] = claim_ref(claim);
    sim.cache.ensure(Kind::PersistentVolume, volume).await.map(drop)
}

pub(crate) fn claim_ref(claim: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
           "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid()})
}

fn static_volumes(sim: &Simulation) -> Vec<Value> {
    let machines = locked(&sim.machines);
    let mut volumes = vec![];
    for machine in machines.by_name.values().filter(|machine| machines.static_disks && machine.powered) {
        for disk in 0..STATIC_DISKS_PER_MACHINE {
            let name = format!("local-pv-{}-{}-{disk}", machine.spec.name, machine.generation);
            volumes.push(Storage::Static.volume(&name, &machine.spec, "100Gi"));
        }
    }
    volumes
}
