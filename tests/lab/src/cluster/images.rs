//! Builds the images and hands them to containerd. There is no registry.

use std::fs;

use anyhow::{Context, Result};
use kbheal_testbed::Object;
use serde_json::{Value, json};

use super::{FILES, Machine};
use crate::{
    command::{command, output_of, remove, run, sha256},
    engine::Engine,
};

/// What a new machine's containerd starts with.
pub const STORE: &str = "/mnt/cache/store";
const STORE_KEY: &str = "/mnt/cache/store.key";
const ARCHIVE: &str = "/mnt/run/images.tar";

/// The names that the charts ask for, each with its user and entry point. They all have the same files, and an
/// engine that needs more brings its own.
const IMAGES: [(&str, &str, &[&str]); 15] = [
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
    ("busybox", "0", &[]),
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

fn common_layers() -> Result<Vec<Layer>> {
    Ok(vec![
        Layer::open("debian.tar")?,
        Layer::pack("standins.tar", &format!("{FILES}/standins"))?,
        Layer::pack("operator.tar", "/mnt/run/operator")?,
    ])
}

fn image(name: &str, user: &str, entrypoint: &[&str], more_env: &[String]) -> (String, Value) {
    let is_kept = |usual: &&str| more_env.iter().all(|own| own.split('=').next() != usual.split('=').next());
    let env = Vec::from_iter(ENV.into_iter().filter(is_kept).chain(more_env.iter().map(String::as_str)));
    // The label gives each image an ID of its own. Else a kubelet reports another name, and the operator waits for ever.
    let config = json!({"User": user, "Entrypoint": entrypoint, "Env": env, "Labels": {"name": name}});
    (format!("lab.invalid/{name}{}", if name.contains(':') { "" } else { ":lab" }), config)
}

pub fn prepare_store() -> Result<()> {
    let layers = common_layers()?;
    let images = IMAGES.map(|(name, user, entrypoint)| image(name, user, entrypoint, &[]));
    let key = json!([images, Vec::from_iter(layers.iter().map(|layer| &layer.digest))]).to_string();
    if fs::read_to_string(STORE_KEY).ok().as_ref() != Some(&key) {
        remove(STORE_KEY)?;
        remove(STORE)?;
        fs::create_dir(STORE)?;
        write_archive(&layers, &images)?;
        import_into_store()?;
        fs::write(STORE_KEY, key)?;
    }
    remove(ARCHIVE)
}

pub fn load_engine(engine: &Engine) -> Result<()> {
    let Some(own) = &engine.image else { return Ok(()) };
    let root = "/mnt/run/engine";
    remove(root)?;
    let lay_out = format!("mkdir {root}; cd {root}; [ ! -d $0 ] || cp -r $0/. .; mkdir -p usr/bin opt; {}", own.setup);
    output_of(command("sh -ec").arg(lay_out).arg(format!("{FILES}/engines/{}", engine.name)))?;
    let mut layers = common_layers()?;
    layers.extend([Layer::open(&format!("server-{}.tar", engine.name))?, Layer::pack("engine.tar", root)?]);
    let (user, entrypoint) = (own.user.as_deref().unwrap_or("0"), own.entrypoint.as_deref().unwrap_or("idle"));
    write_archive(&layers, &Vec::from_iter(own.names.iter().map(|name| image(name, user, &[entrypoint], &own.env))))?;
    import_into_store()?;
    if engine.cluster.items("/componentSpecs").len() > 1 {
        import_into_the_system()?;
    }
    remove(ARCHIVE)
}

fn import_into_store() -> Result<()> {
    run(&format!("unshare --mount sh {FILES}/import.sh {ARCHIVE} {STORE}")).map(drop)
}

fn import_into_the_system() -> Result<()> {
    let import = format!("ctr --namespace k8s.io images import {ARCHIVE}");
    Machine::SYSTEM.into_iter().try_for_each(|machine| machine.run(&import).map(drop))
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
    import_into_the_system()?;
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
