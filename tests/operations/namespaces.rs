//! Two daemons that share a fleet.

use kbheal_testbed::*;

use crate::{
    KBHEAL,
    receiver::{Receiver, TOKEN},
};

#[tokio::test]
async fn each_daemon_keeps_to_its_namespaces_and_a_dead_webhook_does_not_stop_healing() {
    let bed = Bed::builder().nodes(2).start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop").replicas(2)).await;
    bed.create_cluster(ClusterSpec::new("staging/blog").replicas(2)).await;
    bed.backup("shop", "nightly", PHYSICAL).await;
    bed.boot("spare").await;
    kbheal.set_policies(&[&stock_policy("node-gone")]);
    let silent = Receiver::start(|_| None).await;
    let healer = ["-n", "default", "-n", "kbheal", "--webhook-url", &silent.url, "--webhook-format", "slack"];
    let proxy = bed.proxy(&Kbheal::user());
    let healer = kbheal.replica("healer").through(&proxy).args(&healer).start().await;
    let observer =
        kbheal.replica("observer").args(&["-n", "staging", "--lease-name", "staging", "--observe-only"]).start().await;
    let unhealable = "kbheal_unhealable_instances{reason=\"NoUsableBackup\"}";
    healer
        .expect_metrics(&["kbheal_leader 1", &format!("{unhealable} 0"), "kbheal_instances{state=\"healthy\"} 2"])
        .await;
    observer
        .expect_metrics(&["kbheal_leader 1", &format!("{unhealable} 2"), "kbheal_policies{mode=\"Observe\"} 1"])
        .await;

    bed.delete_node(&bed.node_of("shop-db-1").await).await;

    healer.wait_for_record("shop-db-1", "Healed").await;
    observer.expect_metrics(&["kbheal_holds{reason=\"NoUsableBackup\"} 1"]).await;
    // With a backup, only --observe-only stands between the observer and a rebuild.
    bed.backup("staging/blog", "nightly", PHYSICAL).await;
    observer.expect_metrics(&["kbheal_incidents{phase=\"WouldRebuild\"} 1"]).await;
    assert!(kbheal.requests().await.iter().all(|request| request.namespace() != "staging"));
    for (daemon, own) in [(&healer, "default"), (&observer, "staging")] {
        let records = daemon.records();
        assert!(records.iter().all(|record| ["", own].contains(&record.text("/namespace"))), "{records:?}");
    }
    assert_eq!(proxy.requests(&Match::any().path("/namespaces/staging/")).len(), 0);
    assert!(silent.wait_for(1).await[0].text("/text").contains("\nkbheal: default/shop-db-1 is being rebuilt"));
    assert!(!healer.stderr().contains(TOKEN));
}
