//! `status`, `abort`, `reject`, `pause` and `resume`, and the record that is left.

use kbheal_testbed::*;
use serde_json::json;

use crate::{policy::Policy, world::*};

const INCIDENT: &str = "shop-db-1.1";

#[tokio::test]
async fn a_rebuild_is_rejected_approved_aborted_and_approved_and_its_record_outlives_the_namespace() {
    let world = World::start().await;
    world.create_cluster(ClusterSpec::new("red/shop")).await;
    world.backup("red/shop", "nightly", PHYSICAL).await;
    let daemon = world.run(&[Policy::node_gone().replace("Enforce", "Approve").without_backoff()]).await;
    let (node, old) = (world.node_of("red/shop-db-1").await, world.volume_of("red/shop-db-1").await);
    let on_it = async |verb| world.command(&[verb, "-n", "red", INCIDENT]).await;
    world.set_jobs(JobKind::Restore, JobOutcome::Hold);
    world.delete_node(&node).await;

    let status = world.wait_for_output(&["status"], "Next: kbheal approve").await;
    for wanted in [&format!("{node} is gone: 1 "), "Breaker   off", "Leader    kbheal", "is not coming back"] {
        assert!(status.contains(wanted), "{status}");
    }
    world.refused(&["reject", "-n", "red", "shop-db-1.2"], "did you mean `shop-db-1.1`").await;
    world.refused(&["abort", "-n", "red", INCIDENT], "no rebuild is under way").await;
    world.command(&["reject", "-n", "red", INCIDENT, "--reason", "<b>not</b>\n\u{1b}[2Jnow"]).await;
    let status = world.wait_for_output(&["status"], "Declined").await;
    assert!(!status.contains('\u{1b}'), "{status}");
    let (_, page) = eventually("the page says why", PATIENCE, async || {
        daemon.probe("/").await.filter(|it| it.1.contains("&lt;b&gt;not"))
    })
    .await;
    assert!(!page.contains("<b>not"));

    on_it("approve").await;
    world.wait_for_output(&["status"], "1 restoring").await;
    eventually("the request runs", PATIENCE, async || {
        world.kbheal().requests().await.iter().any(|it| it.phase() == "Running")
    })
    .await;
    world.refused(&["reject", "-n", "red", INCIDENT], "use `kbheal abort`").await;
    assert!(on_it("abort").await.stdout.contains("its volumes are as they were"));
    world.set_jobs(JobKind::Restore, JobOutcome::Succeed);
    world.kbheal().wait_for_hold(&format!("red/{INCIDENT}"), "Declined").await;
    stays("the volume stays", A_WHILE, async || world.volume_of("red/shop-db-1").await.uid() == old.uid()).await;

    on_it("approve").await;
    daemon.wait_for_record("shop-db-1", "Healed").await;
    world.refused(&["abort", "-n", "red", INCIDENT], "cannot be aborted").await;
    world.wait_for_output(&["audit", "rebuilds"], "Healed").await;
    world.delete(Kind::Namespace, "red").await;
    world.purge(Kind::Incident, &format!("red/{INCIDENT}")).await;
    drop(daemon);

    let history = world.command(&["audit", "rebuilds", "-o", "json"]).await.json();
    let rows = history
        .items("/rebuilds")
        .iter()
        .map(|row| json!([row["outcome"], row["approvedBy"], row["backup"], row["proof"]]));
    assert_eq!(
        Vec::from_iter(rows),
        [json!(["Aborted", "admin", "nightly", null]), json!(["Healed", "admin", "nightly", "NoProof"])]
    );
    assert!(history.text("/rebuilds/1/why").contains(&format!("node {node} is deleted")), "{history}");
    let csv = async |cluster| world.command(&["audit", "rebuilds", "-o", "csv", "--cluster", cluster]).await.stdout;
    assert_eq!([csv("shop").await.lines().count(), csv("blog").await.lines().count()], [3, 1]);
}

#[tokio::test]
async fn a_pause_holds_until_each_one_is_resumed_and_pages_only_after_its_time() {
    let world = World::start().await;
    world.create_backed_up([ClusterSpec::new("shop")]).await;
    let daemon = world.run(&[Policy::node_gone()]).await;
    let node = world.node_of("shop-db-1").await;
    world.refused(&["pause", "--cluster", "shpo"], "did you mean `default/shop`").await;
    world.refused(&["pause", "--node", "nod-1"], "did you mean `node-1`").await;
    assert!(world.list(Kind::Directive).await.is_empty());

    let watch = world.daemon(crate::KBHEAL).args(["status", "--watch"]).start();
    eventually("the watch has begun", PATIENCE, async || watch.stdout().contains("No incident is open")).await;
    let subjects: [&[&str]; 3] = [&["--all"], &["--cluster", "shop"], &["--node", &node]];
    for subject in subjects {
        world.command(&[&["pause", "--reason", "a migration"], subject].concat()).await;
    }
    world.delete_node(&node).await;
    assert!(world.expect_held(INCIDENT, &["Paused"]).await.contains("a migration"));
    assert_eq!(world.command(&["status", "-o", "json"]).await.json().items("/pauses").len(), 3);
    eventually("the watch follows", PATIENCE, async || watch.stdout().contains(&format!("{node} is gone"))).await;
    daemon.expect_metrics(&["kbheal_pauses_overdue 0"]).await;
    world.command(&["pause", "--all", "--for", "1s"]).await;
    daemon.expect_metrics(&["kbheal_pauses_overdue 1"]).await;

    for subject in subjects {
        world.expect_held(INCIDENT, &["Paused"]).await;
        world.command(&[&["resume"], subject].concat()).await;
    }
    world.expect_healed_once(&daemon, "shop-db-1").await;
    world.refused(&["resume", "--all"], "none stands").await;
    let resumed = Vec::from_iter(daemon.records().into_iter().filter(|it| it["event"] == "Resumed"));
    assert!(resumed.len() >= 3 && resumed.iter().all(|it| it.text("/message").starts_with("admin ")), "{resumed:?}");
}
