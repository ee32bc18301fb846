//! A replica by name, joined with its pod, volumes and node.

mod facts;
mod location;
mod new_claims;

use std::collections::BTreeSet;

pub use location::Location;

use crate::{
    ClaimTemplate, Cluster, Component, ComponentDefinition, Coverage, Declaration, InstanceId, InstanceSet, Key, Node,
    PersistentVolume, PersistentVolumeClaim, Pod, Text,
    account::{Account, Verdict},
    incident::{Incident, VolumeRef},
    snapshot::{Link, Snapshot},
    team_policy::Namespace,
};

/// The instances of one component, which hold copies of the same data.
#[derive(Debug)]
pub struct ReplicaGroup<'a> {
    pub namespace: Option<&'a Namespace>,
    pub cluster: &'a Cluster,
    pub component: &'a Component,
    pub set: &'a InstanceSet,
    pub service_kind: Text,
    /// By its annotation, or by `kbheal pause`.
    pub is_paused: bool,
    /// The postProvision action, if the definition declares one.
    pub action: Option<&'a Declaration>,
    pub instances: Vec<Instance<'a>>,
    /// Where its rows are.
    pub account: &'a Account,
}

#[derive(Clone, Debug)]
pub struct Instance<'a> {
    pub name: &'a Text,
    pub pod: Option<&'a Pod>,
    /// The node that the pod is bound to, if that Node still exists.
    pub pods_node: Option<&'a Node>,
    pub disks: Vec<Disk<'a>>,
    pub location: Location<'a>,
    /// Its volumes have been replaced, and the new ones have not been found to be sound.
    pub is_unproven: bool,
    /// The account knows that its volumes have fallen behind, whatever its pod says.
    pub is_stale: bool,
}

/// One volume template of an instance.
#[derive(Clone, Debug)]
pub struct Disk<'a> {
    pub claim_name: Text,
    pub claim: Option<&'a PersistentVolumeClaim>,
    pub volume: Option<&'a PersistentVolume>,
}

impl<'a> ReplicaGroup<'a> {
    /// A trial cluster has none, so nothing heals, counts or reports it.
    pub fn find(snapshot: &'a Snapshot, key: &Key) -> Option<Self> {
        let set: &InstanceSet = snapshot.find(key)?;
        let component: &Component = snapshot.find(key)?;
        let names: Vec<&Text> = match &set.instances {
            Some(names) => names.iter().collect(),
            None => names_in_use(snapshot, key),
        };
        let definition = snapshot.get::<ComponentDefinition>("", &component.definition);
        let cluster = snapshot.get::<Cluster>(&key.namespace, &set.cluster).filter(|cluster| !cluster.is_trial)?;
        let open: Vec<&Incident> = snapshot
            .linked::<Incident>(Link::IncidentsOf(key.clone()))
            .filter(|one| one.is_open() && one.spec.cluster_uid == cluster.uid)
            .collect();
        let account = snapshot.account(key);
        Some(Self {
            account,
            namespace: snapshot.get("", &key.namespace),
            cluster,
            component,
            set,
            is_paused: snapshot.is_paused(cluster),
            service_kind: definition.map(|definition| definition.service_kind.clone()).unwrap_or_default(),
            action: definition.and_then(|definition| definition.post_provision.as_ref()),
            instances: names
                .into_iter()
                .filter(|name| !set.offline.contains(name))
                .map(|name| {
                    let incident = open.iter().copied().find(|one| one.spec.instance == *name);
                    let is_stale = account.copy_of(name).is_some_and(|copy| copy.verdict == Verdict::Fails);
                    Instance { is_stale, ..Instance::join(snapshot, set, name, incident) }
                })
                .collect(),
        })
    }

