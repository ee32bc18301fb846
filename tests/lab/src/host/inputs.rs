//! Copies what the lab needs into its folder, since its users may not be able to read the originals.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use kbheal_testbed::{install_packages, repository_file};

use super::{Home, programs};
use crate::{
    command::{command, output_of, remove, run_aloud, sha256},
    engine::Engine,
    scenes,
};

const FILES: &str = "tests/lab/files";

/// The first four folders are of one release of KubeBlocks 1.0.
#[derive(Args)]
pub struct Inputs {
    /// A folder with the operator's programs manager, dataprotection and kbagent
    #[arg(long, env = "KUBEBLOCKS_BIN", value_name = "DIR")]
    operator: Option<PathBuf>,
    /// The operator's line of releases
    #[arg(long, env = "KUBEBLOCKS_VERSION", default_value = "1.0", value_parser = ["1.0", "1.1", "1.2"])]
    release: String,
    /// A folder with the operator's CRDs as RELEASE/crds.json
    #[arg(long, env = "KUBEBLOCKS_CRDS", value_name = "DIR")]
    crds: Option<PathBuf>,
    /// The operator's chart: deploy/helm of its repository
    #[arg(long, env = "KUBEBLOCKS_CHART", value_name = "DIR")]
    chart: Option<PathBuf>,
    /// The addons' charts: addons of their repository
    #[arg(long, env = "KUBEBLOCKS_ADDONS", value_name = "DIR")]
    addons: Option<PathBuf>,
    /// For the scene whole-node: the repository of fence-agents-remediation, with its program built as bin/manager
    #[arg(long, env = "FENCE_AGENTS_REMEDIATION", value_name = "DIR")]
    remediator: Option<PathBuf>,
    /// For the scene pushed-commit: a folder with the program git-sync
    #[arg(long, env = "GIT_SYNC_BIN", value_name = "DIR")]
    git_sync: Option<PathBuf>,
}

impl Inputs {
    pub fn stage(&self, home: &Home) -> Result<()> {
        let operator = |name| find(&self.operator, "--operator or KUBEBLOCKS_BIN", name);
        let chart = |name| find(&self.chart, "--chart or KUBEBLOCKS_CHART", name);
        let of_addons = |name: &str| find(&self.addons, "--addons or KUBEBLOCKS_ADDONS", name);
        let mut copies = vec![
            (operator("manager")?, "operator/manager".to_owned()),
            (operator("dataprotection")?, "operator/dataprotection".into()),
            (operator("kbagent")?, "operator/usr/bin/kbagent".into()),
            (
                find(&self.crds, "--crds or KUBEBLOCKS_CRDS", &format!("{}/crds.json", self.release))?,
                "crds/1.0/crds.json".into(),
            ),
            (chart("crds/snapshot")?, "crds/snapshot".into()),
            (chart(".")?, "charts/kubeblocks".into()),
        ];
        if self.release != "1.2" {
            copies.push((operator("reloader")?, "operator/usr/bin/reloader".into()));
        }
        for Engine { addon, .. } in Engine::all(&repository_file(FILES))? {
            copies.push((of_addons(&addon.chart)?, format!("charts/{}", addon.chart)));
            copies.push((of_addons("kblib")?, format!("charts/{}/charts/kblib", addon.chart)));
        }
        for (source, target) in [("bin/manager", "remediator/manager"), ("config/crd/bases", "remediator/crds")] {
            if self.remediator.is_some() {
                copies
                    .push((find(&self.remediator, "--remediator or FENCE_AGENTS_REMEDIATION", source)?, target.into()));
            }
        }
        if self.git_sync.is_some() {
            copies.push((find(&self.git_sync, "--git-sync or GIT_SYNC_BIN", "git-sync")?, "operator/git-sync".into()));
        }
        for (name, program) in programs::find_all(home)? {
            copies.push((program, format!("bin/{name}")));
        }
        copies.push((home.file("run/bin/kubectl"), "operator/usr/bin/kubectl".into()));
        for (source, target) in copies {
            copy(&source, &home.file("run").join(target))?;
        }
        stage_lab(home)?;
        stage_debian(home)
    }
}

fn find(folder: &Option<PathBuf>, option: &str, file: &str) -> Result<PathBuf> {
    let folder =
        folder.as_ref().with_context(|| format!("set {option} to a folder with {file}; see docs/design/lab.md"))?;
    ensure!(folder.join(file).exists(), "{} has no {file}: correct {option}; see docs/design/lab.md", folder.display());
    Ok(folder.join(file))
}

/// This program and its files, so that a lab that is up plays the scenes as they are now.
pub fn stage_lab(home: &Home) -> Result<()> {
    copy(&std::env::current_exe()?, &home.file("run/bin/lab"))?;
    copy(&repository_file(FILES), &home.file("run/files"))
}

/// Packs the server of each engine that these scenes need, unless Debian has it.
pub fn stage_servers(home: &Home, scenes: &[String]) -> Result<()> {
    for name in scenes::named(scenes).flat_map(|scene| scene.engines) {
        let tar = home.file(&format!("run/server-{name}.tar"));
        let Some(image) = Engine::read(repository_file(FILES), name)?.image.filter(|_| !tar.exists()) else { continue };
        let packages = Vec::from_iter(image.packages.iter().map(String::as_str));
        let prefix = install_packages(&packages.join("+").replace([':', '='], "-"), &packages, |_| Ok(()))?;
        let mut pack = command(r"tar --create --sort=name --mtime=@0 --transform s,^\.,opt/server,S --file");
        output_of(pack.arg(tar).arg("--directory").arg(prefix).arg("."))?;
    }
    Ok(())
}

fn stage_debian(home: &Home) -> Result<()> {
    let script = repository_file("tests/lab/files/debian.sh");
    let (tar, made_by, digest) = (home.file("cache/debian.tar"), home.file("cache/debian.key"), sha256(&script)?);
    if !tar.exists() || fs::read_to_string(&made_by).ok().as_ref() != Some(&digest) {
        println!("Packing Debian's servers. Later runs take them from the cache.");
        remove(&made_by)?;
        run_aloud(command("sh").arg(script).arg(&tar))?;
        fs::write(made_by, digest)?;
    }
    Ok(fs::hard_link(tar, home.file("run/debian.tar"))?)
}

/// The copy of a file or a folder has no symbolic links, and anyone may read it.
pub fn copy(source: &Path, target: &Path) -> Result<()> {
    remove(target)?;
    fs::create_dir_all(target.parent().context("a copy needs a folder")?)?;
    output_of(command("cp --recursive --dereference --no-target-directory --").arg(source).arg(target))?;
    output_of(command("chmod --recursive u+w,go=u-w --").arg(target)).map(drop)
}
