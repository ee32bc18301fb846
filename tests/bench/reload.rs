//! How long a changed policy takes to be in force.

use std::{fs, path::Path, time::Instant};

use kbheal_testbed::*;

use crate::KBHEAL;

const ROUNDS: usize = 5;

pub async fn measure() -> anyhow::Result<()> {
    let bed = Bed::builder().bare().start().await;
    Kbheal::install(&bed, KBHEAL).await;
    let [edited, mounted, origin, clone] = ["edited", "mounted", "origin", "clone"].map(|name| bed.dir().join(name));

    fs::create_dir(&edited)?;
    follow(&bed, &edited, "a save in place", |_, text| Ok(fs::write(edited.join("p.yaml"), text)?)).await?;

    let mount = |revision, text: &str| {
        mount_config_map(&mounted, revision, text);
        Ok(())
    };
    follow(&bed, &mounted, "a ConfigMap's swap", mount).await?;

    git(bed.dir(), "init -b main origin");
    git(bed.dir(), "init -b main clone");
    let pull = |_, text: &str| {
        fs::write(origin.join("p.yaml"), text)?;
        git(&origin, "add .");
        git(&origin, "commit -m change");
        git(&clone, "pull ../origin main");
        Ok(())
    };
    follow(&bed, &clone, "git pull", pull).await
}

/// `publish` puts a revision's text into the folder. A daemon starts on the first.
async fn follow(
    bed: &Bed,
    folder: &Path,
    how: &str,
    publish: impl Fn(u32, &str) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let policy = |revision| stock_policy("node-gone").replace("name: node-gone", &format!("name: p-{revision}"));
    publish(1, &policy(1))?;
    let mut daemon = Kbheal::uninstalled(bed, KBHEAL).replica("a").policies(folder.to_owned()).start().await;
    for revision in (2..).take(ROUNDS) {
        let seen = daemon.records().len();
        publish(revision, &policy(revision))?;
        let began = Instant::now();
        eventually(how, secs(60), async || {
            daemon.records()[seen..].iter().any(|record| record.text("/message").contains(&format!("p-{revision}")))
        })
        .await;
        println!("in force {:.2?} after {how}", began.elapsed());
    }
    daemon.terminate().await;
    Ok(())
}
