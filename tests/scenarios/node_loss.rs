use kbheal_testbed::*;

use crate::KBHEAL;

#[tokio::test]
async fn a_deleted_node_is_healed_from_the_latest_full_physical_backup() {
    let bed = Bed::start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_cluster(ClusterSpec::new("shop")).await;
    bed.backup("shop", "a-older", PHYSICAL).await;
    bed.backup("shop", "b-latest", PHYSICAL).await;
    bed.backup("shop", "c-dump", LOGICAL).await;
    let mut daemon = kbheal.run(&[&stock_policy("node-gone")]).await;
    let lost_node = bed.node_of("shop-db-1").await;

    bed.delete_node_with(&lost_node, PodCleanup::ByGarbageCollector).await;

    // The pod outlives its node by most of a minute, and the operator would refuse all that time.
    kbheal.wait_for_hold("shop-db-1.1", "WaitingForOperator").await;
    let healed = daemon.wait_for_record("shop-db-1", "Healed").await;
    bed.wait_for_cluster("shop", "Running").await;
    let [request] = &bed.list(Kind::OpsRequest).await[..] else { panic!("there must be exactly one request") };
    assert_eq!(request.phase(), "Succeed");
    assert_eq!(request.text("/spec/rebuildFrom/0/backupName"), "b-latest");
    assert_ne!(request["spec"]["force"], true);
    assert_eq!(healed["opsRequest"], request.name());
    assert_eq!(daemon.story_of("shop-db-1"), ["Detected", "RebuildRequested", "Healed"]);
    assert_ne!(bed.node_of("shop-db-1").await, lost_node);
    assert_eq!(bed.get(Kind::Incident, "shop-db-1.1").await.phase(), "Healed");
    eventually("the Cluster has an Event for the healing", secs(30), async || {
        bed.list(Kind::Event)
            .await
            .iter()
            .any(|event| event["reason"] == "Healed" && event["involvedObject"]["name"] == "shop")
    })
    .await;

    assert_eq!(daemon.probe("/healthz").await, Some((200, "ok\n".to_owned())));
    assert_eq!(daemon.terminate().await.code(), Some(0));
    assert_eq!(daemon.stdout(), std::fs::read_to_string(&daemon.audit_log).unwrap());
}
