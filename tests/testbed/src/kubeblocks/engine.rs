//! A made-up database engine, and the repository its backups go to.

use anyhow::Result;
use serde_json::{Value, json};

use super::keys;
use crate::api::{Api, object::merged};
use crate::{Kind, Version};

/// The name of the ComponentDefinition, and its `serviceKind`.
pub const ENGINE: &str = "notedb";
/// A backup method whose restore fills a volume.
pub const PHYSICAL: &str = "physical";
/// A backup method whose restore is replayed into a running instance.
pub const LOGICAL: &str = "logical";
/// A backup method that archives the log.
pub(crate) const LOG: &str = "log";
pub(crate) const LOG_RETENTION_DAYS: i64 = 7;
pub(crate) const REPO: &str = "repo";
pub(crate) const STORAGE_PROVIDER: &str = "nowhere";

pub(crate) async fn install(api: &Api) -> Result<()> {
    api.create(Kind::ComponentDefinition, definition(api.version)).await?;
    let step = json!({"image": ENGINE, "command": ["true"]});
    for (method, kind, restore) in [
        (PHYSICAL, "Full", json!({"prepareData": step})),
        (LOGICAL, "Full", json!({"postReady": [{"job": step}]})),
        (LOG, "Continuous", json!({"prepareData": step})),
    ] {
        let spec = json!({"backupType": kind, "backup": {"backupData": step}, "restore": restore});
        api.create(Kind::ActionSet, json!({"metadata": {"name": format!("{ENGINE}-{method}")}, "spec": spec})).await?;
    }
    let repo = json!({
        "metadata": {"name": REPO, "annotations": {"dataprotection.kubeblocks.io/is-default-repo": "true"}},
        "spec": {"storageProviderRef": STORAGE_PROVIDER, "accessMethod": "Tool", "pvReclaimPolicy": "Retain"},
    });
    api.create(Kind::BackupRepo, repo).await.map(drop)
}

pub(crate) fn backup_methods() -> Value {
    let method = |name| json!({"name": name, "actionSetName": format!("{ENGINE}-{name}"), "snapshotVolumes": false});
    let on_volume = |name| merged(method(name), json!({"targetVolumes": {"volumeMounts": [data_mount()]}}));
    json!([on_volume(PHYSICAL), method(LOGICAL), on_volume(LOG)])
}

fn data_mount() -> Value {
    json!({"name": "data", "mountPath": "/var/lib/notedb"})
}

/// Its switchover action is declared, but nothing runs it.
pub(crate) fn switching(version: Version) -> Value {
    let action = json!({"exec": {"command": ["false"]}});
    let action = version.pick(json!({"withCandidate": merged(action.clone(), json!({"image": ENGINE}))}), action);
    let name = format!("{ENGINE}-switching");
    merged(
        definition(version),
        json!({"metadata": {"name": name}, "spec": {"lifecycleActions": {"switchover": action}}}),
    )
}

pub(crate) fn voting(version: Version) -> Value {
    let mut voting = merged(definition(version), json!({"metadata": {"name": format!("{ENGINE}-voting")}}));
    for role in voting["spec"]["roles"].as_array_mut().into_iter().flatten() {
        role[version.pick("votable", "participatesInQuorum")] = true.into();
    }
    voting
}

pub(super) fn definition(version: Version) -> Value {
    let role = |name: &str, writes: bool| {
        version.pick(
            json!({"name": name, "serviceable": true, "writable": writes}),
            json!({"name": name, "updatePriority": 1 + u8::from(writes), "participatesInQuorum": false}),
        )
    };
    let mut roles = [role("primary", true), role("secondary", false)];
    if version >= Version::V1_1 {
        roles[0]["isExclusive"] = true.into();
    }
    let probe = version.pick(json!({"builtinHandler": "mysql"}), json!({"exec": {"command": ["true"]}}));
    let annotations = version.pick(json!({}), json!({keys::API_VERSION: "apps.kubeblocks.io/v1"}));
    json!({
        "metadata": {"name": ENGINE, "annotations": annotations},
        "spec": {
            "serviceKind": ENGINE,
            "serviceVersion": "1.0.0",
            "podManagementPolicy": "Parallel",
            "roles": roles,
            "lifecycleActions": {"roleProbe": probe},
            "volumes": [{"name": "data"}],
            "runtime": {"containers": [{
                "name": ENGINE, "image": format!("{ENGINE}:1.0.0"),
                "ports": [{"name": "notes", "containerPort": 7000}], "volumeMounts": [data_mount()],
            }]},
        },
    })
}
