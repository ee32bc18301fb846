//! The point of no return: the old claims go, and the new volumes take their names.

use anyhow::Result;
use serde_json::{Value, json};

use super::rebuild::{Step, Target};
use super::{staging, workload};
use crate::api::cache::Shared;
use crate::kubeblocks::keys;
use crate::machines::storage::claim_ref;
use crate::{Kind, Object};

pub async fn swap_volumes(target: &Target<'_>) -> Result<Step> {
    for temporary in staging::temporary_claims(target) {
        match swap(target, &temporary).await? {
            Step::Done => {}
            unfinished => return Ok(unfinished),
        }
    }
    restart(target).await
}

/// What 1.1 does without a backup: the InstanceSet then provisions empty volumes.
pub async fn discard_volumes(target: &Target<'_>) -> Result<Step> {
    let cache = &target.sim.cache;
    for claim in target.pod.claims().iter().filter_map(|key| cache.get(Kind::PersistentVolumeClaim, key)) {
        cache.purge(Kind::PersistentVolumeClaim, &claim).await?;
    }
    restart(target).await
}

/// Unlike 0.9 and v1.0.2, this never leaves the new volume free for another claim to take.
async fn swap(target: &Target<'_>, temporary: &Value) -> Result<Step> {
    let (cache, version) = (&target.sim.cache, target.sim.version);
    let (rebuild_from, old_policy) = (version.rebuild_from_annotation(), version.rebuild_key("source-reclaim-policy"));
    let claim_key = target.pod.sibling(&format!("{}-{}", temporary.label(keys::VOLUME_TEMPLATE), target.pod.name()));
    let Some(mut claim) = cache.get(Kind::PersistentVolumeClaim, &claim_key) else { return Ok(Step::Hung) };
    let Some(mut volume) = staged_volume(target, temporary) else {
        return Ok(Step::Failed(format!("can not found the pv by the pvc {:?}", temporary.name())));
    };
    if volume.annotation(&rebuild_from).is_empty() {
        let Some(old) = cache.get(Kind::PersistentVolume, claim.text("/spec/volumeName")) else {
            return Ok(Step::Hung);
        };
        let annotations =
            json!({&rebuild_from: target.request.name(), &old_policy: old["spec"]["persistentVolumeReclaimPolicy"]});
        let marks =
            json!({"labels": {version.rebuild_key("rebuild-tmp-pvc"): temporary.name()}, "annotations": annotations});
        let kept = json!({"metadata": marks, "spec": {"persistentVolumeReclaimPolicy": "Retain"}});
        volume = cache.patch(Kind::PersistentVolume, &volume, kept).await?;
    }
    if let Some(temporary) = cache.get(Kind::PersistentVolumeClaim, &temporary.key()) {
        cache.purge(Kind::PersistentVolumeClaim, &temporary).await?;
    }
    if claim.annotation(&rebuild_from) != target.request.name() {
        cache.purge(Kind::PersistentVolumeClaim, &claim).await?;
        let mut successor = temporary.clone();
        for field in ["name", "labels", "ownerReferences"] {
            successor["metadata"][field] = claim["metadata"][field].clone();
        }
        successor["spec"]["volumeName"] = volume.name().into();
        claim = cache.ensure(Kind::PersistentVolumeClaim, successor).await?;
    }
    let volume = cache.patch(Kind::PersistentVolume, &volume, json!({"spec": {"claimRef": claim_ref(&claim)}})).await?;
    if volume.phase() != "Bound" || claim.phase() != "Bound" {
        return Ok(Step::Waiting(format!("wait for the PV {:?} to be bound", volume.name())));
    }
    let handed_over = json!({"spec": {"persistentVolumeReclaimPolicy": volume.annotation(&old_policy)}});
    cache.patch(Kind::PersistentVolume, &volume, handed_over).await?;
    Ok(Step::Done)
}

fn staged_volume(target: &Target<'_>, temporary: &Value) -> Option<Shared> {
    let label = target.sim.version.rebuild_key("rebuild-tmp-pvc");
    let claim = target.sim.cache.get(Kind::PersistentVolumeClaim, &temporary.key()).unwrap_or_default();
    let mut volumes = target.sim.cache.all(Kind::PersistentVolume).into_iter();
    volumes.find(|volume| volume.name() == claim.text("/spec/volumeName") || volume.label(&label) == temporary.name())
}

/// Unforced, a pod on an unreachable node never goes.
async fn restart(target: &Target<'_>) -> Result<Step> {
    if let Some(hostname) = target.hostname {
        let mut pins = workload::node_pins(&target.set);
        pins.insert(target.pod.name().into(), hostname.into());
        workload::set_node_pins(target.sim, &target.set, pins).await?;
    }
    let grace = (target.request["spec"]["force"] == true).then_some(0);
    target.sim.cache.delete(Kind::Pod, &target.pod, json!({"gracePeriodSeconds": grace})).await?;
    Ok(Step::Done)
}
