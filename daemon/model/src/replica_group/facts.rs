//! Gathers the CEL variables of a group and its instances.

use super::{Disk, Instance, ReplicaGroup};
use crate::{Pod, facts::*, replica_group::Location};

impl Facts {
    pub fn gather<'a>(group: &ReplicaGroup<'a>, instance: &Instance<'a>, node_replaced: bool) -> Self {
        let is_twin =
            |peer: &&Instance| peer.is_healthy() && peer.pod.map(|pod| pod.setup) == instance.pod.map(|pod| pod.setup);
        let healthy_twins = group.peers_of(instance).filter(is_twin).count() as i64;
        let telling_disk = instance.disks.iter().find(|disk| disk.local_volume().is_some()).or(instance.disks.first());
        Self {
            node: NodeFacts { replaced: node_replaced, ..NodeFacts::of(instance.location) },
            volume: VolumeFacts {
                local: instance.local_volume().is_some(),
                lost: instance.disks.iter().any(Disk::is_lost),
                storage_class: telling_disk
                    .and_then(|disk| disk.claim)
                    .map(|claim| claim.storage_class.clone())
                    .unwrap_or_default(),
            },
            pod: PodFacts {
                name: instance.name.to_owned(),
                healthy_twins,
                ..instance.pod.map(PodFacts::of).unwrap_or_default()
            },
            component: ComponentFacts::of(group),
            cluster: ClusterFacts::of(group),
        }
    }
}

impl NodeFacts {
    pub fn of(location: Location) -> Self {
        let node = location.node();
        Self {
            name: location.name().unwrap_or_default().into(),
            exists: node.is_some(),
            ready: location.is_ready(),
            gone: location.is_gone(),
            zone: location.zone().unwrap_or_default().into(),
            labels: node.map(|node| node.labels.clone()).unwrap_or_default(),
            taints: node.map(|node| node.taints.clone()).unwrap_or_default(),
            conditions: node.map(|node| node.conditions.clone()).unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl PodFacts {
    fn of(pod: &Pod) -> Self {
        Self {
            name: pod.key.name.clone(),
            exists: true,
            phase: pod.phase.clone(),
            ready: pod.ready && !pod.is_on_probation,
            terminating: pod.terminating,
            unschedulable: pod.unschedulable,
            crash_looping: pod.is_crash_looping(),
            restarts: pod.restarts,
            exit_code: pod.exit_code,
            waiting_reason: pod.waiting_reason.clone(),
            message: pod.message.clone(),
            role: pod.role().unwrap_or_default().into(),
            labels: pod.labels.clone(),
            oom_killed: pod.oom_killed,
            ..Self::default()
        }
    }
}

impl ComponentFacts {
    pub fn of(group: &ReplicaGroup) -> Self {
        Self {
            name: group.set.component.clone(),
            definition: group.component.definition.clone(),
            service_kind: group.service_kind.to_owned(),
            sharding: group.component.sharding.clone().unwrap_or_default(),
            phase: group.component.phase.clone(),
            replicas: group.instances.len() as i64,
            healthy_replicas: group.healthy_count() as i64,
            lost_replicas: group.lost_count() as i64,
        }
    }
}

impl ClusterFacts {
    pub fn of(group: &ReplicaGroup) -> Self {
        Self {
            name: group.cluster.key.name.clone(),
            namespace: group.cluster.key.namespace.clone(),
            phase: group.cluster.phase.clone(),
            labels: group.cluster.labels.clone(),
            annotations: group.cluster.annotations.clone(),
            namespace_labels: group.namespace.map(|namespace| namespace.labels.clone()),
        }
    }
}