    pub fn instance(&self, name: &str) -> Option<&Instance<'a>> {
        self.instances.iter().find(|instance| instance.name == name)
    }

    pub fn id_of(&self, instance: &Instance) -> InstanceId {
        self.id_named(instance.name)
    }

    pub fn id_named(&self, instance: &Text) -> InstanceId {
        InstanceId {
            namespace: self.set.key.namespace.clone(),
            cluster: self.set.cluster.clone(),
            component: self.set.component.clone(),
            name: instance.clone(),
        }
    }

    pub fn peers_of(&self, instance: &Instance<'a>) -> impl Iterator<Item = &Instance<'a>> {
        let name = instance.name;
        self.instances.iter().filter(move |peer| peer.name != name)
    }

    pub fn has_healthy_peer(&self, instance: &Instance<'a>) -> bool {
        self.peers_of(instance).any(Instance::is_a_copy)
    }

    pub fn is_primary(&self, instance: &Instance) -> bool {
        self.set.primary_role.is_some() && instance.role() == self.set.primary_role.as_deref()
    }

    /// Its role probe has never succeeded, so its database may not work at all.
    pub fn lacks_role(&self, instance: &Instance) -> bool {
        self.set.has_roles && instance.is_up() && instance.role().is_none()
    }

    /// A healthy instance with the primary's role.
    pub fn primary(&self) -> Option<&Instance<'a>> {
        self.instances.iter().find(|instance| instance.is_healthy() && self.is_primary(instance))
    }

    /// As an OpsRequest names the component: a shard goes by its sharding.
    pub fn name_in_requests(&self) -> &'a Text {
        self.component.sharding.as_ref().unwrap_or(&self.set.component)
    }

    /// For a component with no ComponentDefinition, 0.9 marks even plain replication as voting.
    pub fn has_voters(&self) -> bool {
        !self.set.voting_roles.is_empty() && !self.component.definition.is_empty()
    }

    /// Whether a backup or a backup policy of its cluster is for this component at all.
    pub fn is_covered_by(&self, coverage: &Coverage) -> bool {
        match &self.component.sharding {
            Some(sharding) => coverage.sharding.as_ref() == Some(sharding),
            None => coverage.sharding.is_none() && coverage.component == self.set.component,
        }
    }

    pub fn lost_count(&self) -> usize {
        self.instances.iter().filter(|instance| !instance.disks.is_empty() && instance.has_lost_all_data()).count()
    }

    pub fn healthy_count(&self) -> usize {
        self.instances.iter().filter(|instance| instance.is_healthy()).count()
    }
}

/// The set's pods, and the instances that may be without one because a rebuild is at their volumes.
fn names_in_use<'a>(snapshot: &'a Snapshot, set: &Key) -> Vec<&'a Text> {
    let pods = snapshot.linked_keys(&Link::PodsOf(set.clone())).map(|pod| &pod.name);
    let incidents = snapshot.linked::<Incident>(Link::IncidentsOf(set.clone()));
    let rebuilding = incidents.filter(|incident| incident.active_attempt().is_some());
    pods.chain(rebuilding.map(|incident| &incident.spec.instance)).collect::<BTreeSet<_>>().into_iter().collect()
}

