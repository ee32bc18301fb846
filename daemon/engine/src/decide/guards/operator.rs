//! Guards against requests that the operator would refuse, queue, hang on or carry out badly.

use kbheal_model::{
    HOSTNAME_LABEL, OpsRequest, PersistentVolumeClaim, Text,
    hold::{Class, Hold, Reason},
    incident::{Incident, Stage},
    rebuild_record::RebuildRecord,
    replica_group::Disk,
    snapshot::Link,
    text::size,
    time::Duration,
};
use serde_json::json;

use crate::decide::{case::Case, source::Data};

/// The operator notices a lost pod within a minute. After two, something is keeping the phase from moving.
const FROZEN_AFTER: Duration = Duration::minutes(2);

/// No kubelet will confirm the pod's end, so an unforced rebuild hangs after deleting the old volume.
fn pod_cannot_be_deleted(case: &Case) -> bool {
    case.instance.pods_node.is_some_and(|node| !node.is_ready())
}

/// Why the operator still takes the instance or its cluster for sound.
fn unnoticed(case: &Case) -> Option<String> {
    let accepts = |phase: &str| matches!(phase, "Updating" | "Abnormal" | "Failed");
    let (cluster, component) = (&case.group.cluster.phase, &case.group.component.phase);
    if !accepts(cluster) {
        Some(format!("The cluster's phase is {cluster:?}"))
    } else if !accepts(component) {
        Some(format!("The component's phase is {component:?}"))
    } else {
        case.instance.pod.filter(|pod| pod.ready && !pod.terminating).map(|_| "The pod still reports Ready".to_owned())
    }
}

pub(crate) fn only_force_works(case: &Case) -> bool {
    pod_cannot_be_deleted(case) || unnoticed(case).is_some()
}

/// A policy that fences has its own guard, which holds until the machine is known to be off.
fn may_force(case: &Case) -> bool {
    case.spec.rebuild.force || (case.spec.fencing.is_some() && case.instance.node_in_doubt().is_some())
}

pub(super) fn needs_force(case: &Case) -> Option<Hold> {
    (pod_cannot_be_deleted(case) && !may_force(case)).then(|| {
        Reason::NeedsForce.because(format!(
            "The pod is bound to {}, which is not Ready but still exists. Once the machine is off, delete the Node \
             or taint it out-of-service; or set rebuild.force.",
            case.instance.pods_node.map_or("", |node| &node.key.name)
        ))
    })
}

fn unhealthy_predecessor<'a>(case: &Case<'a>) -> Option<&'a Text> {
    let order = |name: &'a Text| name.rsplit_once('-').map(|(prefix, ordinal)| (prefix, ordinal.len(), ordinal));
    let earlier = case.group.instances.iter().filter(|other| order(other.name) < order(case.instance.name));
    let before = earlier.max_by_key(|other| order(other.name)).filter(|before| !before.is_up())?;
    case.group.set.quirks.as_ref()?.is_ordered.then_some(before.name)
}

pub(super) fn waiting_for_operator(case: &Case) -> Option<Hold> {
    let passes = || case.has_just_begun(FROZEN_AFTER);
    if case.instance.pod.is_none() {
        return Some(Reason::WaitingForOperator.because(
            "The instance has no Pod. Wait for the operator to create it; with OrderedReady, heal lower ordinals first.",
        ).passing_if(passes()));
    }
    if let Some(before) = unhealthy_predecessor(case) {
        return Some(Reason::WaitingForOperator.because(format!(
            "With OrderedReady, the operator creates no new pod for it while {before} is unhealthy. Heal that one first."
        )).passing_if(super::is_being_mended(case, before)));
    }
    let evidence = unnoticed(case)?;
    // The operator takes a stale replica for sound, and to redo its own rebuild kbheal needs no permission.
    let is_forced = case.is_redo()
        || case.motive().is_some()
        || (may_force(case) && FROZEN_AFTER.has_passed(case.matched_since, case.now));
    (!is_forced).then(|| {
        Reason::WaitingForOperator
            .because(format!(
                "{evidence}, so the operator would refuse. If this lasts, look for a failing lifecycle action, which \
             freezes the phase; rebuild.force overrides it after {FROZEN_AFTER}."
            ))
            .passing_if(passes())
    })
}

/// The operator reads the old volume's reclaim policy half-way through the swap.
pub(super) fn volume_object_missing(case: &Case, data: Option<&Data>) -> Option<Hold> {
    if case.instance.disks.is_empty() {
        return Some(
            Reason::VolumeObjectMissing.because("The component has no volumes to rebuild. Delete the pod instead."),
        );
    }
    let skips_old_volume = case.operator.rebuilds_without_old_volume && data == Some(&Data::Empty);
    let is_missing =
        |disk: &&Disk| disk.bound().is_none() && !(skips_old_volume && disk.is_lost()) && !is_stranded(case, disk);
    let disk = case.instance.disks.iter().find(is_missing)?;
    let message = match disk.claim.and_then(|claim| Some((claim, claim.volume.as_ref()?))) {
        Some((claim, volume)) if disk.volume.is_none() => format!(
            "PersistentVolume {volume} no longer exists, and the operator would hang without it. \
             Create this placeholder with `kubectl create -f -`: {}",
            placeholder(claim, volume)
        ),
        _ => format!("Claim {} is not bound to a volume, and the operator would hang. Get it bound.", disk.claim_name),
    };
    Some(Reason::VolumeObjectMissing.because(message))
}

