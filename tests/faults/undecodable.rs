//! Objects that the API server holds and kbheal cannot read.

use kbheal_testbed::*;
use serde_json::{Value, json};

use crate::support::*;

async fn accept_anything(bed: &Bed, crd: &str) {
    let mut versions = bed.get(Kind::CustomResourceDefinition, crd).await.items("/spec/versions").to_vec();
    for version in &mut versions {
        version["schema"]["openAPIV3Schema"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    }
    bed.patch(Kind::CustomResourceDefinition, crd, json!({"spec": {"versions": versions}})).await;
}

async fn set_phase(bed: &Bed, kind: Kind, name: &str, phase: Value) {
    let field = if kind == Kind::Incident { "state" } else { "phase" };
    let patch = json!({"status": {field: phase}});
    eventually("the loosened CRD is in force", secs(60), async || {
        bed.api().patch_status(kind, name, patch.clone()).await
    })
    .await;
}

#[tokio::test]
async fn an_undecodable_object_is_not_taken_for_deleted_and_holds_up_only_its_own_cluster() {
    // The real operator could not read these objects either.
    let bed = Bed::builder().stand_in().start().await;
    for crd in ["clusters.apps.kubeblocks.io", "backups.dataprotection.kubeblocks.io"] {
        accept_anything(&bed, crd).await;
    }
    let kbheal = shop(&bed).await;
    accept_anything(&bed, "incidents.kbheal.io").await;
    bed.create_cluster(ClusterSpec::new("blog")).await;
    bed.backup("blog", "blog-nightly", PHYSICAL).await;
    bed.backup("blog", "blog-garbled", PHYSICAL).await;
    bed.annotate(Kind::Cluster, "blog", "kbheal.io/paused", Some("true")).await;
    let mut daemon = kbheal.replica("a").start().await;
    corrupt(&bed, "blog-db-1").await;
    kbheal.wait_for_hold("blog-db-1.1", "Paused").await;

    // A watch delivers a bad Cluster and a bad Backup.
    bed.freeze_phase("blog", true).await;
    set_phase(&bed, Kind::Cluster, "blog", json!(7)).await;
    bed.patch_status(Kind::Backup, "blog-garbled", json!({"completionTimestamp": "yesterday"})).await;
    wait_for_log(&daemon, r#"kind=Cluster object="default/blog""#).await;
    wait_for_log(&daemon, r#"kind=Backup object="default/blog-garbled""#).await;
    corrupt(&bed, "shop-db-1").await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-1.1").await;
    assert_eq!(bed.get(Kind::Incident, "blog-db-1.1").await.phase(), "Held");

    // A list delivers a bad Incident, which may be hiding a rebuild.
    daemon.kill().await;
    set_phase(&bed, Kind::Incident, "blog-db-1.1", json!("Garbled")).await;
    set_phase(&bed, Kind::Cluster, "blog", json!("Updating")).await;
    bed.freeze_phase("blog", false).await;
    bed.annotate(Kind::Cluster, "blog", "kbheal.io/paused", None).await;
    daemon.restart().await;
    corrupt(&bed, "shop-db-2").await;
    assert_healed_cleanly(&bed, &daemon, "shop-db-2.1").await;
    assert_eq!((bed.list(Kind::Incident).await.len(), kbheal.requests().await.len()), (3, 2));

    set_phase(&bed, Kind::Incident, "blog-db-1.1", json!("Waiting")).await;
    let healed = assert_healed_once(&bed, "blog-db-1.1").await;
    assert_eq!(healed.text("/status/attempts/0/backup"), "blog-nightly");
}
