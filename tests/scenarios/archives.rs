//! The log archive of a last copy, which the operator deletes once no pod feeds it.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::{policy::Policy, world::*};

const PIN: &str = "dataprotection.kubeblocks.io/skip-reconciliation";
const EXPIRATION: &str = "/status/expiration";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// A cluster of one replica. Its archive is older than its retention, and the archive's base has just expired.
struct Archived<'a> {
    world: &'a World,
    instance: String,
    node: String,
    archive: String,
    base: String,
}

#[tokio::test]
async fn the_archive_of_a_lost_last_copy_is_collected_unless_kbheal_pins_it() {
    let world = World::with_nodes(1).await;
    world.create_apart(["attic", "shop", "blog", "wiki"].map(|name| ClusterSpec::new(name).replicas(1))).await;
    let recipe = Policy::recipe("from: [{source: LatestFullBackup}]");
    world.set_policies(&[Policy::node_gone(), Policy::stock("last-copy"), Policy::roomy_limits(), recipe]);

    let mut observer = world.kbheal().replica("observer").args(&["--observe-only"]).start().await;
    an_observer_raises_the_alert_and_the_archive_goes(Archived::new(&world, "attic").await, &observer).await;
    // The operator fails this archive before kbheal can pin it.
    let shop = Archived::new(&world, "shop").await;
    shop.lose_and_fail().await;
    observer.terminate().await;

    let daemon = world.run_again().await;
    let (blog, wiki) = (Archived::new(&world, "blog").await, Archived::new(&world, "wiki").await);
    world.delete_node(&blog.node).await;
    side_by_side!(shop.expect_pinned(), blog.expect_pinned(), a_restart_costs_neither_the_archive_nor_archiving(&wiki));
    // That this one goes shows that the collector has been round.
    world.collect_expired_backups().await;
    world.wait_until_gone(Kind::Backup, &wiki.base).await;
    for lost in [&shop, &blog] {
        world.expect_held(&format!("{}.1", lost.instance), &["AwaitingApproval"]).await;
        lost.expect_pinned().await;
    }
    daemon.expect_metrics(&["kbheal_archives_at_risk 0"]).await;

    side_by_side!(
        archiving_resumes_with_the_old_volume(&shop, &daemon),
        after_a_restore_the_pin_stays_until_a_person_releases_it(&blog, &daemon),
    );
}

impl<'a> Archived<'a> {
    async fn new(world: &'a World, cluster: &str) -> Self {
        let (instance, base) = (format!("{cluster}-db-0"), format!("{cluster}-nightly"));
        let archive = world.archive_since(cluster, LONG_AGO).await.name().to_owned();
        world.patch_status(Kind::Backup, &base, json!({"expiration": LONG_AGO})).await;
        Self { world, node: world.node_of(&instance).await, instance, archive, base }
    }

    /// On real machines it is the end of the archiver's pod that has the operator look at an archive.
    async fn nudge_operator(&self) {
        let version = self.world.get(Kind::Backup, &self.archive).await["metadata"]["resourceVersion"].take();
        self.world.annotate(Kind::Backup, &self.archive, "nudge", version.as_str()).await;
    }

    async fn lose_and_fail(&self) {
        self.world.delete_node(&self.node).await;
        eventually("the archive has failed, and has long expired", PATIENCE, async || {
            self.nudge_operator().await;
            let archive = self.world.get(Kind::Backup, &self.archive).await;
            archive.phase() == "Failed" && archive.text(EXPIRATION).starts_with("2020-01")
        })
        .await;
    }

    async fn expect_pinned(&self) {
        let is_pinned = |it: &Value| it.annotation(PIN) == "true" && it.text(EXPIRATION).is_empty();
        for backup in [&self.archive, &self.base] {
            self.world.wait_for(Kind::Backup, backup, "is pinned", |it| is_pinned(it) && !it.is_terminating()).await;
        }
        self.nudge_operator().await;
        stays("the pin holds", A_WHILE, async || is_pinned(&self.world.get(Kind::Backup, &self.archive).await)).await;
    }

