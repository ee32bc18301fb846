//! Puts a fleet into the API server.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use kbheal_testbed::{Api, Bed, Kind, Object};
use serde_json::{Value, json};

use crate::fleet::{Fleet, TEAMS};

/// Owners and claims come before the objects that name their UIDs.
pub const KINDS: [Kind; 13] = [
    Kind::ComponentDefinition,
    Kind::ActionSet,
    Kind::BackupRepo,
    Kind::StorageClass,
    Kind::Node,
    Kind::Cluster,
    Kind::Component,
    Kind::InstanceSet,
    Kind::PersistentVolumeClaim,
    Kind::PersistentVolume,
    Kind::Pod,
    Kind::BackupPolicy,
    Kind::Backup,
];
const AT_ONCE: usize = 4;

pub async fn load(bed: &Bed, fleet: &Fleet) -> anyhow::Result<()> {
    for team in 0..TEAMS {
        bed.create(Kind::Namespace, json!({"metadata": {"name": Fleet::namespace_of(team)}})).await;
    }
    let groups = fleet.surroundings().map(|one| vec![one]);
    let groups = groups.chain((0..fleet.clusters).map(|number| fleet.cluster(number, None).collect()));
    stream::iter(groups).map(|group| create_group(bed.api(), group)).buffer_unordered(AT_ONCE).try_collect().await
}

/// The API server gives each object a new UID, so references within the group are rewritten.
pub async fn create_group(api: &Api, group: Vec<String>) -> anyhow::Result<()> {
    let mut objects = group.iter().map(|json| serde_json::from_str(json)).collect::<Result<Vec<Value>, _>>()?;
    let position = |object: &Value| KINDS.iter().position(|kind| object["kind"] == format!("{kind:?}")).unwrap_or(0);
    objects.sort_by_key(position);
    let mut uids: HashMap<String, Value> = HashMap::new();
    for mut object in objects {
        let old = object.uid().to_owned();
        for field in ["uid", "resourceVersion", "finalizers", "generation"] {
            object["metadata"].as_object_mut().map(|metadata| metadata.remove(field));
        }
        let references = [
            "/metadata/ownerReferences/0/uid",
            "/spec/claimRef/uid",
            "/metadata/labels/dataprotection.kubeblocks.io~1cluster-uid",
        ];
        for pointer in references {
            if let Some((new, reference)) = uids.get(object.text(pointer)).zip(object.pointer_mut(pointer)) {
                *reference = new.clone();
            }
        }
        object.pointer_mut("/status/observedGeneration").into_iter().for_each(|generation| *generation = json!(1));
        let kind = KINDS[position(&object)];
        let created = api.create(kind, object.clone()).await?;
        if object["status"].is_object() && created["status"] != object["status"] {
            api.patch_status(kind, &created.key(), json!({"status": object["status"]})).await?;
        }
        uids.insert(old, json!(created.uid()));
    }
    Ok(())
}
