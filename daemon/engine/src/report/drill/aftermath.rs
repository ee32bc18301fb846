//! A component as Kubernetes and the operator leave it a few minutes after some of its nodes were lost.

use std::collections::BTreeSet;

use kbheal_model::{
    Cluster, Component, Node, Pod, ROLE_LABEL,
    replica_group::{Instance, Location, ReplicaGroup},
};

pub(super) struct Aftermath<'a> {
    before: &'a ReplicaGroup<'a>,
    cluster: Cluster,
    component: Component,
    /// One for each instance.
    changes: Vec<Change>,
}

enum Change {
    None,
    Lost(Pod),
    CutOff(Pod, Box<Node>),
    Promoted(Pod),
}

impl<'a> Aftermath<'a> {
    pub fn of(before: &'a ReplicaGroup<'a>, lost: &BTreeSet<&str>, are_unreachable: bool) -> Self {
        let is_lost = |instance: &Instance| instance.location.name().is_some_and(|name| lost.contains(name));
        let loses_primary = |role: &&str| {
            before
                .instances
                .iter()
                .any(|one| is_lost(one) && one.is_healthy() && one.pod.and_then(Pod::role) == Some(role))
        };
        let mut vacant_role = before.set.primary_role.as_deref().filter(loses_primary);
        let change = |instance: &Instance| match instance.pod {
            Some(pod)
                if is_lost(instance)
                    && are_unreachable
                    && let Some(node) = instance.pods_node =>
            {
                let mut node = Box::new(node.clone());
                node.fall_silent();
                Change::CutOff(Pod { ready: false, terminating: true, ..pod.clone() }, node)
            }
            pod if is_lost(instance) => Change::Lost(pending(pod)),
            Some(pod) if instance.is_a_copy() => vacant_role.take().map_or(Change::None, |role| promoted(pod, role)),
            _ => Change::None,
        };
        let changes = before.instances.iter().map(change).collect();

        let (mut cluster, mut component) = (before.cluster.clone(), before.component.clone());
        // While its postProvision action has not succeeded, the operator never gets as far as the phase.
        let is_frozen = before.action.is_some() && component.post_provision_mark.is_none();
        for phase in [&mut cluster.phase, &mut component.phase] {
            if *phase == "Running" && !is_frozen {
                *phase = "Updating".into();
            }
        }
        Self { before, cluster, component, changes }
    }

    pub fn group(&self) -> ReplicaGroup<'_> {
        let instances = self.before.instances.iter().zip(&self.changes).map(|(was, change)| match change {
            Change::None => was.clone(),
            Change::Promoted(pod) => Instance { pod: Some(pod), ..was.clone() },
            Change::CutOff(pod, node) => {
                Instance { pod: Some(pod), pods_node: Some(node), location: Location::On(node), ..was.clone() }
            }
            Change::Lost(pod) => {
                let name = was.location.name().filter(|_| was.local_volume().is_some());
                let location =
                    name.map_or(Location::Nowhere, |name| Location::Deleted { name, zone: was.location.zone() });
                Instance { pod: Some(pod), pods_node: None, location, ..was.clone() }
            }
        });
        ReplicaGroup {
            cluster: &self.cluster,
            component: &self.component,
            instances: instances.collect(),
            service_kind: self.before.service_kind.clone(),
            ..*self.before
        }
    }
}

/// The pod that the operator creates in place of the lost one.
fn pending(old: Option<&Pod>) -> Pod {
    let Pod { key, set, mut labels, claims, needs, .. } = old.cloned().unwrap_or_default();
    labels.remove(ROLE_LABEL);
    Pod {
        key,
        set,
        labels,
        claims,
        needs,
        phase: "Pending".into(),
        unschedulable: true,
        never_started: true,
        ..Pod::default()
    }
}

fn promoted(pod: &Pod, role: &str) -> Change {
    let mut pod = pod.clone();
    pod.labels.insert(ROLE_LABEL.into(), role.into());
    Change::Promoted(pod)
}