    /// Only the real operator makes a StatefulSet for them.
    async fn expect_archivers(&self, count: &str) {
        let own = format!("dataprotection.kubeblocks.io/backup-name={}", self.archive);
        let ask = ["get", "statefulsets", "--selector", &own, "--output", "jsonpath={.items[*].spec.replicas}"];
        let expected = if self.world.has_real_operator() { count } else { "" };
        eventually(&format!("{count} archivers run"), PATIENCE, async || self.world.kubectl(&ask).await == expected)
            .await;
        let stopped =
            self.world.get(Kind::Backup, &self.archive).await.annotation("kbheal.io/archiver-stopped") == "true";
        assert_eq!(stopped, count == "0");
    }

    async fn expect_handed_back(&self) {
        let runs = |it: &Value| it.annotation(PIN).is_empty() && it.phase() == "Running";
        assert_eq!(self.world.wait_for(Kind::Backup, &self.archive, "runs", runs).await.text(EXPIRATION), "");
        let base = self.world.wait_for(Kind::Backup, &self.base, "is let go", |it| it.annotation(PIN).is_empty()).await;
        assert_eq!(base.text(EXPIRATION), LONG_AGO);
    }
}

async fn an_observer_raises_the_alert_and_the_archive_goes(attic: Archived<'_>, observer: &Replica) {
    let world = attic.world;
    attic.lose_and_fail().await;
    observer.expect_metrics(&["kbheal_archives_at_risk 1"]).await;
    let warning = format!("{} may be deleted within the hour", attic.archive);
    eventually("the Cluster has an Event", PATIENCE, async || {
        let warns = |it: &Value| it["involvedObject"]["name"] == "attic" && it.text("/message").contains(&warning);
        world.list(Kind::Event).await.iter().any(warns)
    })
    .await;

    world.collect_expired_backups().await;
    for backup in [&attic.archive, &attic.base] {
        world.wait_until_gone(Kind::Backup, backup).await;
    }
}

async fn a_restart_costs_neither_the_archive_nor_archiving(wiki: &Archived<'_>) {
    let world = wiki.world;
    let volume = world.volume_of(&wiki.instance).await;
    // The cordon keeps the pod away until the daemon has seen it down.
    world.cordon(&wiki.node).await;
    world.delete(Kind::Pod, &wiki.instance).await;
    world.wait_for_copy(volume.name(), "note", "It has been down since").await;
    eventually("the operator has failed the archive", PATIENCE, async || {
        wiki.nudge_operator().await;
        world.get(Kind::Backup, &wiki.archive).await.phase() == "Failed"
    })
    .await;
    wiki.expect_pinned().await;
    world.kubectl(&["uncordon", &wiki.node]).await;
    world.wait_for_roles("wiki").await;
    wiki.expect_handed_back().await;
    wiki.expect_archivers("1").await;
}

async fn archiving_resumes_with_the_old_volume(shop: &Archived<'_>, daemon: &Replica) {
    shop.world.power_on(&shop.node).await;
    shop.expect_handed_back().await;
    daemon.wait_for_message("ArchiveReleased", "archiving resumes").await;
    assert!(shop.world.requests_for(&shop.instance).await.is_empty());
}

async fn after_a_restore_the_pin_stays_until_a_person_releases_it(blog: &Archived<'_>, daemon: &Replica) {
    let world = blog.world;
    let old = world.volume_of(&blog.instance).await;
    world.command(&["approve", "blog-db-0.1"]).await;
    assert_eq!(world.expect_healed_once(daemon, &blog.instance).await.text(BACKUP), blog.base);
    blog.expect_pinned().await;
    blog.expect_archivers("0").await;
    daemon.expect_metrics(&["kbheal_archives_stopped 1"]).await;
    assert_eq!(world.wait_for_copy(&blog.archive, "note", "It is pinned").await["kind"], "archive");

    world.command(&["copies", "release", &blog.archive]).await;
    blog.expect_handed_back().await;
    blog.expect_archivers("1").await;
    daemon.wait_for_message("ArchiveReleased", "admin has given up the rows in the log archive").await;

    world.power_on(&blog.node).await;
    daemon.wait_for_message("VolumeBack", old.name()).await;
    world.expect_kept(&old, "It was the primary's").await;
}
