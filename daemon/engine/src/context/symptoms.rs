//! What is wrong with an instance, in a few words.

use kbheal_model::{
    InstanceId, PersistentVolume, admits,
    facts::Facts,
    incident::Plight,
    replica_group::{Instance, ReplicaGroup},
};

use super::Context;

impl Context {
    pub(crate) fn plight(&self, group: &ReplicaGroup, instance: &Instance) -> Plight {
        let is_replaced = self.findings.get(&group.id_of(instance)).is_some_and(|it| it.facts.node.replaced);
        let has_lost_node = instance.location.name().is_some() && !instance.location.is_ready();
        match instance.is_up() {
            true => Plight::Ready,
            false if has_lost_node || is_replaced || instance.disks.iter().any(|disk| disk.is_lost()) => Plight::Lost,
            false => Plight::Down,
        }
    }

    pub(crate) fn symptoms(&self, id: &InstanceId, facts: &Facts) -> String {
        let Facts { node, pod, volume, .. } = facts;
        let node_state = match node {
            _ if node.name.is_empty() => None,
            _ if !node.exists => Some("is deleted"),
            _ if node.gone => Some("is out of service"),
            _ if !node.ready => Some("is not Ready"),
            _ if node.evacuating => Some("is being emptied"),
            _ => node.replaced.then_some("has been replaced"),
        };
        let group = ReplicaGroup::find(&self.snapshot, &id.set());
        let instance = group.as_ref().and_then(|group| group.instance(&id.name));
        let pod_state = match pod {
            _ if !pod.exists => "is missing",
            _ if pod.terminating => "is terminating",
            _ if instance.and_then(|it| it.pod).is_some_and(|pod| pod.is_evicted) => "has been evicted",
            _ if pod.phase == "Failed" => "has ended in the phase Failed",
            _ if pod.phase == "Succeeded" => "has ended in the phase Succeeded",
            _ if pod.crash_looping => "is in a crash loop",
            _ if pod.unschedulable => "cannot be scheduled",
            _ if pod.passes_proof == Some(false) => "is Ready but fails its proof",
            _ if group.as_ref().zip(instance).is_some_and(|(group, it)| group.lacks_role(it)) => {
                "is Ready but has no role"
            }
            _ if pod.ready => "reports Ready",
            _ => "is not Ready",
        };
        let volumes = || instance.into_iter().flat_map(|instance| &instance.disks).filter_map(|disk| disk.volume);
        let lacks_affinity = volumes().any(|volume| volume.affinity.is_empty());
        let is_reached =
            |volume: &&PersistentVolume| self.snapshot.unordered().any(|node| admits(&volume.affinity, node));
        let stranded_by = volumes()
            .filter(|_| !volume.local)
            .filter(|volume| !is_reached(volume))
            .find_map(|volume| volume.tying_labels().next());
        let hint = stranded_by.map(|label| {
            format!("no node has its volume's label {label}; if that names a machine, list it in machineLabels")
        });
        let astray = instance
            .filter(|it| it.is_astray())
            .map(|_| "it runs on another node than its volume is pinned to".to_owned());
        let unproven = instance.filter(|it| it.is_unproven).map(|_| "its rebuild is not proven".to_owned());
        let volume_state = match volume {
            _ if volume.lost => Some("its volume is lost"),
            _ if volume.local => Some("its volume is local"),
            _ => lacks_affinity.then_some("its volume has no node affinity, so whether it is local is unknown"),
        };
        let home = instance.and_then(|it| it.location.node()).filter(|_| node.ready && !node.replaced && !volume.lost);
        let has_ended = instance.and_then(|it| it.pod).is_some_and(|pod| pod.has_finished() && !pod.terminating);
        let cure = home.and_then(|home| match pod {
            _ if has_ended => Some(format!(
                "nothing replaces such a pod until you run `kubectl delete pod -n {} {}`",
                id.namespace, id.name
            )),
            _ if home.unschedulable && volume.local && (pod.unschedulable || !pod.exists) => {
                Some(format!("its disk is whole, and `kubectl uncordon {}` brings it back", home.key))
            }
            _ => None,
        });
        let node = node_state.map(|state| format!("node {} {state}", node.name));
        let parts =
            [node, Some(format!("the pod {pod_state}")), volume_state.map(str::to_owned), hint, astray, unproven, cure];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
