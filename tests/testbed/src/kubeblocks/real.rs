//! Runs the real operator from `KUBEBLOCKS_BIN`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::crds;
use super::engine::{ENGINE, STORAGE_PROVIDER, backup_methods};
use crate::api::{Api, object::merged};
use crate::plane::Plane;
use crate::process::Process;
use crate::tools::env_path;
use crate::{Kind, Version};

pub const MANAGER: &str = "manager";
pub const DATA_PROTECTION: &str = "dataprotection";
const NAMESPACE: &str = "kb-system";

/// Without a pod's token file, 1.1 calls kb-agent by port-forward, which the simulated kubelets do not serve. The file is
/// a dummy that only this process sees.
const AS_IN_A_POD: &str = "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io/serviceaccount \
                           && echo unused > /var/run/secrets/kubernetes.io/serviceaccount/token && exec \"$0\" \"$@\"";

/// The programs are of the version that `KUBEBLOCKS_VERSION` names; a bed of another gets the stand-in.
pub fn programs(version: Version) -> Result<Option<PathBuf>> {
    let Some(folder) = env_path("KUBEBLOCKS_BIN") else { return Ok(None) };
    if version != Version::from_env()? {
        return Ok(None);
    }
    let folder = folder.canonicalize().with_context(|| format!("KUBEBLOCKS_BIN: cannot open {folder:?}"))?;
    for program in [MANAGER, DATA_PROTECTION].into_iter().chain(version.pick(None, Some("kbagent"))) {
        ensure!(folder.join(program).is_file(), "KUBEBLOCKS_BIN lacks {program}: build it into {folder:?}");
    }
    ensure!(crds::real_file(version).is_some(), "the real operator needs its own CRDs: set KUBEBLOCKS_CRDS");
    Ok(Some(folder))
}

pub async fn start(plane: &Plane, api: &Api, programs: &Path) -> Result<()> {
    // Without these the programs do not start.
    let mut snapshots =
        crds::define("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots", true, crds::anything());
    snapshots["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved, for tests"});
    api.wait_until_served(&api.create(Kind::CustomResourceDefinition, snapshots).await?).await?;
    api.create(Kind::Namespace, json!({"metadata": {"name": NAMESPACE}})).await?;
    let messages = json!({"metadata": {"name": "kubeblocks-i18n-resources", "namespace": NAMESPACE}});
    api.create(Kind::ConfigMap, messages).await?;

    api.apply(&json!({
        "apiVersion": "dataprotection.kubeblocks.io/v1alpha1", "kind": "StorageProvider",
        "metadata": {"name": STORAGE_PROVIDER}, "spec": {"datasafedConfigTemplate": "[storage]\ntype = local\n"},
    }))
    .await?;
    api.apply(&backup_policy_template(api.version)).await?;

    [MANAGER, DATA_PROTECTION].into_iter().try_for_each(|program| run(plane, api.version, programs, program))
}

/// Ends the one that runs, if any.
pub fn run(plane: &Plane, version: Version, programs: &Path, program: &str) -> Result<()> {
    let needs_disguise = program == MANAGER && version >= Version::V1_1;
    let mut command = Process::command(if needs_disguise { "unshare".into() } else { programs.join(program) });
    if needs_disguise {
        command.args(["--map-root-user", "--mount", "sh", "-c", AS_IN_A_POD]).arg(programs.join(program));
    }
    command.args(["--metrics-bind-address=0", "--health-probe-bind-address=127.0.0.1:0"]);
    command.args((program == MANAGER).then_some("--extensions=false"));
    command.env_clear().env("KUBECONFIG", plane.kubeconfig("testbed")?).env("HOME", plane.dir()).envs([
        ("PATH", "/usr/bin:/bin"),
        ("CM_NAMESPACE", NAMESPACE),
        ("DP_ENCRYPTION_KEY", "for-tests-only"),
        ("DATASAFED_IMAGE", "datasafed"),
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", &plane.port.number.to_string()),
    ]);
    plane.run(program, &mut command)
}

fn backup_policy_template(version: Version) -> Value {
    let policy = json!({"target": {"role": "secondary", "fallbackRole": "primary"}, "backupMethods": backup_methods()});
    let spec = version.pick(
        json!({"backupPolicies": [merged(policy.clone(), json!({"componentDefs": [ENGINE]}))]}),
        merged(policy, json!({"serviceKind": ENGINE, "compDefs": [ENGINE]})),
    );
    json!({
        "apiVersion": format!("{}.kubeblocks.io/v1alpha1", version.pick("apps", "dataprotection")),
        "kind": "BackupPolicyTemplate", "metadata": {"name": ENGINE, "labels": {ENGINE: ENGINE}}, "spec": spec,
    })
}