/// An earlier attempt made the claim, and never handed its volume over. The operator needs only the volume's name.
fn is_stranded(case: &Case, disk: &Disk) -> bool {
    let Some(volume) = disk.own_volume().filter(|_| disk.claim.is_some_and(|claim| !claim.deleting)) else {
        return false;
    };
    let is_kbheals = |request: &Text| {
        case.snapshot.find::<RebuildRecord>(&RebuildRecord::key_for(&case.incident.key.sibling(request))).is_some()
    };
    volume.claim.as_ref().is_some_and(|holder| case.snapshot.find::<PersistentVolumeClaim>(holder).is_none())
        && volume.rebuilt_by.as_ref().is_some_and(is_kbheals)
}

/// Pinned to a machine that does not exist, so that no pod ever starts on it.
fn placeholder(claim: &PersistentVolumeClaim, volume: &str) -> serde_json::Value {
    let nowhere = json!({"key": HOSTNAME_LABEL, "operator": "In", "values": ["kbheal-placeholder"]});
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": volume},
        "spec": {
            "capacity": {"storage": claim.bytes.to_string()},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": claim.storage_class,
            "persistentVolumeReclaimPolicy": "Retain",
            "local": {"path": "/nonexistent"},
            "claimRef": {"namespace": claim.key.namespace, "name": claim.key.name, "uid": claim.uid},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [nowhere]}]}},
        },
    })
}

/// A claim outgrows its template when a person or an autoresizer expands it.
pub(super) fn volume_too_small(case: &Case) -> Option<Hold> {
    let mut claims = case.group.new_claims(case.snapshot, case.instance);
    let (old, new) = claims.find_map(|(disk, new)| disk.claim.filter(|old| old.bytes > new.bytes).zip(Some(new)))?;
    let (had, gets) = (size(old.bytes), size(new.bytes));
    Some(Reason::VolumeTooSmall.because(format!(
        "Claim {} requests {had}, but the operator would make the new one with {gets}, so the data may not fit. Raise \
         {} in the Cluster's volumeClaimTemplates to {had}. If the data fits, or a webhook enlarges new claims, run {}.",
        old.key.name,
        new.name,
        case.override_command(Reason::VolumeTooSmall)
    )))
}

pub(super) fn cluster_busy(case: &Case) -> Option<Hold> {
    let (cluster, component, set) = (case.group.cluster, case.group.component, case.group.set);
    // Not Starting: a component that lost a node while it was stopped never leaves that phase by itself.
    let is_transition = |phase: &&Text| matches!(phase.as_str(), "" | "Creating" | "Stopping" | "Stopped" | "Deleting");
    let hold = |class, message: &str| Some(Reason::ClusterBusy.because(message).of_class(class));
    let waiting = || if has_own_rebuild(case) { Class::Queue } else { Class::Wait };
    if cluster.deleting || component.deleting || set.deleting {
        return hold(Class::Wait, "The cluster or the component is being deleted.");
    }
    if component.stopped || set.paused {
        return hold(
            Class::Remedy,
            "The component is stopped or its InstanceSet is paused. Start it to resume healing.",
        );
    }
    if let Some(phase) = [&cluster.phase, &component.phase].into_iter().find(is_transition) {
        let class = if matches!(phase.as_str(), "Stopping" | "Stopped") { Class::Remedy } else { waiting() };
        return hold(
            class,
            &format!("The cluster or the component is in phase {phase:?}. Healing resumes when that is over."),
        );
    }
    if cluster.restoring {
        return hold(waiting(), "The cluster is being restored from a backup. Healing resumes when that is over.");
    }
    if set.outdated {
        return hold(
            waiting(),
            "The operator has not yet taken in a change to the InstanceSet. Check that it is running.",
        );
    }
    if let Some(peer) = peer_being_proven(case) {
        return hold(
            Class::Queue,
            &format!("The rebuild of {peer} has yet to pass its proof. A component has one rebuild at a time."),
        );
    }
    let request = other_request(case)?;
    hold(waiting(), &format!("OpsRequest {request} has not finished. Wait for it, or end it."))
}

pub(super) fn has_own_rebuild(case: &Case) -> bool {
    let cluster = &case.group.cluster.key;
    let is_rebuilding = |other: &Incident| {
        other.key != case.incident.key
            && other.active_attempt().is_some()
            && other.key.sibling(&other.spec.cluster) == *cluster
    };
    case.fleet.busy.iter().any(|(of, _)| of == cluster) || case.context.open_incidents().any(is_rebuilding)
}

/// Unless that one is waiting for a primary, which this one might become.
fn peer_being_proven<'a>(case: &Case<'a>) -> Option<&'a Text> {
    let mut others =
        case.history().filter(|other| other.key != case.incident.key && !other.is_held_by(Reason::NoPrimary));
    let verifying =
        others.find(|other| other.active_attempt().is_some_and(|attempt| attempt.stage == Stage::Verifying));
    verifying.map(|other| &other.spec.instance)
}

/// Ours count from the moment they are recorded: a failed request cancels every one queued behind it.
fn other_request<'a>(case: &Case<'a>) -> Option<&'a str> {
    let cluster = case.group.cluster;
    let unfinished = case
        .snapshot
        .linked::<OpsRequest>(Link::UnfinishedRequests)
        .filter(|request| request.key.namespace == cluster.key.namespace && request.cluster == cluster.key.name)
        .map(|request| request.key.name.as_str());
    let recorded = case.fleet.busy.iter().filter(|(of, _)| *of == cluster.key).map(|(_, request)| request.as_str());
    let is_own = |name: &str| {
        case.attempt.is_some_and(|attempt| {
            attempt.ops_request == name || case.incident.tasks_of(attempt).any(|task| task.name == name)
        })
    };
    unfinished.chain(cluster.queue.iter().map(Text::as_str)).chain(recorded).find(|name| !is_own(name))
}
