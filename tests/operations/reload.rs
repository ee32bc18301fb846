//! Each way in which policy files change under a running daemon.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use kbheal_testbed::*;
use serde_json::Value;

use crate::KBHEAL;

fn policy(name: &str) -> String {
    stock_policy("node-gone").replace("name: node-gone", &format!("name: {name}"))
}

fn write(path: impl AsRef<Path>, text: &str) {
    let folder = path.as_ref().parent().expect("a folder");
    fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)).expect("the file is written");
}

/// Returns the commit.
fn commit(repository: &Path, text: &str) -> String {
    write(repository.join("policies/p.yaml"), text);
    git(repository, "add .");
    git(repository, "commit -m change");
    git(repository, "rev-parse HEAD")
}

fn swap_link(link: &Path, target: impl AsRef<Path>) {
    let draft = link.with_file_name(".draft");
    symlink(target, &draft).and_then(|()| fs::rename(draft, link)).expect("the link is swapped");
}

/// A daemon that reads one path.
struct Follower {
    daemon: Replica,
    seen: usize,
}

impl Follower {
    async fn of(bed: &Bed, name: &str, path: PathBuf) -> Self {
        let kbheal = Kbheal::uninstalled(bed, KBHEAL);
        Self { daemon: kbheal.replica(name).policies(path).start().await, seen: 1 }
    }

    /// The very next record must be this one, so a half-way state that was loaded fails the test.
    async fn expect(&mut self, how: &str, event: &str, names: &[&str]) -> Value {
        let record = eventually(how, secs(60), async || self.daemon.records().get(self.seen).cloned()).await;
        self.seen += 1;
        let in_force = record.text("/message").split(' ').filter(|word| word.starts_with("p-"));
        assert_eq!((record.text("/event"), in_force.collect::<Vec<_>>()), (event, names.to_vec()), "{how}: {record}");
        record
    }
}

async fn in_a_folder(bed: &Bed) {
    let folder = bed.dir().join("edited");
    write(folder.join("a.yaml"), &policy("p-1"));
    let mut it = Follower::of(bed, "edited", folder.clone()).await;

    write(folder.join("a.yaml"), &policy("p-2"));
    it.expect("a save in place", "PolicyLoaded", &["p-2"]).await;
    fs::rename(folder.join("a.yaml"), folder.join("a.yaml~")).expect("a backup");
    write(folder.join("a.yaml"), &policy("p-3"));
    it.expect("a save that moves the old file away", "PolicyLoaded", &["p-3"]).await;
    write(folder.join("new/b.draft"), &policy("p-4"));
    fs::rename(folder.join("new/b.draft"), folder.join("new/b.yaml")).expect("a rename");
    it.expect("a rename", "PolicyLoaded", &["p-3", "p-4"]).await;
    fs::remove_file(folder.join("a.yaml")).expect("a removal");
    it.expect("a removal", "PolicyLoaded", &["p-4"]).await;
    it.daemon.signal(Signal::HUP);
    it.expect("SIGHUP", "PolicyLoaded", &["p-4"]).await;

    write(folder.join("new/b.yaml"), policy("p-5").split("from:").next().unwrap_or_default());
    it.expect("a half-written file", "PolicyRejected", &[]).await;
    it.daemon.expect_metrics(&["kbheal_policies_rejected 1", "kbheal_policies{mode=\"Enforce\"} 1"]).await;
    write(folder.join("new/b.yaml"), &policy("p-5"));
    it.expect("its completion", "PolicyLoaded", &["p-5"]).await;
    it.daemon
        .expect_metrics(&["kbheal_policies_rejected 0", "kbheal_policy_reloads_total{result=\"rejected\"} 1"])
        .await;
}

async fn in_a_config_map(bed: &Bed) {
    let folder = bed.dir().join("mounted");
    mount_config_map(&folder, 1, &policy("p-1"));
    let mut it = Follower::of(bed, "mounted", folder.clone()).await;
    for (version, name) in [(2, "p-2"), (3, "p-3")] {
        mount_config_map(&folder, version, &policy(name));
        it.expect("a ConfigMap's swap", "PolicyLoaded", &[name]).await;
    }
}

async fn in_git(bed: &Bed) {
    let (origin, clone, synced) = (bed.dir().join("origin"), bed.dir().join("clone"), bed.dir().join("synced"));
    git(bed.dir(), "init -b main origin");
    let first = commit(&origin, &policy("p-1"));
    git(bed.dir(), "clone origin clone");
    let mut it = Follower::of(bed, "pulled", clone.join("policies")).await;
    assert_eq!(it.daemon.records()[0]["revision"], first);

    let second = commit(&origin, &policy("p-2"));
    git(&clone, "pull");
    assert_eq!(it.expect("git pull", "PolicyLoaded", &["p-2"]).await["revision"], second);
    git(&clone, &format!("checkout --detach {first}"));
    assert_eq!(it.expect("git checkout", "PolicyLoaded", &["p-1"]).await["revision"], first);
    git(&clone, "pack-refs --all");
    git(&clone, "checkout main");
    assert_eq!(it.expect("git checkout", "PolicyLoaded", &["p-2"]).await["revision"], second);
    let broken = commit(&origin, "kind: [");
    git(&clone, "pull");
    assert_eq!(it.expect("git pull", "PolicyRejected", &[]).await["revision"], broken);

    // git-sync keeps a worktree for each commit, and swaps a link to it.
    let sync = |commit: &str| {
        git(&origin, &format!("worktree add --detach ../synced/.worktrees/{commit} {commit}"));
        swap_link(&synced.join("current"), format!(".worktrees/{commit}"));
    };
    sync(&first);
    let mut sidecar = Follower::of(bed, "synced", synced.join("current/policies")).await;
    let third = commit(&origin, &policy("p-3"));
    for (commit, name) in [(&second, "p-2"), (&third, "p-3")] {
        sync(commit);
        assert_eq!(&sidecar.expect("git-sync's swap", "PolicyLoaded", &[name]).await["revision"], commit);
    }
}

#[tokio::test]
async fn every_kind_of_change_is_loaded_once_and_whole() {
    let bed = Bed::builder().bare().start().await;
    Kbheal::install(&bed, KBHEAL).await;
    in_a_folder(&bed).await;
    in_a_config_map(&bed).await;
    in_git(&bed).await;
}
