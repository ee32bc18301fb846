//! The provisioner. A volume of the class `local` is a folder on one machine, and `shared` is one that all can see.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use kbheal_testbed::{Api, Kind, Object, secs};
use serde_json::{Value, json};

use super::Machine;

pub const SHARED: &str = "/mnt/run/shared";

pub async fn provision(api: Api) -> Result<bool> {
    loop {
        if let Err(error) = pass(&api).await {
            eprintln!("The provisioner will try again: {error:#}");
        }
        tokio::time::sleep(secs(1)).await;
    }
}

async fn pass(api: &Api) -> Result<()> {
    let volumes = api.list(Kind::PersistentVolume).await?;
    for volume in volumes.iter().filter(|volume| volume.phase() == "Released" && !volume.is_terminating()) {
        if volume.text("/spec/persistentVolumeReclaimPolicy") == "Delete" {
            let unchanged = json!({"preconditions": {"resourceVersion": volume["metadata"]["resourceVersion"]}});
            api.delete(Kind::PersistentVolume, volume.name(), unchanged).await?;
        }
    }
    for claim in api.list(Kind::PersistentVolumeClaim).await? {
        let name = format!("pvc-{}", claim.uid());
        let is_served = !claim.text("/spec/volumeName").is_empty() || volumes.iter().any(|it| it.name() == name);
        // As a CSI provisioner does, it leaves a claim with a source to its populator.
        if !is_served && !claim.is_terminating() && claim["spec"]["dataSourceRef"].is_null() {
            create(api, &claim, &name).await?;
        }
    }
    Ok(())
}

async fn create(api: &Api, claim: &Value, name: &str) -> Result<()> {
    let (class, node) = (claim.text("/spec/storageClassName"), claim.annotation("volume.kubernetes.io/selected-node"));
    let (folder, mut spec) = match Machine::named(node) {
        _ if class == "shared" => (SHARED.to_owned(), json!({"hostPath": {"path": SHARED}})),
        Ok(machine) if machine.is_on() => {
            let path = format!("/var/volumes/{name}");
            let pin =
                json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]});
            let spec = json!({"local": {"path": path}, "nodeAffinity": {"required": {"nodeSelectorTerms": [pin]}}});
            (machine.file(&path), spec)
        }
        _ => return Ok(()),
    };
    fs::create_dir_all(&folder)?;
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777))?;
    spec["storageClassName"] = class.into();
    spec["persistentVolumeReclaimPolicy"] = "Delete".into();
    spec["accessModes"] = claim["spec"]["accessModes"].clone();
    spec["capacity"] = claim["spec"]["resources"]["requests"].clone();
    spec["claimRef"] = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
                              "namespace": claim.namespace(), "name": claim.name(), "uid": claim.uid()});
    let metadata = json!({"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "lab.invalid/folders"}});
    api.create(Kind::PersistentVolume, json!({"metadata": metadata, "spec": spec})).await.map(drop)
}
