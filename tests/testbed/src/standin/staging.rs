//! Filling new volumes under temporary claims, while the old ones are still intact.

use anyhow::Result;
use serde_json::{Value, json};

use super::rebuild::{Step, Target};
use super::{child_of, cut, job};
use crate::api::object::merged;
use crate::kubeblocks::keys;
use crate::{Kind, Object};

/// One for each volume template, whether the backup covers it or not.
pub fn temporary_claims(target: &Target<'_>) -> Vec<Value> {
    let claim = |template: &Value| {
        let name = target.name(cut(&format!("{}-{}", target.component(), template.name()), 30));
        let labels = json!({keys::CLUSTER: target.pod.label(keys::CLUSTER), keys::MANAGED_BY: "kubeblocks",
                            keys::COMPONENT: target.component(), keys::VOLUME_TEMPLATE: template.name()});
        let annotations = json!({target.sim.version.rebuild_from_annotation(): target.request.name()});
        json!({"metadata": {"name": name, "namespace": target.pod.namespace(),
                            "labels": labels, "annotations": annotations},
               "spec": template["spec"]})
    };
    target.set.items("/spec/volumeClaimTemplates").iter().map(claim).collect()
}

pub async fn restore_volumes(target: &Target<'_>) -> Result<Step> {
    let claims = temporary_claims(target).into_iter().map(|claim| {
        json!({"metadata": claim["metadata"], "volumeClaimSpec": claim["spec"],
               "volumeSource": claim.label(keys::VOLUME_TEMPLATE)})
    });
    let config = json!({"volumeClaimRestorePolicy": "Serial", "schedulingSpec": scheduling(target),
                        "volumeClaims": claims.collect::<Vec<_>>()});
    run_restore(target, "prepareData", json!({"prepareDataConfig": config})).await
}

pub async fn replay_backup(target: &Target<'_>) -> Result<Step> {
    let selector = json!({"matchLabels": {keys::POD_NAME: target.pod.name()}, "strategy": "Any"});
    run_restore(target, "postReady", json!({"readyConfig": {"jobAction": {"target": {"podSelector": selector}}}})).await
}

pub async fn make_empty_volumes(target: &Target<'_>) -> Result<Step> {
    let cache = &target.sim.cache;
    let name = target.name(&format!("{}-{}", cut(target.request.name(), 20), target.component()));
    let (metadata, claims) = (owned_by_request(target, &name), temporary_claims(target));
    if cache.get(Kind::Pod, &target.pod.sibling(&name)).is_none() {
        for mut claim in claims.iter().cloned() {
            claim["metadata"]["ownerReferences"] = metadata["ownerReferences"].clone();
            cache.ensure(Kind::PersistentVolumeClaim, claim).await?;
        }
    }
    let pod = json!({"metadata": metadata, "spec": job::one_shot_pod("rebuild", &scheduling(target), &claims)});
    Ok(match cache.ensure(Kind::Pod, pod).await?.phase() {
        "Succeeded" => Step::Done,
        _ => Step::Waiting(format!("Waiting for rebuilding pod {name:?} to be completed")),
    })
}

async fn run_restore(target: &Target<'_>, stage: &str, config: Value) -> Result<Step> {
    let (request, source) = (target.request, target.source);
    let name = target.name(&format!("{}-{}-{}", stage.to_lowercase(), cut(request.name(), 10), target.component()));
    let mut metadata = owned_by_request(target, &name);
    metadata["labels"][keys::MANAGED_BY] = "kubeblocks-dataprotection".into();
    let backup = json!({"name": source["backupName"], "namespace": request.namespace(),
                        "sourceTargetName": source["sourceBackupTargetName"]});
    let spec = merged(config, json!({"backup": backup, "env": source["restoreEnv"]}));
    Ok(match target.sim.cache.ensure(Kind::Restore, json!({"metadata": metadata, "spec": spec})).await?.phase() {
        "Completed" => Step::Done,
        "Failed" => {
            Step::Failed(format!("pod {:?} rebuild failed, due to the Restore {name:?} is Failed", target.pod.name()))
        }
        _ => Step::Waiting(format!("Waiting for {stage} Restore {name:?} to be completed")),
    })
}

fn owned_by_request(target: &Target<'_>, name: &str) -> Value {
    let (request, version) = (target.request, target.sim.version);
    let labels =
        json!({version.ops_label("ops-name"): request.name(), version.ops_label("ops-namespace"): request.namespace()});
    child_of(target.sim, Kind::OpsRequest, request, name, labels)
}

/// The instance's own `nodeSelector` is left behind, as the real operator leaves it.
fn scheduling(target: &Target<'_>) -> Value {
    let spec = &target.pod["spec"];
    json!({
        "affinity": spec["affinity"],
        "tolerations": spec["tolerations"],
        "topologySpreadConstraints": spec["topologySpreadConstraints"],
        "nodeSelector": target.hostname.map(|hostname| json!({keys::HOSTNAME: hostname})),
    })
}