impl<'a> Instance<'a> {
    /// The node that it may still be running on.
    pub fn node_in_doubt(&self) -> Option<&'a Node> {
        [self.pods_node, self.location.node()].into_iter().flatten().find(|node| !node.is_ready())
    }

    fn join(snapshot: &'a Snapshot, set: &InstanceSet, name: &'a Text, incident: Option<&Incident>) -> Self {
        let namespace = &set.key.namespace;
        let pod = snapshot.get::<Pod>(namespace, name).filter(|pod| pod.set.as_ref() == Some(&set.key.name));
        let disk = |ClaimTemplate { name: template, .. }: &ClaimTemplate| {
            let mounted = pod.and_then(|pod| pod.claims.get(template)).cloned();
            let claim_name = mounted.unwrap_or_else(|| set.claim_name(template, name));
            let claim = snapshot.get::<PersistentVolumeClaim>(namespace, &claim_name);
            Disk { claim_name, claim, volume: claim.and_then(|claim| snapshot.get("", claim.volume.as_ref()?)) }
        };
        let disks: Vec<Disk> = set.volume_templates.iter().map(disk).collect();
        Self {
            name,
            pod,
            pods_node: pod.and_then(|pod| snapshot.get("", pod.node.as_ref()?)),
            location: Location::find(snapshot, pod, disks.iter().find_map(Disk::local_volume)),
            is_unproven: incident.is_some_and(|incident| {
                incident.doubted_since().is_some() || disks.iter().any(|disk| disk.replaces(&incident.status.volumes))
            }),
            is_stale: false,
            disks,
        }
    }

    /// A Ready pod on a Ready node. A pod outlives its node by up to a minute and claims to be Ready all that time.
    pub fn is_up(&self) -> bool {
        self.pod.is_some_and(|pod| pod.ready && !pod.terminating && !pod.is_on_probation)
            && self.pods_node.is_some_and(Node::is_ready)
    }

    /// Ready after a crash, for too short a time to count as up.
    pub fn has_just_restarted(&self) -> bool {
        self.pod.is_some_and(|pod| pod.ready && !pod.terminating && pod.is_on_probation)
            && self.pods_node.is_some_and(Node::is_ready)
    }

    /// Up, and with data that can be believed.
    pub fn is_healthy(&self) -> bool {
        self.is_up() && !self.is_unproven && !self.is_astray()
    }

    /// Healthy, and not known to lack rows.
    pub fn is_a_copy(&self) -> bool {
        self.is_healthy() && !self.is_stale
    }

    /// The pod has landed where its data is not, as it can when the volume is pinned by a field that the scheduler ignores.
    pub fn is_astray(&self) -> bool {
        let pin = self.local_volume().and_then(PersistentVolume::pin).filter(|pin| pin.label.is_none());
        pin.zip(self.pods_node).is_some_and(|(pin, node)| *pin.machine != node.key.name)
    }

    /// Its pod runs on a node that is Ready.
    pub fn is_running(&self) -> bool {
        self.pod.is_some_and(|pod| pod.is_running && !pod.terminating) && self.pods_node.is_some_and(Node::is_ready)
    }

    /// Its readiness may be the last word of another machine of the same name.
    pub fn was_ready_before_its_node(&self) -> bool {
        let times = self.pod.and_then(|pod| pod.ready_since).zip(self.pods_node.and_then(|node| node.created));
        times.is_some_and(|(ready_since, registered)| ready_since < registered)
    }

    pub fn role(&self) -> Option<&'a str> {
        self.pod?.role().filter(|role| !role.is_empty())
    }

    pub fn local_volume(&self) -> Option<&'a PersistentVolume> {
        self.disks.iter().find_map(Disk::local_volume)
    }

    /// Every disk is known to be gone. A disk that may come back, or that lives on the network, is not. Nor is
    /// one on a node that is out of service, since remediators set that taint for a reboot.
    pub fn has_lost_all_data(&self) -> bool {
        let is_deleted = matches!(self.location, Location::Deleted { .. });
        self.disks.iter().all(|disk| disk.is_lost() || (disk.local_volume().is_some() && is_deleted))
    }
}

impl<'a> Disk<'a> {
    pub fn local_volume(&self) -> Option<&'a PersistentVolume> {
        self.volume.filter(|volume| volume.pin().is_some())
    }

    pub fn is_lost(&self) -> bool {
        self.claim.is_some_and(|claim| claim.phase == "Lost" || (claim.phase == "Bound" && self.volume.is_none()))
    }

    /// The claim and its volume, when both exist and belong together.
    pub fn bound(&self) -> Option<(&'a PersistentVolumeClaim, &'a PersistentVolume)> {
        self.claim.filter(|claim| claim.phase == "Bound" && !claim.deleting).zip(self.own_volume())
    }

    /// A claim can name any volume. Only the volume's word, which no tenant can change, makes it this namespace's.
    pub fn own_volume(&self) -> Option<&'a PersistentVolume> {
        self.volume.filter(|volume| self.claim.is_some_and(|claim| volume.belongs_to(&claim.key.namespace)))
    }

    pub fn reference(&self) -> VolumeRef {
        let volume = self.own_volume();
        VolumeRef {
            claim: self.claim_name.clone(),
            claim_uid: self.claim.map(|claim| claim.uid.clone()).unwrap_or_default(),
            volume: volume.map(|volume| volume.key.name.clone()).unwrap_or_default(),
            volume_uid: volume.map(|volume| volume.uid.clone()).unwrap_or_default(),
            reclaim_policy: volume.map(|volume| volume.reclaim_policy.clone()).unwrap_or_default(),
        }
    }

    /// Whether a new claim has brought another volume in the place of one of these.
    pub fn replaces(&self, earlier: &[VolumeRef]) -> bool {
        earlier
            .iter()
            .find(|old| old.claim == self.claim_name)
            // A swap that was stopped half-way leaves a claim that names its new volume, and is not bound to it.
            .zip(self.claim.zip(self.volume))
            .is_some_and(|(old, (claim, volume))| claim.uid != old.claim_uid && volume.uid != old.volume_uid)
    }
}
