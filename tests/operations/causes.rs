//! Incidents with one cause are told together.

use axum::http::StatusCode;
use kbheal_testbed::*;

use crate::{KBHEAL, receiver::Receiver};

/// The made-up engine has no proof, so a lost primary's volume is kept, which is news of its own.
fn is_of_a_rebuild(post: &serde_json::Value) -> bool {
    post["type"] != "RowsAtStake"
}

#[tokio::test]
async fn a_lost_node_asks_once_starts_once_and_ends_once() {
    let bed = Bed::builder().nodes(2).start().await;
    let kbheal = Kbheal::install(&bed, KBHEAL).await;
    bed.create_backed_up(["shop", "blog", "wiki"].map(|name| ClusterSpec::new(name).replicas(2))).await;
    bed.boot("spare").await;
    kbheal.set_policies(&[&stock_policy("node-gone").replace("Enforce", "Approve")]);
    let receiver = Receiver::start(|_| Some(StatusCode::OK)).await;
    let mut daemon = kbheal.replica("a").env("KBHEAL_WEBHOOK_URL", &receiver.url).start().await;

    bed.delete_node("node-1").await;
    eventually("each replica waits for an approval", secs(120), async || {
        let incidents = bed.list(Kind::Incident).await;
        incidents.iter().filter(|it| it.text("/status/holds/0/reason") == "AwaitingApproval").count() == 3
    })
    .await;
    assert_eq!(kbheal.command(&["approve", "--node", "node-1"]).await.code, Some(0));

    let posts = receiver.wait_for_some(3, is_of_a_rebuild).await;
    assert_eq!(
        Vec::from_iter(posts.iter().map(|post| post.text("/type"))),
        ["ApprovalNeeded", "RebuildStarted", "RebuildEnded"]
    );
    assert!(posts.iter().all(|post| post["group"]["cause"] == "node-1 is gone"), "{posts:#?}");
    assert_eq!(posts[0].text("/card/loses"), "It loses only writes that never reached its peers.");
    assert_eq!(
        (posts[0].text("/databases/0/outlook"), posts[2].items("/databases").len()),
        ("NeedsAPerson", 0),
        "{posts:#?}"
    );
    assert_eq!(Vec::from_iter(posts[2].items("/group/incidents").iter().map(|it| it.text("/state"))), ["healed"; 3]);

    daemon.terminate().await;
    let receiver = Receiver::start(|_| Some(StatusCode::OK)).await;
    let _daemon = kbheal.replica("a").args(&["--webhook-each-replica", "--webhook-url", &receiver.url]).start().await;
    bed.delete_node("spare").await;
    let posts = receiver.wait_for_some(3, is_of_a_rebuild).await;
    assert!(posts.iter().all(|post| post["group"].is_null() && post["instance"].is_string()), "{posts:#?}");
}
