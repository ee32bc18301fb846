//! Builds the images and hands them to containerd. There is no registry.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{FILES, Machine};
use crate::command::{remove, run, sha256};

/// What a new machine's containerd starts with.
pub const STORE: &str = "/mnt/cache/store";
const STORE_KEY: &str = "/mnt/cache/store.key";
const ARCHIVE: &str = "/mnt/run/images.tar";

/// The names that the charts ask for, each with its user and entry point. They all have the same files.
const IMAGES: [(&str, &str, &[&str]); 14] = [
    ("pause", "0", &["idle"]),
    ("apecloud/kubeblocks", "65532:65532", &["/manager"]),
    ("apecloud/kubeblocks-dataprotection", "65532:65532", &["/dataprotection"]),
    ("apecloud/kubeblocks-tools", "65532:65532", &[]),
    ("apecloud/datasafed", "0", &[]),
    ("apecloud/dbctl", "0", &[]),
    ("apecloud/spilo", "0", &[]),
    ("apecloud/spilo-init", "0", &[]),
    ("apecloud/pgbouncer", "0", &[]),
    ("apecloud/postgres-exporter", "0", &["idle"]),
    ("redis/redis-stack-server", "0", &[]),
    ("coreos/etcd", "0", &[]),
    ("apecloud/bash-busybox", "0", &[]),
    ("git-sync", "65533:65533", &["/git-sync"]),
];
const ENV: [&str; 2] = ["PATH=/usr/lib/postgresql/15/bin:/usr/sbin:/usr/bin", "LC_ALL=C.UTF-8"];

/// A tar file in /mnt/run.
struct Layer {
    file: String,
    digest: String,
}

impl Layer {
    fn open(file: &str) -> Result<Self> {
        Ok(Self { file: file.into(), digest: sha256(format!("/mnt/run/{file}"))? })
    }

    /// The same files always give the same digest.
    fn pack(file: &str, folder: &str) -> Result<Self> {
        run(&format!("tar -cf /mnt/run/{file} --sort=name --mtime=@0 --owner=0 --group=0 -C {folder} ."))?;
        Self::open(file)
    }
}

pub fn prepare_store() -> Result<()> {
    let layers = [
        Layer::open("debian.tar")?,
        Layer::pack("standins.tar", &format!("{FILES}/standins"))?,
        Layer::pack("operator.tar", "/mnt/run/operator")?,
    ];
    // The label gives each image an ID of its own. Else a kubelet reports another name, and the operator waits for ever.
    let images = IMAGES.map(|(name, user, entrypoint)| {
        let config = json!({"User": user, "Entrypoint": entrypoint, "Env": ENV, "Labels": {"name": name}});
        (format!("lab.invalid/{name}:lab"), config)
    });
    let key = json!([images, layers.each_ref().map(|layer| &layer.digest)]).to_string();
    if fs::read_to_string(STORE_KEY).ok().as_ref() != Some(&key) {
        remove(STORE_KEY)?;
        remove(STORE)?;
        fs::create_dir(STORE)?;
        write_archive(&layers, &images)?;
        run(&format!("unshare --mount sh {FILES}/import.sh {ARCHIVE} {STORE}"))?;
        fs::write(STORE_KEY, key)?;
    }
    remove(ARCHIVE)
}

/// Gives kbheal's image to the machines that run it, and returns its tag.
pub fn load_kbheal() -> Result<String> {
    let dockerfile = fs::read_to_string("/mnt/run/kbheal/Dockerfile")?;
    let last = |instruction: &str| {
        let found = dockerfile.lines().rev().find_map(|line| line.strip_prefix(instruction));
        found.map(str::trim).with_context(|| format!("the Dockerfile has no {instruction}"))
    };
    let entrypoint: Value = serde_json::from_str(last("ENTRYPOINT")?)?;
    let config = json!({"User": last("USER")?, "Env": [last("ENV")?], "Entrypoint": entrypoint});
    let layer = Layer::pack("kbheal.tar", "/mnt/run/kbheal/root")?;
    let tag = format!("build-{}", &layer.digest[..12]);
    write_archive(&[layer], &[(format!("lab.invalid/kbheal:{tag}"), config)])?;
    for machine in Machine::SYSTEM {
        machine.run(&format!("ctr --namespace k8s.io images import {ARCHIVE}"))?;
    }
    Ok(tag)
}

/// In the format of `docker save`.
fn write_archive(layers: &[Layer], images: &[(String, Value)]) -> Result<()> {
    let tars: Vec<_> = layers.iter().map(|layer| layer.file.as_str()).collect();
    let digests: Vec<_> = layers.iter().map(|layer| format!("sha256:{}", layer.digest)).collect();
    let (mut manifest, mut members) = (vec![], format!("manifest.json {}", tars.join(" ")));
    for (index, (name, config)) in images.iter().enumerate() {
        let file = format!("image-{index}.json");
        let rootfs = json!({"type": "layers", "diff_ids": digests});
        let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let image = json!({"os": "linux", "architecture": architecture, "config": config, "rootfs": rootfs});
        fs::write(format!("/mnt/run/{file}"), image.to_string())?;
        manifest.push(json!({"Config": file, "RepoTags": [name], "Layers": tars}));
        members += &format!(" {file}");
    }
    fs::write("/mnt/run/manifest.json", json!(manifest).to_string())?;
    run(&format!("tar -cf {ARCHIVE} -C /mnt/run {members}")).map(drop)
}
