//! Which objects a live view of an instance reads, and in what order their answers count.
//!
//! The operator changes claims, then the pod, then the request. Read the other way round, a later effect is never seen
//! without its cause. That takes a round trip for each layer, so all are first read at once: an answer that only
//! confirms the snapshot was already true when the round began, whenever it came. The first layer that brings news
//! voids the answers of those behind it, which are then read in turn.

use std::collections::BTreeSet;

use super::Planner;
use crate::{
    incident::Incident,
    instance::{Disk, Group, Instance, InstanceId},
    model::{Key, Kind, Name, Object, PersistentVolume, set_name},
    snapshot::Snapshot,
};

/// One call to the API server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Read {
    EveryRequest,
    /// The pods or the claims of a component.
    Members {
        kind: Kind,
        cluster: Key,
        component: Name,
    },
    NodesLabelled {
        label: Name,
        value: Name,
    },
    One(Kind, Key),
}

impl Read {
    /// Returns whether the answer has changed the snapshot.
    pub fn take_in(&self, snapshot: &mut Snapshot, mut answer: Vec<Object>) -> bool {
        match self {
            Self::EveryRequest => snapshot.replace(Kind::OpsRequest, answer, |_| true),
            Self::Members { kind, cluster, component } => {
                let set = cluster.sibling(set_name(&cluster.name, component));
                snapshot.replace(*kind, answer, |known| known.is_member_of(&set))
            }
            // A node that is not listed may only have lost the label.
            Self::NodesLabelled { .. } => snapshot.replace(Kind::Node, answer, |_| false),
            Self::One(kind, key) => match answer.pop() {
                Some(object) => snapshot.apply(object),
                None => snapshot.remove(*kind, key),
            },
        }
    }
}

type Layer = fn(&Planner, &InstanceId) -> BTreeSet<Read>;

/// What each reads follows from those before it.
const LAYERS: [Layer; 6] = [
    |_, _| [Read::EveryRequest].into(),
    owners,
    |_, id| members(Kind::Pod, id),
    |_, id| members(Kind::PersistentVolumeClaim, id),
    volumes,
    nodes,
];

/// Reads that can be made at the same time.
pub struct Round {
    instance: InstanceId,
    first_layer: usize,
    layers: Vec<BTreeSet<Read>>,
}

impl Round {
    pub fn first(planner: &Planner, instance: &InstanceId) -> Self {
        let layers = LAYERS.iter().map(|layer| layer(planner, instance)).collect();
        Self { instance: instance.clone(), first_layer: 0, layers }
    }

    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.layers.iter().flatten()
    }

    /// Takes an answer for each of [`Self::reads`], and returns the next round unless the view is whole.
    pub fn conclude(self, planner: &mut Planner, answers: Vec<Vec<Object>>) -> Option<Self> {
        let (mut answers, mut next) = (answers.into_iter(), self.first_layer);
        for layer in &self.layers {
            next += 1;
            let take_in = |(read, answer): (&Read, _)| read.take_in(&mut planner.snapshot, answer);
            if layer.iter().zip(&mut answers).map(take_in).filter(|is_news| *is_news).count() > 0 {
                break;
            }
        }
        let layers = vec![LAYERS.get(next)?(planner, &self.instance)];
        Some(Self { first_layer: next, layers, ..self })
    }
}

fn owners(planner: &Planner, id: &InstanceId) -> BTreeSet<Read> {
    let (set, incident) = (id.set(), planner.open_incident(id));
    let named = [
        (Kind::Cluster, Some(&id.cluster)),
        (Kind::Component, Some(&set.name)),
        (Kind::InstanceSet, Some(&set.name)),
        (Kind::Incident, incident.map(|incident| &incident.key.name)),
        (Kind::Backup, incident.and_then(|incident| incident.active_attempt()?.backup.as_ref())),
    ];
    named.into_iter().filter_map(|(kind, name)| Some(Read::One(kind, set.sibling(name?)))).collect()
}

fn members(kind: Kind, id: &InstanceId) -> BTreeSet<Read> {
    [Read::Members { kind, cluster: Key::new(&id.namespace, &id.cluster), component: id.component.clone() }].into()
}

fn volumes(planner: &Planner, id: &InstanceId) -> BTreeSet<Read> {
    let snapshot = &planner.snapshot;
    let is_kept = |name: &&Name| snapshot.get::<PersistentVolume>("", name).is_some_and(|volume| volume.kept.is_some());
    let kept = planner.incidents_of(id).flat_map(|incident| &incident.status.kept_volumes).map(|old| &old.volume);
    let instances = instances(planner, id);
    let disks = instances.iter().filter(|instance| is_in_question(instance, id)).flat_map(|instance| &instance.disks);
    let names = kept.filter(is_kept).chain(disks.filter_map(|disk| disk.claim?.volume.as_ref()));
    names.map(|name| Read::One(Kind::PersistentVolume, Key::global(name))).collect()
}

fn nodes(planner: &Planner, id: &InstanceId) -> BTreeSet<Read> {
    let named = |name: &str| Read::One(Kind::Node, Key::global(name));
    let attempt = planner.open_incident(id).and_then(Incident::active_attempt);
    let mut reads = BTreeSet::from_iter(attempt.and_then(|attempt| attempt.target_node.as_deref()).map(named));
    for instance in instances(planner, id) {
        reads.extend(instance.pod.and_then(|pod| pod.node.as_deref()).map(named));
        if is_in_question(&instance, id) {
            reads.extend(instance.site.name().map(named));
            let pin = instance.local_volume().and_then(PersistentVolume::pin);
            reads.extend(
                pin.and_then(|pin| Some(Read::NodesLabelled { label: pin.label?.into(), value: pin.machine.clone() })),
            );
        }
    }
    reads
}

fn instances<'a>(planner: &'a Planner, id: &InstanceId) -> Vec<Instance<'a>> {
    Group::find(&planner.snapshot, &id.set()).map(|group| group.instances).unwrap_or_default()
}

/// A healthy peer is vouched for by its pod and its node. Should that node turn out to be down, a volume that the
/// watch has yet to deliver must not pass for a lost one.
fn is_in_question(instance: &Instance, id: &InstanceId) -> bool {
    *instance.name == id.name || !instance.is_healthy() || instance.disks.iter().any(Disk::is_lost)
}
