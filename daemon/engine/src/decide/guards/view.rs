//! Guards against deciding from an incomplete picture.

use kbheal_model::{
    CLUSTER_LABEL, InstanceId, Kind, Unreadable, aliases,
    hold::{Class, Hold, Reason},
    incident::Incident,
    replica_group::Instance,
    snapshot::Snapshot,
};

use crate::decide::case::Case;

pub(super) fn stale_view(case: &Case) -> Option<Hold> {
    let stale = case.snapshot.stale();
    if let Some(cause) = stale.values().next() {
        let kinds = Vec::from_iter(stale.keys().map(|kind| kind.name())).join(", ");
        return Some(Reason::StaleView.because(format!(
            "The watch of {kinds} is out of contact: {cause}. Check the API server, and that it serves these kinds."
        )));
    }
    let object = case.snapshot.unreadable().find(|object| concerns(case, object))?;
    let message = format!("{} {} cannot be decoded: {}. Correct the object.", object.kind, object.key, object.cause);
    Some(Reason::StaleView.because(message).of_class(Class::Remedy))
}

/// It may record an attempt that is under way, and its name is taken.
pub(crate) fn unreadable_incident<'a>(snapshot: &'a Snapshot, id: &InstanceId) -> Option<&'a Unreadable> {
    snapshot.unreadable().find(|object| is_incident_of(object, &id.namespace, &id.name))
}

fn is_incident_of(object: &Unreadable, namespace: &str, instance: &str) -> bool {
    object.kind == Kind::Incident
        && object.key.namespace == namespace
        && Incident::number_in(&object.key.name, instance).is_some()
}

fn concerns(case: &Case, object: &Unreadable) -> bool {
    let cluster = &case.group.cluster.key;
    let name = &object.key.name;
    let any_instance = |test: &dyn Fn(&Instance) -> bool| case.group.instances.iter().any(test);
    match object.kind {
        Kind::Node => {
            aliases(&object.key, &object.labels).any(|alias| any_instance(&|one| one.location.name() == Some(alias)))
        }
        Kind::PersistentVolume => any_instance(&|one| {
            one.disks.iter().any(|disk| disk.claim.is_some_and(|claim| claim.volume.as_ref() == Some(name)))
        }),
        Kind::Pod | Kind::PersistentVolumeClaim | Kind::OpsRequest => {
            object.key.namespace == cluster.namespace && object.labels.get(CLUSTER_LABEL) == Some(&cluster.name)
        }
        Kind::ComponentDefinition => *name == case.group.component.definition,
        Kind::Incident => is_incident_of(object, &cluster.namespace, case.instance.name),
        _ => false,
    }
}
